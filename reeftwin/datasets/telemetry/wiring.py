"""Which frame the vehicle has and which motors are reversed, even if its log doesn't say."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from reeftwin.core.ardusub import MANUAL, MOTORS, PWM_NEUTRAL, Frame
from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.column_map import ColumnMap
from reeftwin.datasets.telemetry import streams
from reeftwin.datasets.telemetry.readings import Readings

_FRAMES: dict[float, Frame] = {1: "standard", 2: "heavy"}

# All in µs. The mixer truncates, so each output can be out by one.
_ROUNDING, _CLEAR_DEMAND, _MATCH = 4, 40, 10
_LEAST_EVIDENCE = 10  # Samples.


@dataclass
class Wiring:
    frame: Frame | None
    directions: dict[str, float] | None = None
    """Those that the log lacks, by parameter name. None if the PWM can't be interpreted."""
    notes: list[str] = field(default_factory=list)


def frame_named(frame_config: float) -> Frame:
    if frame_config not in _FRAMES:
        raise ReeftwinError(
            f"FRAME_CONFIG is {frame_config:g}; reeftwin models only 1 (the BlueROV2, six "
            "thrusters) and 2 (the BlueROV2 Heavy, eight)"
        )
    return _FRAMES[frame_config]


def find_wiring(
    readings: Readings, parameters: dict[str, float], frame: Frame | None, column_map: ColumnMap
) -> Wiring:
    """Believe the log's parameters, then the user's map, then what the outputs prove."""
    wiring = Wiring(frame)
    if "pwm" not in readings:
        return wiring
    names = {motor: streams.direction_name(motor) for motor in range(1, MOTORS + 1)}
    stated = "reversed_motors" in column_map.model_fields_set
    given = {motor: -1.0 if motor in column_map.reversed_motors else 1.0 for motor in names}
    motors = range(1, streams.THRUSTERS[frame or "heavy"] + 1)
    logged = {motor: parameters[names[motor]] for motor in motors if names[motor] in parameters}
    if stated and any(given[motor] * value < 0 for motor, value in logged.items()):
        wiring.notes.append(
            "The log's MOT_n_DIRECTION were used; the map's reversed_motors differ."
        )
    if frame and len(logged) == len(motors):
        wiring.directions = {}
        return wiring

    offsets = streams.motor_outputs(readings["pwm"].values, parameters) - PWM_NEUTRAL
    if not frame:
        wiring.frame = frame = _evident_frame(offsets)
        if frame:
            wiring.notes.append(f"The log has no FRAME_CONFIG; its outputs show the {frame} frame.")
        elif stated:
            wiring.frame = frame = "heavy"
            wiring.notes.append("The log has no FRAME_CONFIG; it was read as a BlueROV2 Heavy's.")
    missing = [
        motor for motor in motors[: streams.THRUSTERS[frame or "heavy"]] if motor not in logged
    ]

    if stated:
        found = given
    else:
        found = (
            _evident_directions(np.nan_to_num(offsets), readings, parameters, frame)
            if frame
            else {}
        )
    if frame and found.keys() >= set(missing):
        wiring.directions = {names[motor]: found[motor] for motor in missing}
        if missing:
            listed = ", ".join(str(motor) for motor in missing if found[motor] < 0) or "none"
            source = "the map" if stated else "its outputs and sticks"
            wiring.notes.append(
                f"The log lacks MOT_n_DIRECTION; by {source}, the reversed motors are: {listed}."
            )
    else:
        lacking = "MOT_n_DIRECTION" if missing else "FRAME_CONFIG"
        wiring.notes.append(
            f"PWM was left out, because the log lacks {lacking}. "
            "Look up the motors whose MOT_n_DIRECTION is -1 on the vehicle, and give them with "
            "--map, as in `reversed_motors = [1, 2, 5, 8]` or `reversed_motors = []`."
        )
    return wiring


def _evident_frame(offsets: Floats) -> Frame | None:
    live = ~np.isnan(offsets)
    if not live[:, :6].any():
        return None
    offsets = offsets[live[:, :6].any(axis=1)]
    for output in offsets[:, 6:].T:
        # Off, or held away from neutral as a light is: not a thruster.
        if np.isnan(output).all() or (np.ptp(output) == 0 and abs(output[0]) > _CLEAR_DEMAND):
            return "standard"
    # Four vertical thrusters serve three axes, so in every mode one signed sum of them is zero.
    vertical = np.nan_to_num(offsets[:, 4:])
    moving = (np.abs(vertical) > _CLEAR_DEMAND).sum(axis=0).min() >= _LEAST_EVIDENCE
    signs = itertools.product([1], *[[1, -1]] * 3)
    if moving and any(np.abs(vertical @ sign).max() <= _ROUNDING for sign in signs):
        return "heavy"
    return None


def _evident_directions(
    offsets: Floats, readings: Readings, parameters: dict[str, float], frame: Frame
) -> dict[int, float]:
    """Directions that don't matter, as the motor never ran, or that MANUAL mode gives away."""
    idle = np.abs(offsets).max(axis=0) <= _ROUNDING
    found = {int(motor) + 1: 1.0 for motor in np.flatnonzero(idle)}
    if idle.all() or not readings.keys() >= {"sticks", "status"}:
        return found
    from reeftwin.core.mixer import mix  # It loads numba, which other imports don't need.

    def around(stream: str) -> tuple[Floats, Floats]:
        reading = readings[stream]
        after = np.searchsorted(reading.order, readings["pwm"].order)
        return reading.values[np.maximum(after - 1, 0)], reading.values.take(after, 0, mode="clip")

    manual = np.logical_and(*((status == (1, MANUAL)).all(axis=1) for status in around("status")))
    before, after = around("sticks")
    steady = manual & (np.abs(after - before).max(axis=1) <= _MATCH)
    expected = mix(streams.sticks(after[steady], parameters), frame) - PWM_NEUTRAL
    for motor, (sent, mixed) in enumerate(zip(offsets[steady].T, expected.T, strict=True), 1):
        clear = (np.abs(mixed) > _CLEAR_DEMAND) & (np.abs(sent) > _ROUNDING)
        for sign in (1.0, -1.0):
            matches = np.abs(sign * sent - mixed)[clear] <= _MATCH
            if matches.sum() >= _LEAST_EVIDENCE and matches.mean() >= 0.9:
                found[motor] = sign
    return found
