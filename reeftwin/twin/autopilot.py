"""The autopilot: from wanted velocities and height to six sticks, with ArduSub in MANUAL.

The same code flies the simulation and the vehicle. It knows a twin, never the plant itself.
"""

import math
from typing import NamedTuple

import numpy as np
import pydantic

from reeftwin.core.ardusub import MOTORS, STICKS
from reeftwin.core.arrays import Floats, Ints, Record, Records
from reeftwin.core.files import Settings
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import (
    ZERO,
    Vector,
    add,
    clamp,
    cross,
    levelled,
    multiply,
    norm,
    rotate,
    scale,
    store,
    subtract,
    turn_between,
    turned,
    unrotate,
    vector,
)
from reeftwin.twin.allocation import Allocation, allocate, allocation_for
from reeftwin.twin.dynamics import OPEN_WATER
from reeftwin.twin.estimator import Estimator
from reeftwin.twin.hydrodynamics import Wrench, passive_wrench, total_inertia, total_mass
from reeftwin.twin.state import State, read_state
from reeftwin.twin.twin import Twin

PERIOD = 0.02
LINK_DELAY = 0.035
"""Typical of a tank: the age of what is measured, the link, and ArduSub's sampling of sticks."""

# Gains are accelerations for a unit of error, and are scaled by the twin's inertia.
SPEED_GAIN = 3.0
YAW_RATE_GAIN = 5.0
HEIGHT_BANDWIDTH = 1.5
TILT_BANDWIDTH = 2.0
INTEGRAL_RATE = 0.8
"""The share of the feedback that the integrators take over each second."""
LINEAR_TRIM_LIMIT, ANGULAR_TRIM_LIMIT = 0.6, 8.0
CURRENT_RATE, FASTEST_CURRENT = 2.0, 1.0
"""In a current, each m/s of velocity error moves the estimate of it by this much each second."""
CLIMB_LIMIT = 0.2
CLIMB_SECONDS = 2.0 / HEIGHT_BANDWIDTH
"""The vehicle climbs at the rate that would reach its height in this time."""
REFERENCE_LAG = 0.25
BLIND_SECONDS = 0.25
"""Poses older than this no longer drive the feedback on position and velocity."""

SETPOINT = np.dtype(
    [(name, float) for name in ("surge", "sway", "yaw_rate", "height")]
    + [("push", float, 6), ("roll", float), ("pitch", float), ("open_loop", bool), ("grip", float)],
    align=True,
)
"""Level velocities along and across the heading, the rate of turn to the left, and world z.

`push` is a linear and an angular acceleration on top of what those need, to excite the vehicle.
`roll` and `pitch` are angles about its x and y axes. With `open_loop`, surge and sway get no
feedback. A `grip` of 1 closes the gripper, -1 opens it, and 0 stops it.
"""

_MEMORY = np.dtype(
    [
        ("reference", float, 3),  # Surge, sway and yaw rate, smoothed.
        ("expected", float, 3),  # The same, as late as the thrusters will make it.
        ("linear_trim", float, 3),
        ("angular_trim", float, 3),
        ("current", float, 3),  # In the world's axes.
        ("outputs", float, MOTORS),
    ],
    align=True,
)


class Limits(Settings):
    speed: float = pydantic.Field(default=0.4, gt=0, le=1.5)
    """Horizontal, in m/s."""
    yaw_rate: float = pydantic.Field(default=math.radians(45), gt=0, le=math.pi)
    output: float = pydantic.Field(default=0.75, gt=0, le=1)
    """Of any motor, as a share of the PWM span."""
    tilt: float = pydantic.Field(default=math.radians(20), gt=0, le=math.radians(30))
    """The roll and the pitch that a policy with six degrees of freedom can ask for."""


class _Limits(NamedTuple):
    speed: float
    yaw_rate: float
    output: float
    in_current: bool


class Autopilot:
    """Call `sticks` about every `PERIOD`, for vehicles shaped (world, agent).

    If `in_current`, it puts steady errors of level velocity down to a current, which it estimates.
    """

    def __init__(
        self,
        twin: Twin,
        shape: tuple[int, int],
        limits: Limits | None = None,
        in_current: bool = False,
    ) -> None:
        limits = limits or Limits()
        self._limits = _Limits(limits.speed, limits.yaw_rate, limits.output, in_current)
        self._vehicle = twin.record
        self._allocation = allocation_for(twin)
        self.memory = np.zeros(shape, _MEMORY)

    def reset(self, worlds: Ints) -> None:
        self.memory[worlds] = 0

    def sticks(
        self, setpoints: Records, estimator: Estimator, voltage: Floats, seconds: float = PERIOD
    ) -> Floats:
        sticks = np.empty((*self.memory.shape, len(STICKS)))
        _control(
            self._vehicle,
            self._allocation,
            self._limits,
            setpoints,
            estimator.pose,
            estimator.motion,
            estimator.blind_seconds,
            voltage,
            seconds,
            self.memory,
            sticks,
        )
        return sticks


@kernel
def _control(
    vehicle: Record,
    allocation: Allocation,
    limits: _Limits,
    setpoints: Records,
    pose: Floats,
    motion: Floats,
    blind_seconds: Floats,
    voltage: Floats,
    seconds: float,
    memories: Records,
    sticks: Floats,
) -> None:
    for at in np.ndindex(memories.shape):
        memory, state = memories[at], read_state(pose[at], motion[at])
        setpoint = setpoints[at]
        wanted = (_or(setpoint.surge, 0.0), _or(setpoint.sway, 0.0), _or(setpoint.yaw_rate, 0.0))
        surge, sway, yaw = _follow_reference(vehicle, limits, wanted, memory, seconds)
        linear, angular = _feedback(
            state,
            setpoint,
            memory,
            float(blind_seconds[at]) < BLIND_SECONDS,
            limits.in_current,
            seconds,
        )
        linear, angular = add(linear, vector(setpoint.push)), add(angular, vector(setpoint.push, 3))
        current = unrotate(levelled(state.attitude), vector(memory.current))
        flow = subtract((memory.reference[0], memory.reference[1], 0.0), current)
        rate = (0.0, 0.0, memory.reference[2])
        linear = add(linear, cross(rate, current))  # The current turns in the hull's axes.
        wrench = _wrench_for(
            vehicle, flow, rate, add(linear, (surge, sway, 0.0)), add(angular, (0.0, 0.0, yaw))
        )
        force = unrotate(state.attitude, rotate(levelled(state.attitude), wrench.force))
        allocate(
            vehicle,
            allocation,
            Wrench(force, wrench.moment),
            flow,
            rate,
            float(voltage[at]),
            limits.output,
            memory.outputs,
            sticks[at],
        )


@kernel
def _or(value: float, fallback: float) -> float:
    """A NaN would stay in the integrators for good."""
    return value if math.isfinite(value) else fallback


@kernel
def _follow_reference(
    vehicle: Record, limits: _Limits, wanted: Vector, memory: Record, seconds: float
) -> Vector:
    """Ease the reference towards the limited setpoint, and return its acceleration."""
    surge, sway, yaw_rate = wanted
    within_limit = limits.speed / max(norm((surge, sway, 0.0)), limits.speed)
    yaw_rate = clamp(yaw_rate, -limits.yaw_rate, limits.yaw_rate)
    wanted = (surge * within_limit, sway * within_limit, yaw_rate)
    reference, expected = vector(memory.reference), vector(memory.expected)
    # Feedback on the reference itself would fight the thrusters' lag, and triple the error.
    response = seconds / (seconds + vehicle.thrust_delay + vehicle.thrust_lag + LINK_DELAY + PERIOD)
    store(memory.expected, 0, add(expected, scale(subtract(reference, expected), response)))
    change = scale(subtract(wanted, reference), 1.0 / REFERENCE_LAG)
    store(memory.reference, 0, add(reference, scale(change, seconds)))
    return change


@kernel
def _feedback(
    state: State,
    setpoint: Record,
    memory: Record,
    tracked: bool,
    in_current: bool,
    seconds: float,
) -> tuple[Vector, Vector]:
    """The accelerations that correct the errors, in level axes, with the integrators' trim."""
    level = levelled(state.attitude)
    surge, sway, climb = unrotate(level, state.velocity)
    if setpoint.open_loop:
        surge, sway = memory.expected[0], memory.expected[1]
    height = _or(setpoint.height, state.position[2])
    tilt = (_or(setpoint.roll, 0.0), _or(setpoint.pitch, 0.0), 0.0)
    wanted_climb = clamp((height - state.position[2]) / CLIMB_SECONDS, -CLIMB_LIMIT, CLIMB_LIMIT)
    linear = (
        SPEED_GAIN * (memory.expected[0] - surge),
        SPEED_GAIN * (memory.expected[1] - sway),
        2.0 * HEIGHT_BANDWIDTH * (wanted_climb - climb),
    )
    roll_error, pitch_error, _ = turn_between(state.attitude, turned(level, tilt))
    angular = (
        TILT_BANDWIDTH * (TILT_BANDWIDTH * roll_error - 2.0 * state.rate[0]),
        TILT_BANDWIDTH * (TILT_BANDWIDTH * pitch_error - 2.0 * state.rate[1]),
        YAW_RATE_GAIN * (memory.expected[2] - state.rate[2]),
    )
    if tracked:
        trimmed = linear
        if in_current:
            drift = scale((linear[0], linear[1], 0.0), -CURRENT_RATE / SPEED_GAIN / INTEGRAL_RATE)
            _integrate(memory.current, rotate(level, drift), FASTEST_CURRENT, seconds)
            trimmed = (0.0, 0.0, linear[2])
        _integrate(memory.linear_trim, trimmed, LINEAR_TRIM_LIMIT, seconds)
        _integrate(memory.angular_trim, angular, ANGULAR_TRIM_LIMIT, seconds)
    else:
        linear = ZERO
    return add(linear, vector(memory.linear_trim)), add(angular, vector(memory.angular_trim))


@kernel
def _integrate(trim: Floats, feedback: Vector, limit: float, seconds: float) -> None:
    for axis in range(3):
        trim[axis] = clamp(trim[axis] + INTEGRAL_RATE * seconds * feedback[axis], -limit, limit)


@kernel
def _wrench_for(
    vehicle: Record, flow: Vector, rate: Vector, linear: Vector, angular: Vector
) -> Wrench:
    """What the twin needs for these accelerations, when it is level and moving as given."""
    passive = passive_wrench(vehicle, State(ZERO, (1.0, 0.0, 0.0, 0.0), flow, rate), OPEN_WATER)
    return Wrench(
        subtract(multiply(total_mass(vehicle), linear), passive.force),
        subtract(multiply(total_inertia(vehicle), angular), passive.moment),
    )
