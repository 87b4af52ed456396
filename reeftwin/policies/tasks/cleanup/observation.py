"""What a cleanup policy sees of the state: the nearest things, in the axes of its own heading."""

import math

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel
from reeftwin.policies.tasks.planar import direction, gripper_point, heading, length, nearest, point
from reeftwin.policies.tasks.readings import (
    TYPICAL_SPEED,
    TYPICAL_YAW_RATE,
    far,
    put,
    put_barriers,
    put_close_up,
)

PARTS = (4, 6, 6, 3, 3, 3)

_DEBRIS, _, _EQUIPMENT, _BARRIERS = (sum(PARTS[:part]) for part in range(1, 5))


@kernel
def observe(
    pose: Floats,
    motion: Floats,
    opening: Floats,
    debris: Floats,
    equipment: Floats,
    barriers: Floats,
    out: Floats,
) -> None:
    """Fill `out`, shaped (world, agent, size), which must start as zeros."""
    for world, agent in np.ndindex(opening.shape):
        at = world, agent
        row, centre, gripper = out[at], point(pose[at]), gripper_point(pose[at])
        to_own_axes = heading(pose[at]).conjugate()
        put(
            row,
            0,
            point(motion[at]) * to_own_axes / TYPICAL_SPEED,
            motion[at][5] / TYPICAL_YAW_RATE,
        )
        row[3] = opening[at]
        distance = -1.0
        for start in range(_DEBRIS, _EQUIPMENT, 6):
            offset, distance = nearest(debris[world], gripper, distance + 1e-9)
            if math.isfinite(distance):
                from_centre = offset + gripper - centre
                put(row, start, direction(from_centre) * to_own_axes, far(length(from_centre)))
                put_close_up(row, start + 3, offset * to_own_axes)
        offset, distance = nearest(equipment[world], gripper)
        if math.isfinite(distance):
            put_close_up(row, _EQUIPMENT, offset * to_own_axes)
        put_barriers(row, _BARRIERS, barriers[at], centre, to_own_axes, -math.inf)
