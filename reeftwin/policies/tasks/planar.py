"""The tank from above. Points and directions are complex numbers: x + iy."""

import math
import random

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import clamp, levelled, quaternion, rotate
from reeftwin.core.tank import Tank
from reeftwin.twin.hydrodynamics import HULL
from reeftwin.twin.models import GRIPPER

type Agent = tuple[int, int]
"""Its world, and its place in the team."""

_WALLS = 4
_FAR = 1e6
_ATTEMPTS = 300


def barriers_of(tank: Tank) -> Floats:
    """What to keep away from, as boxes shaped (barrier, low or high, x or y).

    The first four are what lies beyond each edge of the tracked water.
    """
    (west, south, _), (east, north, _) = tank.usable.low, tank.usable.high
    walls = [
        [(-_FAR, -_FAR), (west, _FAR)],
        [(east, -_FAR), (_FAR, _FAR)],
        [(-_FAR, -_FAR), (_FAR, south)],
        [(-_FAR, north), (_FAR, _FAR)],
    ]
    return np.array(walls + [[box.low[:2], box.high[:2]] for box in tank.obstacles])


def room_at(tank: Tank, places: Floats) -> Floats:
    """The distance from each of `places`, shaped (place, 2), to the nearest barrier."""
    barriers, each = barriers_of(tank), places[:, None]
    offsets = np.clip(each, barriers[:, 0], barriers[:, 1]) - each
    return np.linalg.norm(offsets, axis=-1).min(axis=1)


@kernel
def point(values: Floats) -> complex:
    return complex(values[0], values[1])


@kernel
def heading(pose: Floats) -> complex:
    cosine, _, _, sine = levelled(quaternion(pose, 3))
    return complex(cosine * cosine - sine * sine, 2.0 * cosine * sine)


@kernel
def gripper_point(pose: Floats) -> complex:
    x, y, _ = rotate(quaternion(pose, 3), GRIPPER)
    return point(pose) + complex(x, y)


@kernel
def length(offset: complex) -> float:
    return math.sqrt(offset.real * offset.real + offset.imag * offset.imag)


@kernel
def direction(offset: complex) -> complex:
    return offset * (1.0 / max(length(offset), 1e-9))


@kernel
def towards_barrier(barrier: Floats, place: complex) -> complex:
    """From `place` to the barrier's nearest point."""
    x = clamp(place.real, barrier[0, 0], barrier[1, 0])
    y = clamp(place.imag, barrier[0, 1], barrier[1, 1])
    return complex(x, y) - place


@kernel
def hull_clearance(offset: complex) -> float:
    """The water between the hull and a face at `offset`, given in the hull's axes."""
    normal = direction(offset)
    return length(offset) - 0.5 * (HULL[0] * abs(normal.real) + HULL[1] * abs(normal.imag))


@kernel
def between_hulls(pose: Floats, other: Floats) -> float:
    """The water between two vehicles, along the line through their centres."""
    offset = point(other) - point(pose)
    ours = hull_clearance(offset * heading(pose).conjugate())
    return ours + hull_clearance(offset * heading(other).conjugate()) - length(offset)


@kernel
def nearest(objects: Floats, place: complex, beyond: float = -1.0) -> tuple[complex, float]:
    """The offset and distance to the nearest object further than `beyond`; infinite with none."""
    best, least = 0j, math.inf
    for index in range(len(objects)):
        offset = point(objects[index]) - place
        distance = length(offset)
        if beyond < distance < least:  # Never true of an absent object's NaN.
            best, least = offset, distance
    return best, least


@kernel
def index_at(objects: Floats, place: complex) -> int:
    """Of the object that `nearest` found at `place`."""
    for index in range(len(objects)):
        if length(point(objects[index]) - place) < 1e-9:
            return index
    return 0


@kernel
def free_place(barriers: Floats, margin: float, taken: Floats, spacing: float) -> complex:
    """A random point at least `margin` from the barriers and `spacing` from those taken, or NaN."""
    for _ in range(_ATTEMPTS):
        place = complex(
            random.uniform(barriers[0, 1, 0] + margin, barriers[1, 0, 0] - margin),
            random.uniform(barriers[2, 1, 1] + margin, barriers[3, 0, 1] - margin),
        )
        room = math.inf
        for index in range(len(barriers)):
            room = min(room, length(towards_barrier(barriers[index], place)))
        if room >= margin and nearest(taken, place)[1] >= spacing:
            return place
    return complex(math.nan, math.nan)


@kernel
def way_round(barriers: Floats, start: complex, goal: complex, berth: float) -> complex:
    """Where to head: `goal`, or if an obstacle is in the way, `berth` off its best corner."""
    if len(barriers) == _WALLS or _is_clear(barriers, start, goal, 0.6 * berth):
        return goal
    best, least = goal, math.inf
    for index, east, north in np.ndindex((len(barriers), 2, 2)):
        outwards = complex(2 * east - 1, 2 * north - 1)
        corner = complex(barriers[index, east, 0], barriers[index, north, 1]) + berth * outwards
        if length(corner - start) > 0.2 and _is_clear(barriers, start, corner, 0.6 * berth):
            detour = length(corner - start) + length(goal - corner)
            detour += 0.0 if _is_clear(barriers, corner, goal, 0.6 * berth) else 4.0 * berth
            if detour < least:
                best, least = corner, detour
    return best


@kernel
def _is_clear(barriers: Floats, start: complex, end: complex, berth: float) -> bool:
    for tick, index in np.ndindex((20, len(barriers))):
        place = end + (start - end) * tick / 20
        if length(towards_barrier(barriers[index], place)) < berth:
            return False
    return True
