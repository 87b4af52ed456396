"""The scripted expert: turn towards the goal, and slide the gripper along the best clear course."""

import cmath
import math

import numpy as np

from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import clamp
from reeftwin.policies.tasks.coral.rules import REACH, Floor, nearest_goal, way_left
from reeftwin.policies.tasks.planar import (
    Agent,
    direction,
    gripper_point,
    heading,
    length,
    nearest,
    point,
    way_round,
)
from reeftwin.policies.tasks.steering import FORESIGHT, HULL_BERTH, off_vehicle, off_walls

_CORAL_BERTH = REACH + 0.09
_TURNING_ROOM = 0.2
_LOOK_AHEAD = 1.0
_COURSES = 48
_TURN_GAIN = 2.0


@kernel
def steer(
    pose: Floats,
    motion: Floats,
    floor: Floor,
    barriers: Floats,
    carrying: Flags,
    top_speed: float,
    top_yaw_rate: float,
    actions: Floats,
) -> None:
    for world, agent in np.ndindex(carrying.shape):
        at = world, agent
        arm = gripper_point(pose[at]) - point(pose[at])
        # Steer from where the vehicle will be once this command takes hold.
        swing = cmath.rect(1.0, motion[at][5] * FORESIGHT)
        centre = point(pose[at]) + point(motion[at]) * FORESIGHT
        facing, gripper = heading(pose[at]) * swing, centre + arm * swing

        offset, distance = nearest_goal(floor, at, bool(carrying[at]), point(pose[at]) + arm)
        if math.isinf(distance):
            velocity = off_vehicles(0j, at, pose, floor, carrying)
            _put(actions[at], off_walls(velocity, centre, facing, barriers) / top_speed, facing, 0)
            continue
        goal = point(pose[at]) + arm + offset
        corner = way_round(barriers, centre, goal, HULL_BERTH)
        if corner != goal:  # It is the hull that must clear the corner.
            goal = corner + arm * swing + 0.3 * direction(corner - centre)
        bearing = cmath.phase((goal - centre) * facing.conjugate())
        yaw_rate = clamp(_TURN_GAIN * bearing, -top_yaw_rate, top_yaw_rate)

        course = _clear_course(gripper, goal, floor.unhealthy[at])
        # The hull and the turn answer at different rates, which matters close to a coral.
        room = nearest(floor.unhealthy[at], gripper)[1] - REACH
        yaw_rate *= clamp(room / _TURNING_ROOM, 0.3, 1.0)
        velocity = _hull_velocity(course, 1j * yaw_rate * arm * swing, top_speed)
        velocity = off_vehicles(velocity, at, pose, floor, carrying)
        velocity = off_walls(velocity, centre, facing, barriers)
        _put(actions[at], velocity / top_speed, facing, yaw_rate / top_yaw_rate)


@kernel
def _put(action: Floats, velocity: complex, facing: complex, yaw_rate: float) -> None:
    velocity *= facing.conjugate()
    action[0], action[1], action[2] = velocity.real, velocity.imag, yaw_rate


@kernel
def off_vehicles(
    velocity: complex, at: Agent, pose: Floats, floor: Floor, carrying: Flags
) -> complex:
    """Of two vehicles, the one further from its goal gives way."""
    for other in range(pose.shape[1]):
        theirs = at[0], other
        if theirs != at:
            yielding = way_left(floor, theirs, pose, carrying) < way_left(floor, at, pose, carrying)
            velocity = off_vehicle(velocity, pose[at], pose[theirs], yielding)
    return velocity


@kernel
def _clear_course(gripper: complex, goal: complex, corals: Floats) -> complex:
    """The direction nearest to the goal's that keeps its berth from every coral ahead."""
    ahead = min(max(length(goal - gripper) - REACH, 0.05), _LOOK_AHEAD)
    best, least = 0j, math.inf
    for index in range(_COURSES):
        deviation = 2.0 * math.pi * (index / _COURSES - 0.5)
        course = direction(goal - gripper) * cmath.rect(1.0, deviation)
        cost = abs(deviation)
        for coral in range(len(corals)):
            offset = (point(corals[coral]) - gripper) * course.conjugate()
            passing = length(offset - clamp(offset.real, 0.05, ahead))
            if passing < _CORAL_BERTH:
                cost += 60.0 * (_CORAL_BERTH - passing)
        if cost < least:
            best, least = course, cost
    return best


@kernel
def _hull_velocity(course: complex, from_turning: complex, top_speed: float) -> complex:
    """The fastest that cancels the turn's sideways swing, so that the gripper holds its course."""
    sideways = clamp((from_turning * course.conjugate()).imag, -top_speed, top_speed)
    return course * complex(math.sqrt(top_speed**2 - sideways**2), -sideways)
