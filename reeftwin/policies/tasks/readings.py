"""Pieces that the tasks' observations share. Each fills three numbers at a time."""

import math

from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel
from reeftwin.policies.tasks.planar import direction, hull_clearance, length, towards_barrier

SIGHT = 0.8
"""Hazards further off than this read as zero."""
TYPICAL_SPEED, TYPICAL_YAW_RATE, TYPICAL_DISTANCE = 0.4, 0.8, 3.0

_CLOSE = 0.1


@kernel
def far(distance: float) -> float:
    return min(distance / TYPICAL_DISTANCE, 2.0)


@kernel
def put(row: Floats, start: int, planar: complex, scalar: float) -> None:
    row[start], row[start + 1], row[start + 2] = planar.real, planar.imag, scalar


@kernel
def put_hazard(row: Floats, start: int, offset: complex, clearance: float) -> None:
    nearness = 2.0 * max(1.0 - clearance / SIGHT, 0.0) ** 2
    put(row, start, direction(offset) * nearness, nearness)


@kernel
def put_close_up(row: Floats, start: int, offset: complex) -> None:
    """Of a thing to grasp: finest where it is between the fingers."""
    scale = 1.0 / (length(offset) + _CLOSE)
    put(row, start, offset * scale, _CLOSE * scale)


@kernel
def put_barriers(
    row: Floats, start: int, barriers: Floats, centre: complex, to_axes: complex, rearmost: float
) -> None:
    """The nearest two, but for any whose bearing has a cosine below `rearmost`."""
    first, second = (math.inf, 0j), (math.inf, 0j)
    for index in range(len(barriers)):
        offset = towards_barrier(barriers[index], centre) * to_axes
        clearance = hull_clearance(offset)
        if direction(offset).real < rearmost:
            continue
        if clearance < first[0]:
            first, second = (clearance, offset), first
        elif clearance < second[0]:
            second = (clearance, offset)
    put_hazard(row, start, first[1], first[0])
    put_hazard(row, start + 3, second[1], second[0])
