"""Predicting windows by integrating the force model directly, with no contacts and no MuJoCo."""

import math

import numpy as np

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.arrays import Floats, Record, Records
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import (
    ZERO,
    add,
    quaternion,
    rotate,
    scale,
    store,
    subtract,
    turn_between,
    unrotate,
    vector,
)
from reeftwin.identification.windows import WARM_UP_SECONDS, Windows
from reeftwin.twin.dynamics import NO_WRENCH, OPEN_WATER, powered_acceleration
from reeftwin.twin.state import POSE_SIZE, State, advanced, read_state, shifted, write_state
from reeftwin.twin.thrusters import spin_up


def predict(vehicle: Record, mounts: Records, windows: Windows) -> Floats:
    """The tracked body's pose at each check, shaped (window, check, 7)."""
    poses = np.empty(windows.check_poses.shape)
    _predict(vehicle, mounts, windows, np.empty(MOTORS), poses)
    return poses


def starting_states(vehicle: Record, mounts: Records, windows: Windows) -> tuple[Floats, Floats]:
    """The pose and the motion of the centre of gravity at each window's start."""
    count = len(windows.start)
    pose, motion = np.empty((count, POSE_SIZE)), np.empty((count, 6))
    _starting_states(vehicle, mounts, windows, np.empty(MOTORS), pose, motion)
    return pose, motion


@kernel
def _predict(
    vehicle: Record, mounts: Records, windows: Windows, thrusts: Floats, poses: Floats
) -> None:
    for window in range(len(poses)):
        state = _starting_state(vehicle, mounts, windows, window, thrusts)
        check = 0
        for step in range(windows.steps):
            state = _stepped(vehicle, mounts, windows, window, step, thrusts, state)
            if step + 1 == windows.check_steps[check]:
                marker = shifted(state, vector(vehicle.marker_offset))
                store(poses[window, check], 0, marker.position)
                store(poses[window, check], 3, marker.attitude)
                check += 1


@kernel
def _starting_states(
    vehicle: Record,
    mounts: Records,
    windows: Windows,
    thrusts: Floats,
    pose: Floats,
    motion: Floats,
) -> None:
    for window in range(len(pose)):
        state = _starting_state(vehicle, mounts, windows, window, thrusts)
        write_state(state, pose[window], motion[window])


@kernel
def _starting_state(
    vehicle: Record, mounts: Records, windows: Windows, window: int, thrusts: Floats
) -> State:
    """Also leaves `thrusts` warmed by the earlier commands."""
    logged = windows.velocity_logged[window]
    first_moving = 0 if logged else math.floor(windows.lead.steps[window, 0])
    for motor in range(MOTORS):
        thrusts[motor] = 0.0
    for step in range(first_moving - int(WARM_UP_SECONDS / windows.time_step), first_moving):
        _spin_up(vehicle, windows, window, step, thrusts)
    marker = read_state(windows.start_pose[window], windows.start_motion[window])
    if not logged:
        marker = _with_estimated_motion(vehicle, mounts, windows, window, thrusts, marker)
    return shifted(marker, scale(vector(vehicle.marker_offset), -1.0))


@kernel
def _with_estimated_motion(
    vehicle: Record, mounts: Records, windows: Windows, window: int, thrusts: Floats, start: State
) -> State:
    """Fly the twin through the lead, and correct its motion by the slope of its errors.

    The twin accounts for the quick changes that the commands cause. What it misses is smooth, so
    a parabola through many poses follows it, with little noise and no lag.
    """
    lead, offset = windows.lead, vector(vehicle.marker_offset)
    marker = read_state(lead.poses[window, 0], lead.first_motion[window])
    state = shifted(marker, scale(offset, -1.0))
    step = math.floor(lead.steps[window, 0])
    velocity_error, rate_error = ZERO, ZERO
    for sample in range(lead.steps.shape[1]):
        while step < lead.steps[window, sample]:
            state = _stepped(vehicle, mounts, windows, window, step, thrusts, state)
            step += 1
        weight, measured = lead.slope_weights[window, sample], lead.poses[window, sample]
        if weight != 0.0:
            back = (lead.steps[window, sample] - step) * windows.time_step
            marker = shifted(advanced(state, ZERO, ZERO, back), offset)
            miss = subtract(vector(measured), marker.position)
            turn = rotate(marker.attitude, turn_between(marker.attitude, quaternion(measured, 3)))
            velocity_error = add(velocity_error, scale(miss, weight))
            rate_error = add(rate_error, scale(turn, weight))
    for remaining in range(step, 0):
        state = _stepped(vehicle, mounts, windows, window, remaining, thrusts, state)
    marker = shifted(state, offset)
    rate = unrotate(start.attitude, add(rotate(marker.attitude, marker.rate), rate_error))
    return State(start.position, start.attitude, add(marker.velocity, velocity_error), rate)


@kernel
def _spin_up(vehicle: Record, windows: Windows, window: int, step: int, thrusts: Floats) -> None:
    now = windows.pwm.shape[1] - windows.steps + step
    logged = windows.voltage[window, now]
    voltage = vehicle.voltage if math.isnan(logged) else logged
    spin_up(vehicle, windows.pwm[window], now, voltage, thrusts, windows.time_step)


@kernel
def _stepped(
    vehicle: Record,
    mounts: Records,
    windows: Windows,
    window: int,
    step: int,
    thrusts: Floats,
    state: State,
) -> State:
    _spin_up(vehicle, windows, window, step, thrusts)
    linear, angular = powered_acceleration(
        vehicle, mounts, thrusts, state, OPEN_WATER, NO_WRENCH, windows.time_step
    )
    return advanced(state, linear, angular, windows.time_step)
