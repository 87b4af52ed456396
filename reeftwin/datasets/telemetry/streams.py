"""Readings as a run's tables, in our frames."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from reeftwin.core.ardusub import MOTORS, PWM_NEUTRAL, PWM_SPAN, STICKS, Frame
from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.frames import NED, quaternion_from_euler
from reeftwin.datasets.run import COLUMNS
from reeftwin.datasets.telemetry.readings import Reading, Readings

THRUSTERS: dict[Frame, int] = {"heavy": MOTORS, "standard": 6}
VOLTAGE_RANGE = (1.0, 60.0)
"""Outside it, the autopilot has no battery to measure."""

# Each stick's RC channel, and the parameter with which newer firmware can move it.
_CHANNELS = {
    "forward": (5, "RCMAP_FORWARD"),
    "lateral": (6, "RCMAP_LATERAL"),
    "up": (3, "RCMAP_THROTTLE"),
    "roll": (2, "RCMAP_ROLL"),
    "pitch": (1, "RCMAP_PITCH"),
    "yaw": (4, "RCMAP_YAW"),
}
_FIRST_MOTOR_FUNCTION = 33
_PULSE_RANGE = (800, 2200)


def to_tables(
    readings: Readings, parameters: Mapping[str, float], frame: Frame
) -> dict[str, pd.DataFrame]:
    """Convert readings that were taken under one set of parameters. Empty streams are left out.

    For `pwm`, the parameters must have the `MOT_n_DIRECTION` of each of the frame's motors.
    """
    tables = {}
    for stream, reading in readings.items():
        reading = _measured(stream, reading)
        if not len(reading):
            continue
        values = reading.values
        if stream == "pwm":
            values = motor_pwm(values, parameters, frame)
        elif stream == "sticks":
            values = sticks(values, parameters)
        elif stream == "attitude":
            values = NED.attitude(quaternion_from_euler(values))
        elif stream == "imu":
            values = np.hstack([NED.body_vector(values[:, :3]), NED.body_vector(values[:, 3:])])
        table = pd.DataFrame(values, columns=COLUMNS[stream], dtype=float, copy=False)
        table.insert(0, "raw_time", reading.raw_time)
        table.insert(0, "time", reading.time)
        tables[stream] = in_time_order(table)
    return tables


def in_time_order(table: pd.DataFrame) -> pd.DataFrame:
    if table["time"].is_monotonic_increasing:
        return table
    return table.sort_values("time", kind="stable", ignore_index=True)


def direction_name(motor: int) -> str:
    return f"MOT_{motor}_DIRECTION"


def motor_outputs(outputs: Floats, parameters: Mapping[str, float]) -> Floats:
    """The output of each of eight motors as it was sent, in µs, or NaN where there is none."""
    wired = {}
    for output in reversed(range(outputs.shape[1])):
        motor = parameters.get(f"SERVO{output + 1}_FUNCTION", 0) - _FIRST_MOTOR_FUNCTION
        if 0 <= motor < MOTORS:
            wired[int(motor)] = output
    pulses = np.full((len(outputs), MOTORS), np.nan)
    for motor in range(MOTORS):
        # An output with no motor function may still drive its thruster, by RC pass-through.
        if motor in wired or motor not in wired.values():
            pulses[:, motor] = outputs[:, wired.get(motor, motor)]
    pulses[~_is_pulse(pulses)] = np.nan
    return pulses


def motor_pwm(outputs: Floats, parameters: Mapping[str, float], frame: Frame) -> Floats:
    """Each motor's PWM as if none were reversed. A motor that is absent or off is at neutral."""
    directions = np.zeros(MOTORS)
    for motor in range(THRUSTERS[frame]):
        directions[motor] = -1 if parameters[direction_name(motor + 1)] < 0 else 1
    pwm = motor_outputs(outputs, parameters)
    pwm -= PWM_NEUTRAL
    pwm *= directions
    pwm += PWM_NEUTRAL
    pwm[np.isnan(pwm)] = PWM_NEUTRAL
    return pwm


def sticks(channels: Floats, parameters: Mapping[str, float]) -> Floats:
    demands = np.zeros((len(channels), len(STICKS)))
    for index, stick in enumerate(STICKS):
        default, moved_by = _CHANNELS[stick]
        channel = int(parameters.get(moved_by, default))
        if 1 <= channel <= channels.shape[1]:
            pulse = channels[:, channel - 1]
            demands[:, index] = np.where(_is_pulse(pulse), (pulse - PWM_NEUTRAL) / PWM_SPAN, 0)
    return demands.clip(-1, 1)


def to_channels(demands: Floats, parameters: Mapping[str, float]) -> tuple[int, ...]:
    """The inverse of `sticks`, for one set of them: RC channels 1-6."""
    pulses = {
        int(parameters.get(moved_by, default)): round(
            PWM_NEUTRAL + PWM_SPAN * min(max(demand, -1), 1)
        )
        for (default, moved_by), demand in zip(_CHANNELS.values(), demands.tolist(), strict=True)
    }
    return tuple(pulses.get(channel + 1, round(PWM_NEUTRAL)) for channel in range(len(STICKS)))


def _measured(stream: str, reading: Reading) -> Reading:
    if stream == "sticks":
        return reading[_is_pulse(reading.values[:, : len(STICKS)]).sum(axis=1) > 0]
    if stream == "battery":
        volts = reading.values[:, 0]
        return reading[(volts >= VOLTAGE_RANGE[0]) & (volts <= VOLTAGE_RANGE[1])]
    return reading


def _is_pulse(microseconds: Floats) -> Flags:
    return (microseconds >= _PULSE_RANGE[0]) & (microseconds <= _PULSE_RANGE[1])
