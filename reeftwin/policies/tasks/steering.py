"""What the scripted experts share: keeping off walls and off each other."""

from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel
from reeftwin.policies.tasks.planar import (
    between_hulls,
    direction,
    heading,
    hull_clearance,
    length,
    point,
    towards_barrier,
    way_round,
)

FORESIGHT = 0.3
"""Seconds: about the autopilot's lag."""
HULL_BERTH = 0.55

_WALL_BERTH = 0.15
_VEHICLE_BERTHS = 0.1, 0.45  # With the right of way, and without.
_ARRIVAL_GAIN = 1.5


@kernel
def off_walls(velocity: complex, centre: complex, facing: complex, barriers: Floats) -> complex:
    for index in range(len(barriers)):
        offset = towards_barrier(barriers[index], centre)
        allowed = 2.0 * (hull_clearance(offset * facing.conjugate()) - _WALL_BERTH)
        closing = (velocity * direction(offset).conjugate()).real
        velocity -= direction(offset) * max(closing - allowed, 0.0)
    return velocity


@kernel
def off_vehicle(velocity: complex, pose: Floats, other: Floats, yielding: bool) -> complex:
    """Pass it on the right."""
    towards = direction(point(other) - point(pose))
    allowed = between_hulls(pose, other) - _VEHICLE_BERTHS[int(yielding)]
    excess = max((velocity * towards.conjugate()).real - allowed, 0.0)
    return velocity - towards * excess * (1 + 0.7j)


@kernel
def make_for(
    goals: Floats,
    pose: Floats,
    motion: Floats,
    barriers: Floats,
    top_speed: float,
    actions: Floats,
) -> None:
    """Fill one world's `actions`, along its axes. A row of `goals` has x, y, the distance within
    which the vehicle is there (zero to pass through), and a rank: the higher gives way."""
    for agent in range(len(pose)):
        centre, goal = point(pose[agent]) + point(motion[agent]) * FORESIGHT, point(goals[agent])
        corner = way_round(barriers, centre, goal, HULL_BERTH)
        speed = top_speed
        if corner == goal and goals[agent, 2]:
            left = max(length(goal - centre) - goals[agent, 2], 0.0)
            speed = min(top_speed, _ARRIVAL_GAIN * left)
        velocity = direction(corner - centre) * speed
        for other in range(len(pose)):
            if other != agent:
                yielding = (goals[other, 3], other) < (goals[agent, 3], agent)
                velocity = off_vehicle(velocity, pose[agent], pose[other], yielding)
        velocity = off_walls(velocity, centre, heading(pose[agent]), barriers)
        velocity /= max(top_speed, length(velocity))
        actions[agent, 0], actions[agent, 1] = velocity.real, velocity.imag
