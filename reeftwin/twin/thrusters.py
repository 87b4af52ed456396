"""T200 thrusters: where they sit, and how PWM becomes force.

The curve is fitted to Blue Robotics' bollard measurements of September 2019, at 12 to 16 V.
"""

import math

import numpy as np

from reeftwin.core.ardusub import MOTORS, PWM_NEUTRAL, PWM_SPAN, Frame
from reeftwin.core.arrays import Floats, Record, Records
from reeftwin.core.jit import kernel
from reeftwin.core.mixer import HORIZONTAL_MOTORS
from reeftwin.core.spatial import ZERO, Vector, add, cross, dot, scale, vector
from reeftwin.twin.hydrodynamics import Wrench, combined
from reeftwin.twin.parameters import VEHICLE

FULL_THRUST = 51.4
"""Newtons, forwards at `RATED_VOLTAGE`."""
RATED_VOLTAGE = 16.0
VOLTAGE_SLOPE = 1.1
"""The relative change of thrust for a relative change of voltage."""
RESIDUAL_LEVER = 0.2
"""Metres. In `thrust_residual`, a moment counts as the force that gives it at this distance."""

MOUNT = np.dtype([("position", float, 3), ("direction", float, 3), ("lever", float, 3)], align=True)


def _mounts(vertical_positions: list[Vector]) -> Records:
    """In ArduSub's motor order. `direction` is the push for PWM above neutral; an absent motor
    has none. `lever` is the moment for a unit of thrust."""
    mounts = np.zeros(MOTORS, MOUNT)
    corners = np.array([(1, -1), (1, 1), (-1, -1), (-1, 1)])
    mounts["position"][:4] = np.column_stack([corners * (0.156, 0.111), np.full(4, -0.085)])
    mounts["direction"][:4, :2] = corners * (-1, 1) * math.sqrt(0.5)
    vertical = mounts[4 : 4 + len(vertical_positions)]
    vertical["position"], vertical["direction"] = vertical_positions, (0, 0, -1)
    mounts["lever"] = np.cross(mounts["position"], mounts["direction"])
    return mounts


MOUNTS: dict[Frame, Records] = {
    "heavy": _mounts([(0.12, -0.218, 0), (0.12, 0.218, 0), (-0.12, -0.218, 0), (-0.12, 0.218, 0)]),
    "standard": _mounts([(0, -0.111, 0.085), (0, 0.111, 0.085)]),
}


@kernel
def _dead_band(vehicle: Record, voltage: float) -> float:
    return vehicle.dead_band * RATED_VOLTAGE / voltage


@kernel
def _full_thrust(vehicle: Record, voltage: float, reverse: bool) -> float:
    forward = FULL_THRUST * (1.0 + VOLTAGE_SLOPE * (voltage / RATED_VOLTAGE - 1.0))
    return forward * (-vehicle.reverse_ratio if reverse else 1.0)


@kernel
def bollard_thrust(vehicle: Record, pwm: float, voltage: float) -> float:
    """The steady thrust of one free T200 in still water."""
    dead_band = _dead_band(vehicle, voltage)
    drive = max(abs(pwm - PWM_NEUTRAL) - dead_band, 0.0) * (1.0 / (PWM_SPAN - dead_band))
    drive = min(drive, 1.0)
    share = drive * (vehicle.curve_linearity + (1.0 - vehicle.curve_linearity) * drive)
    return share * _full_thrust(vehicle, voltage, pwm < PWM_NEUTRAL)


@kernel
def output_for(vehicle: Record, thrust: float, voltage: float) -> float:
    """The inverse of `bollard_thrust`, as a share of the PWM span either side of neutral."""
    share = min(thrust / _full_thrust(vehicle, voltage, thrust < 0.0), 1.0)
    if share < 1e-9:
        return 0.0
    linear = vehicle.curve_linearity
    drive = 2.0 * share / (linear + math.sqrt(linear * linear + 4.0 * (1.0 - linear) * share))
    dead_share = _dead_band(vehicle, voltage) / PWM_SPAN
    return math.copysign(dead_share + drive * (1.0 - dead_share), thrust)


@kernel
def installed_gain(vehicle: Record, motor: int) -> float:
    group = vehicle.horizontal_gain if motor < HORIZONTAL_MOTORS else vehicle.vertical_gain
    return group * vehicle.motor_gain[motor]


def installed_thrust(parameters: Floats, pwm: Floats) -> Floats:
    """Each motor's steady thrust, alone and at rest, for `pwm` shaped (..., 8)."""
    thrusts = np.array(pwm, dtype=float, order="C")
    _to_installed_thrust(np.array(parameters).view(VEHICLE)[0], thrusts.reshape(-1, MOTORS))
    return thrusts


@kernel
def _to_installed_thrust(vehicle: Record, rows: Floats) -> None:
    for row, motor in np.ndindex(rows.shape):
        thrust = bollard_thrust(vehicle, float(rows[row, motor]), vehicle.voltage)
        rows[row, motor] = thrust * installed_gain(vehicle, motor)


@kernel
def sag_divisor(vehicle: Record, thrusts: Floats) -> float:
    load = 0.0
    for motor in range(MOTORS):
        load += abs(thrusts[motor])
    return 1.0 + vehicle.load_sag * load / FULL_THRUST


@kernel
def inflow_loss(vehicle: Record, mount: Record, thrust: float, flow: Vector, rate: Vector) -> float:
    """Thrust lost to water that already moves along the axis. It goes with the propeller's speed,
    √|thrust|, because a propeller's thrust coefficient falls linearly with its advance ratio."""
    flow_at_frame = add(flow, cross(rate, vector(vehicle.thruster_offset)))
    inflow = dot(flow_at_frame, vector(mount.direction)) + dot(rate, vector(mount.lever))
    return vehicle.inflow_loss * math.sqrt(abs(thrust) * FULL_THRUST) * inflow


@kernel
def spin_up(
    vehicle: Record, history: Floats, now: int, voltage: float, thrusts: Floats, seconds: float
) -> None:
    """Advance each motor's bollard thrust by one step, through its delay and lag.

    `history` has a row of PWM for each step, and `now` is the newest. It may be a ring.
    """
    steps_ago = vehicle.thrust_delay / seconds
    newer = now - int(steps_ago)
    older_share = steps_ago - int(steps_ago)
    # An implicit step delays thrust by exactly the lag on average, at any step size.
    response = seconds / (seconds + vehicle.thrust_lag)
    newer_pwm, older_pwm = history[newer], history[newer - 1]
    for motor in range(MOTORS):
        pwm = newer_pwm[motor] + older_share * (older_pwm[motor] - newer_pwm[motor])
        thrusts[motor] += response * (bollard_thrust(vehicle, pwm, voltage) - thrusts[motor])


@kernel
def thrust_wrench(
    vehicle: Record, mounts: Records, thrusts: Floats, flow: Vector, rate: Vector
) -> Wrench:
    """What the motors' bollard `thrusts` come to on the moving vehicle."""
    sag = 1.0 / sag_divisor(vehicle, thrusts)

    def delivered(motor: int) -> float:
        thrust = thrusts[motor] * sag
        thrust -= inflow_loss(vehicle, mounts[motor], thrust, flow, rate)
        return thrust * installed_gain(vehicle, motor)

    # Written out, because a loop this long stays a loop, and the fit couldn't be vectorised.
    horizontal = delivered(0), delivered(1), delivered(2), delivered(3)
    vertical = delivered(4), delivered(5), delivered(6), delivered(7)
    force, moment = combined(_total(mounts, 0, horizontal), _total(mounts, 4, vertical))
    load = abs(horizontal[0]) + abs(horizontal[1]) + abs(horizontal[2]) + abs(horizontal[3])
    thrust_alone = Wrench(force, add(moment, cross(vector(vehicle.thruster_offset), force)))
    return combined(thrust_alone, _residual(vehicle.thrust_residual, thrust_alone, load))


@kernel
def _total(mounts: Records, first: int, thrusts: tuple[float, ...]) -> Wrench:
    force, moment = ZERO, ZERO
    for index in range(len(thrusts)):
        force = add(force, scale(vector(mounts[first + index].direction), thrusts[index]))
        moment = add(moment, scale(vector(mounts[first + index].lever), thrusts[index]))
    return Wrench(force, moment)


@kernel
def _residual(shares: Floats, thrust: Wrench, load: float) -> Wrench:
    """What the jets do to the hull and to each other. `load` is the horizontal motors' total.

    It is zero without thrust, so it can't make a coasting vehicle unstable.
    """
    turning = scale(thrust.moment, 1.0 / RESIDUAL_LEVER)

    def along(axis: int) -> float:
        row = 7 * axis
        linear = dot(vector(shares, row), thrust.force) + dot(vector(shares, row + 3), turning)
        return linear + shares[row + 6] * load

    force, moment = (along(0), along(1), along(2)), (along(3), along(4), along(5))
    return Wrench(force, scale(moment, RESIDUAL_LEVER))


def with_residual(vehicle: Record, wrenches: Floats) -> Floats:
    """`wrenches` of thrust, shaped (..., 6), with the residual's part that is linear in them."""
    units = np.repeat([1.0, RESIDUAL_LEVER], 3)
    return wrenches + (wrenches / units) @ vehicle["thrust_residual"].reshape(6, 7)[:, :6].T * units


@kernel
def steady_force(vehicle: Record, mounts: Records, pwm: Floats, voltage: float) -> Vector:
    """The most that `pwm` can push a vehicle at rest with, in its own axes."""
    force = ZERO
    for motor in range(MOTORS):
        thrust = bollard_thrust(vehicle, pwm[motor], voltage) * installed_gain(vehicle, motor)
        force = add(force, scale(vector(mounts[motor].direction), thrust))
    return force
