"""The state from which a prediction starts, from nothing later than the window's start."""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.arrays import Floats, Record, Records
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import (
    ZERO,
    Vector,
    add,
    quaternion,
    scale,
    subtract,
    turn_between,
    turned,
    vector,
)
from reeftwin.identification.windows import WARM_UP_SECONDS, Windows
from reeftwin.twin.dynamics import NO_WRENCH, OPEN_WATER, powered_acceleration
from reeftwin.twin.state import (
    POSE_SIZE,
    State,
    advanced,
    read_state,
    shifted,
    with_velocity_at,
    write_state,
)
from reeftwin.twin.thrusters import spin_up


class Acceleration(NamedTuple):
    linear: Vector
    angular: Vector


NO_ACCELERATION = Acceleration(ZERO, ZERO)


def starting_states(vehicle: Record, mounts: Records, windows: Windows) -> tuple[Floats, Floats]:
    """The pose and the motion of the centre of gravity at each window's start."""
    count = len(windows.start)
    pose, motion = np.empty((count, POSE_SIZE)), np.empty((count, 6))
    _starting_states(vehicle, mounts, windows, np.empty(MOTORS), pose, motion)
    return pose, motion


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
    if logged:
        marker = with_velocity_at(marker, scale(vector(vehicle.velocity_offset), -1.0))
    else:
        marker = _with_estimated_motion(vehicle, mounts, windows, window, thrusts, marker)
    return shifted(marker, scale(vector(vehicle.marker_offset), -1.0))


@kernel
def _with_estimated_motion(
    vehicle: Record, mounts: Records, windows: Windows, window: int, thrusts: Floats, start: State
) -> State:
    """Fly the twin through the lead, and correct it at each pose.

    The twin accounts for the quick changes that the commands cause. What it misses is smooth, so
    the filter can average over many poses with no lag.
    """
    lead, offset = windows.lead, vector(vehicle.marker_offset)
    first = lead.poses[window, 0]
    marker = State(vector(first), quaternion(first, 3), ZERO, ZERO)
    step = math.floor(lead.steps[window, 0])
    state = shifted(marker, scale(offset, -1.0))
    missing = NO_ACCELERATION
    for sample in range(lead.steps.shape[1]):
        while step < lead.steps[window, sample]:
            state = _stepped(vehicle, mounts, windows, window, step, thrusts, state, missing)
            step += 1
        back = (lead.steps[window, sample] - step) * windows.time_step
        marker = shifted(advanced(state, ZERO, ZERO, back), offset)
        state, missing = _corrected(
            state, missing, marker, lead.poses[window, sample], vector(lead.gains[window, sample])
        )
    for remaining in range(step, 0):
        state = _stepped(vehicle, mounts, windows, window, remaining, thrusts, state, missing)
    return State(start.position, start.attitude, shifted(state, offset).velocity, state.rate)


@kernel
def _corrected(
    state: State, missing: Acceleration, expected: State, measured: Floats, gains: Vector
) -> tuple[State, Acceleration]:
    miss = subtract(vector(measured), expected.position)
    turn = turn_between(expected.attitude, quaternion(measured, 3))
    pose_gain, motion_gain, acceleration_gain = gains
    corrected = State(
        add(state.position, scale(miss, pose_gain)),
        turned(state.attitude, scale(turn, pose_gain)),
        add(state.velocity, scale(miss, motion_gain)),
        add(state.rate, scale(turn, motion_gain)),
    )
    return corrected, Acceleration(
        add(missing.linear, scale(miss, acceleration_gain)),
        add(missing.angular, scale(turn, acceleration_gain)),
    )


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
    missing: Acceleration,
) -> State:
    _spin_up(vehicle, windows, window, step, thrusts)
    linear, angular = powered_acceleration(
        vehicle, mounts, thrusts, state, OPEN_WATER, NO_WRENCH, windows.time_step
    )
    return advanced(
        state, add(linear, missing.linear), add(angular, missing.angular), windows.time_step
    )
