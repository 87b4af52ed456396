"""What a coral policy sees of the state: the nearest things, in the axes of its own heading.

Sorting by distance lets one policy handle any number of corals in any tank.
"""

import math

import numpy as np

from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import clamp
from reeftwin.policies.tasks.coral.rules import REACH, Floor, nearest_goal, way_left
from reeftwin.policies.tasks.planar import (
    between_hulls,
    direction,
    gripper_point,
    heading,
    index_at,
    length,
    nearest,
    point,
)
from reeftwin.policies.tasks.readings import (
    SIGHT,
    TYPICAL_SPEED,
    TYPICAL_YAW_RATE,
    far,
    put,
    put_barriers,
    put_hazard,
)

_CORALS_SEEN, _BARRIERS_SEEN, _VEHICLES_SEEN = 4, 2, 2

_MOTION, _GOAL, _NEXT_GOAL, _CORALS = 0, 4, 10, 13
_BARRIERS = _CORALS + 3 * _CORALS_SEEN
_VEHICLES, _EACH_VEHICLE = _BARRIERS + 3 * _BARRIERS_SEEN, 9


def parts_for(agents: int) -> tuple[int, ...]:
    hazards = (3,) * (_CORALS_SEEN + _BARRIERS_SEEN)
    return _CORALS, *hazards, *[_EACH_VEHICLE] * _VEHICLES_SEEN * (agents > 1)


@kernel
def observe(
    pose: Floats,
    motion: Floats,
    floor: Floor,
    barriers: Floats,
    carrying: Flags,
    rearmost: float,
    out: Floats,
) -> None:
    """Fill `out`, shaped (world, agent, size), which must start as zeros.

    Walls and vehicles are left out where the cosine of their bearing is below `rearmost`.
    """
    for world, agent in np.ndindex(carrying.shape):
        at = world, agent
        row, centre, gripper = out[at], point(pose[at]), gripper_point(pose[at])
        to_own_axes = heading(pose[at]).conjugate()

        velocity = point(motion[at]) * to_own_axes
        put(row, _MOTION, velocity / TYPICAL_SPEED, motion[at][5] / TYPICAL_YAW_RATE)
        row[_MOTION + 3] = carrying[at]

        goal, distance = nearest_goal(floor, at, bool(carrying[at]), gripper)
        if math.isfinite(distance):
            from_centre = goal + gripper - centre
            put(row, _GOAL, direction(goal) * to_own_axes, math.exp(-2.0 * distance))
            put(row, _GOAL + 3, direction(from_centre) * to_own_axes, far(length(from_centre)))
            onward, further = nearest_goal(floor, at, not carrying[at], gripper + goal)
            put(row, _NEXT_GOAL, direction(onward) * to_own_axes, far(further))

        distance = -1.0
        for slot in range(_CORALS_SEEN):
            offset, distance = nearest(floor.unhealthy[at], gripper, distance + 1e-9)
            if distance - REACH > SIGHT:
                break
            put_hazard(row, _CORALS + 3 * slot, offset * to_own_axes, distance - REACH)
        put_barriers(row, _BARRIERS, barriers, centre, to_own_axes, rearmost)

        distance = 0.0
        for start in range(_VEHICLES, len(row), _EACH_VEHICLE):
            offset, distance = nearest(pose[world], centre, distance + 1e-9)
            bearing = direction(offset) * to_own_axes
            if math.isinf(distance) or bearing.real < rearmost:
                continue
            theirs = world, index_at(pose[world], centre + offset)
            gap = between_hulls(pose[at], pose[theirs])
            near = clamp(2.0 - gap / SIGHT, 0.0, 1.0)
            their_velocity = point(motion[theirs]) * to_own_axes / TYPICAL_SPEED
            put_hazard(row, start, bearing, gap)
            put(row, start + 3, near * their_velocity, near if carrying[theirs] else 0.0)
            # Which of the two is nearer to its goal settles who gives way.
            left = way_left(floor, theirs, pose, carrying)
            put(row, start + 6, near * bearing, near * math.exp(-left))
