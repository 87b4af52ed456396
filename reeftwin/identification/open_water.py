"""The fit's predictions: the force model integrated directly, with no contacts and no MuJoCo.

A Jacobian needs dozens of variants of one vehicle, so they are stepped side by side, in lanes.
"""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.arrays import Floats, Ints, Record, Records
from reeftwin.core.jit import kernel
from reeftwin.core.lanes import LANES, into_lanes, lane_reader
from reeftwin.core.spatial import (
    ZERO,
    Vector,
    add,
    cross,
    dot,
    quaternion,
    scale,
    store,
    subtract,
    turn_between,
    turned,
    unrotate,
    vector,
)
from reeftwin.twin.dynamics import OPEN_WATER, TIME_STEP, powered_acceleration
from reeftwin.twin.hydrodynamics import Wrench
from reeftwin.twin.parameters import NAMES, VEHICLE, as_records
from reeftwin.twin.state import (
    POSE_SIZE,
    STATE_SIZE,
    State,
    advanced,
    read_state,
    shifted,
    with_velocity_at,
)
from reeftwin.twin.thrusters import spin_up

DISTURBANCE = np.dtype(
    [(name, float) for name in ("force_x", "force_y", "yaw_moment", "stiffness", "attachment")]
)
"""What acts on the vehicle throughout one run, in SI units. The force is in the world's axes, and
grows by `stiffness` away from the run's middle. It pulls `attachment` ahead of the centre."""

START_SIZE = 12
"""A correction to a window's start: position, attitude, velocity and rate."""

_SPIN_UP = "voltage", "reverse_ratio", "curve_linearity", "dead_band", "thrust_delay", "thrust_lag"
_SPIN_UP_COLUMNS = [NAMES.index(name) for name in _SPIN_UP]
_LARGEST_ERROR = 100.0  # Stands in for a prediction that diverged.

_read_vehicle, _read_disturbance = lane_reader(VEHICLE), lane_reader(DISTURBANCE)
_read_state = lane_reader(np.dtype([("pose", float, POSE_SIZE), ("motion", float, 6)]))
_read_motors = lane_reader(np.dtype([("thrusts", float, MOTORS)]))


class Shots(NamedTuple):
    """Windows of one run to fit. Poses and motions are the tracked body's, as in `Windows`."""

    steps: int
    warm_up_steps: int
    pwm: Floats
    """(window, step, 8), for some steps before the window and then its own."""
    voltage: Floats
    """(window, step), NaN where the run has none."""
    start_pose: Floats
    start_motion: Floats
    check_steps: Floats
    """(window, check): when each pose was measured, in time steps from the window's start."""
    check_poses: Floats
    """(window, check, 7), with NaN in spare places."""
    middle: Floats
    """The run's mean position."""

    def only(self, windows: Ints) -> Shots:
        by_window = ("pwm", "voltage", "start_pose", "start_motion", "check_steps", "check_poses")
        return self._replace(**{name: getattr(self, name)[windows] for name in by_window})


class Variants(NamedTuple):
    """Guesses to try on every window, one a row."""

    vehicles: Floats
    disturbances: Floats
    corrections: Floats
    """(variant, window, 12) to the measured starts."""


class _Scratch(NamedTuple):
    responses: Floats
    """(response, step, 8) bollard thrusts."""
    thrusts: Floats
    states: Floats
    """With `thrusts`, as (n, lane)."""


def pose_errors(variants: Variants, mounts: Records, shots: Shots) -> Floats:
    """(variant, window, check, 2, 3): the position and attitude error; NaN in spare places."""
    vehicles = np.ascontiguousarray(variants.vehicles)
    errors = np.empty((len(vehicles), *shots.check_steps.shape, 2, 3))
    # Most variants' motors respond as the first's do, and that is worked out only once.
    own = (vehicles[:, _SPIN_UP_COLUMNS] != vehicles[0, _SPIN_UP_COLUMNS]).any(axis=1)
    response_of = np.cumsum(own) * own
    scratch = _Scratch(
        np.empty((1 + own.sum(), shots.steps + 1, MOTORS)),
        np.empty((MOTORS, LANES)),
        np.empty((STATE_SIZE, LANES)),
    )
    _pose_errors(
        as_records(vehicles),
        response_of,
        into_lanes(vehicles),
        into_lanes(variants.disturbances),
        np.ascontiguousarray(variants.corrections),
        mounts,
        shots,
        scratch,
        errors,
    )
    return errors


@kernel
def _pose_errors(
    vehicles: Records,
    response_of: Ints,
    vehicle_groups: Floats,
    disturbance_groups: Floats,
    corrections: Floats,
    mounts: Records,
    shots: Shots,
    scratch: _Scratch,
    errors: Floats,
) -> None:
    for window in range(len(shots.pwm)):
        for variant in range(len(vehicles)):
            if variant == 0 or response_of[variant]:
                _spin_up(vehicles[variant], shots, window, scratch.responses[response_of[variant]])
        for group in range(len(vehicle_groups)):
            first = group * LANES
            used, step = min(LANES, len(vehicles) - first), 0
            for lane in range(LANES):
                variant = first + min(lane, used - 1)
                start = _start(vehicles[variant], shots, window, corrections[variant, window])
                _store_state(scratch.states, lane, start)
            for check in range(shots.check_steps.shape[1]):
                when = shots.check_steps[window, check]
                while step < when:
                    for lane in range(LANES):
                        response = response_of[first + min(lane, used - 1)]
                        for motor in range(MOTORS):
                            scratch.thrusts[motor, lane] = scratch.responses[response, step, motor]
                    _step(vehicle_groups[group], disturbance_groups[group], mounts, shots, scratch)
                    step += 1
                for lane in range(used):
                    then = advanced(
                        _state(scratch.states, lane), ZERO, ZERO, (when - step) * TIME_STEP
                    )
                    marker = shifted(then, vector(vehicles[first + lane].marker_offset))
                    _compare(
                        marker,
                        shots.check_poses[window, check],
                        errors[first + lane, window, check],
                    )


@kernel
def _step(
    vehicles: Floats, disturbances: Floats, mounts: Records, shots: Shots, scratch: _Scratch
) -> None:
    middle = vector(shots.middle)
    for lane in range(LANES):
        state, thrusts = _state(scratch.states, lane), _read_motors(scratch.thrusts, lane).thrusts
        outside = _outside(_read_disturbance(disturbances, lane), middle, state)
        linear, angular = powered_acceleration(
            _read_vehicle(vehicles, lane), mounts, thrusts, state, OPEN_WATER, outside, TIME_STEP
        )
        _store_state(scratch.states, lane, advanced(state, linear, angular, TIME_STEP))


@kernel
def _state(states: Floats, lane: int) -> State:
    values = _read_state(states, lane)
    return read_state(values.pose, values.motion)


@kernel
def _store_state(states: Floats, lane: int, state: State) -> None:
    values = state.position + state.attitude + state.velocity + state.rate
    for row in range(STATE_SIZE):
        states.flat[row * LANES + lane] = values[row]


@kernel
def _spin_up(vehicle: Record, shots: Shots, window: int, thrusts: Floats) -> None:
    """Fill a row of `thrusts` for each step. The last row is scratch."""
    latest, first = thrusts[shots.steps], shots.pwm.shape[1] - shots.steps
    for motor in range(MOTORS):
        latest[motor] = 0.0
    for now in range(first - shots.warm_up_steps, first + shots.steps):
        logged = shots.voltage[window, now]
        voltage = vehicle.voltage if math.isnan(logged) else logged
        spin_up(vehicle, shots.pwm[window], now, voltage, latest, TIME_STEP)
        for motor in range(MOTORS):
            thrusts[max(now - first, 0), motor] = latest[motor]


@kernel
def _start(vehicle: Record, shots: Shots, window: int, correction: Floats) -> State:
    """Of the centre of gravity."""
    measured = read_state(shots.start_pose[window], shots.start_motion[window])
    corrected = State(
        add(measured.position, vector(correction)),
        turned(measured.attitude, vector(correction, 3)),
        add(measured.velocity, vector(correction, 6)),
        add(measured.rate, vector(correction, 9)),
    )
    marker = with_velocity_at(corrected, scale(vector(vehicle.velocity_offset), -1.0))
    return shifted(marker, scale(vector(vehicle.marker_offset), -1.0))


@kernel
def _outside(disturbance: Record, middle: Vector, state: State) -> Wrench:
    pull = scale(subtract(middle, state.position), disturbance.stiffness)
    force = unrotate(state.attitude, add(pull, (disturbance.force_x, disturbance.force_y, 0.0)))
    moment = cross((disturbance.attachment, 0.0, 0.0), force)
    return Wrench(force, add(moment, (0.0, 0.0, disturbance.yaw_moment)))


@kernel
def _compare(predicted: State, measured: Floats, errors: Floats) -> None:
    position = subtract(predicted.position, vector(measured))
    attitude = turn_between(quaternion(measured, 3), predicted.attitude)
    if not (dot(position, position) < _LARGEST_ERROR**2 or math.isnan(measured[0])):
        position, attitude = (_LARGEST_ERROR, 0.0, 0.0), (math.pi, 0.0, 0.0)
    store(errors[0], 0, position)
    store(errors[1], 0, attitude)
