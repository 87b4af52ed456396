"""The scripted expert: drive the fingers over the handiest debris, and grab. With none in sight it
makes for the most open water in view, and turns left where there is none."""

import cmath
import math

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import clamp, store
from reeftwin.policies.tasks.planar import heading, length, point, towards_barrier, way_round
from reeftwin.policies.tasks.steering import FORESIGHT
from reeftwin.twin.gripper import GRASP_REACH, GRASPING, JAWS

_BERTH = 0.55  # Of the hull's centre.
_TOO_NEAR, _OPEN_WATER, _TURNING = 0.45, 1.2, 0.62
_TURN_COST = 0.6  # The metres that a radian is worth.
_TURN_GAIN, _ARRIVAL_GAIN = 2.0, 1.2
_CLOSING_SECONDS = 0.55
_COURSES, _LOOK_AHEAD, _STRIDE, _FURTHEST = 24, 0.8, 0.15, 2.0


@kernel
def steer(
    pose: Floats,
    motion: Floats,
    opening: Floats,
    debris: Floats,
    barriers: Floats,
    knows_the_way: bool,
    actions: Floats,
) -> None:
    """Fill `actions` with a speed, a rate of turn and a grip. `debris` is each agent's own."""
    for at in np.ndindex(opening.shape):
        centre, facing = point(pose[at]), heading(pose[at])
        to_own_axes, turning = facing.conjugate(), motion[at][5]
        velocity = point(motion[at]) * to_own_axes
        goal = _handiest(debris[at], centre, to_own_axes)
        if cmath.isnan(goal):
            bearing, free = _most_open(barriers[at], centre, facing)
            if free < (_OPEN_WATER if turning > _TURNING else _TOO_NEAR):
                store(actions[at], 0, (0.0, 1.0, -1.0))
            else:
                speed = _free_way(barriers[at], centre, facing)
                store(actions[at], 0, (speed, clamp(_TURN_GAIN * bearing, -0.5, 0.5), -1.0))
            continue
        aim, way = goal, length(goal) - JAWS[0] - velocity.real * FORESIGHT
        if knows_the_way and way > 0.3:
            aim = (
                way_round(barriers[at], centre, centre + goal * facing, _BERTH) - centre
            ) * to_own_axes
        left = _CLOSING_SECONDS * max(float(opening[at]) - GRASPING, 0.0) / (1.0 - GRASPING)
        miss = goal - JAWS[0] - (velocity + 1j * turning * JAWS[0]) * left
        grip = 1.0 if opening[at] > GRASPING and length(miss) < GRASP_REACH[0] else -1.0
        ahead = clamp(way - _STRIDE, 0.0, _LOOK_AHEAD)
        bearing = _clear_course(barriers[at], centre, facing, ahead, cmath.phase(aim))
        speed = _ARRIVAL_GAIN * min(way, 0.5)
        if way > 0.0:
            speed *= clamp(1.3 - 1.6 * abs(bearing), 0.0, 1.0)
            speed *= clamp(4.0 * (_room(barriers[at], centre + 0.3 * facing) - 0.35), 0.0, 1.0)
        store(actions[at], 0, (speed, _TURN_GAIN * (bearing - turning * FORESIGHT / 2), grip))


@kernel
def _handiest(debris: Floats, centre: complex, to_own_axes: complex) -> complex:
    """In the vehicle's axes, or NaN."""
    best, least = complex(math.nan, math.nan), math.inf
    for index in range(len(debris)):
        offset = (point(debris[index]) - centre) * to_own_axes
        cost = abs(length(offset) - JAWS[0]) + _TURN_COST * abs(cmath.phase(offset))
        if cost < least:
            best, least = offset, cost
    return best


@kernel
def _room(barriers: Floats, place: complex) -> float:
    room = math.inf
    for index in range(len(barriers)):
        room = min(room, length(towards_barrier(barriers[index], place)))
    return room


@kernel
def _free_way(barriers: Floats, centre: complex, course: complex) -> float:
    """How far that keeps the berth, or as much of the berth as there is now."""
    berth, way = min(_BERTH, _room(barriers, centre) - 0.01), 0.0
    while way < _FURTHEST and _room(barriers, centre + course * (way + _STRIDE)) >= berth:
        way += _STRIDE
    return way


@kernel
def _most_open(barriers: Floats, centre: complex, facing: complex) -> tuple[float, float]:
    """Of the bearings in view, and the way that is free there."""
    best, most = 0.0, -math.inf
    for index in range(-4, 5):
        bearing = 0.15 * index
        free = _free_way(barriers, centre, facing * cmath.rect(1.0, bearing)) - abs(bearing) / 2
        if free > most:
            best, most = bearing, free
    return best, most


@kernel
def _clear_course(
    barriers: Floats, centre: complex, facing: complex, ahead: float, wanted: float
) -> float:
    """The clear bearing that is nearest to `wanted`."""
    for index in range(_COURSES):
        deviation = 2.0 * math.pi / _COURSES * ((index + 1) // 2) * (1 if index % 2 else -1)
        turn = cmath.rect(1.0, wanted + deviation)
        if _free_way(barriers, centre, facing * turn) >= ahead:
            return cmath.phase(turn)
    return math.pi / 2
