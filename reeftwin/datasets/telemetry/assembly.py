"""A whole log's readings and parameters as one recording."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd

from reeftwin.core.ardusub import PWM_NEUTRAL, PWM_SPAN, Frame
from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.recording import Hints, Recording
from reeftwin.datasets.telemetry import streams
from reeftwin.datasets.telemetry.readings import ParameterLog, Readings
from reeftwin.datasets.telemetry.wiring import find_wiring, frame_named

# The parameters that change what an output or a channel means.
_WIRING = re.compile(r"MOT_[1-8]_DIRECTION|SERVO\d+_FUNCTION|RCMAP_\w+")

_LOW, _HIGH = PWM_NEUTRAL - PWM_SPAN, PWM_NEUTRAL + PWM_SPAN
_USUAL_SCALING = {"MOT_PWM_MIN": _LOW, "MOT_PWM_MAX": _HIGH} | {
    f"RC{channel}_{name}": value
    for channel in range(1, 7)
    for name, value in (("MIN", _LOW), ("MAX", _HIGH), ("REVERSED", 0))
}


def to_recording(
    path: Path, readings: Readings, parameters: ParameterLog, hints: Hints, notes: Sequence[str]
) -> Recording:
    """It empties `readings` as it goes, so that a long log is not held twice."""
    for stream in hints.column_map.ignore:
        readings.pop(stream, None)
    frame, frame_notes = _frame(readings, parameters)
    wiring = find_wiring(readings, parameters.first, frame, hints.column_map)
    notes = [*notes, *frame_notes, *wiring.notes, *_scaling_notes(parameters.last)]
    if wiring.directions is None:
        readings.pop("pwm", None)

    changes = [change for change in parameters.changes() if _WIRING.fullmatch(change[1])]
    if changes:
        names = ", ".join(dict.fromkeys(name for _, name, _ in changes))
        notes.append(f"{names} changed during the log; each sample is read with the value then.")
    tables, initial = {}, parameters.first | (wiring.directions or {})
    for stream in list(readings):
        reading, current = readings.pop(stream), dict(initial)
        parts: list[pd.DataFrame] = []
        own = changes if stream in ("pwm", "sticks") else []
        edges = [0, *np.searchsorted(reading.order, [order for order, _, _ in own]), len(reading)]
        for index in range(len(own) + 1):
            part = {stream: reading[edges[index] : edges[index + 1]]}
            parts += streams.to_tables(part, current, wiring.frame or "heavy").values()
            current.update((name, value) for _, name, value in own[index : index + 1])
        if parts:
            tables[stream] = streams.in_time_order(pd.concat(parts, ignore_index=True))
        elif stream == "battery":
            low, high = streams.VOLTAGE_RANGE
            notes.append(f"The voltage was left out: it is never between {low:g} and {high:g} V.")
    if not tables:
        raise ReeftwinError(" ".join(["holds no usable measurements or commands.", *notes]))
    return Recording(
        path,
        Fraction(0),
        tables,
        source="vehicle",
        frame=wiring.frame,
        vehicle_parameters=parameters.last,
        notes=tuple(notes),
    )


def _frame(readings: Readings, parameters: ParameterLog) -> tuple[Frame | None, list[str]]:
    """The frame of the boot with the most PWM. That of boots with another frame is dropped."""
    pwm = readings.get("pwm")
    samples = np.bincount(pwm.boot) if pwm else np.ones(1)
    configs = np.array([parameters.at_boot("FRAME_CONFIG", boot) for boot in range(len(samples))])
    config = configs[samples.argmax()]
    if config is None:
        return None, []
    notes = []
    if pwm and len(kept := pwm[configs[pwm.boot] == config]) < len(pwm):
        readings["pwm"] = kept
        notes.append(f"PWM was left out where the vehicle ran without FRAME_CONFIG {config:g}.")
    return frame_named(config), notes


def _scaling_notes(parameters: Mapping[str, float]) -> list[str]:
    unusual = [
        f"{name} is {parameters[name]:g}"
        for name, usual in _USUAL_SCALING.items()
        if parameters.get(name, usual) not in (usual, 0)
    ]
    if not unusual:
        return []
    return [
        f"{', '.join(unusual)}. PWM is kept in µs as it was sent, but sticks assume "
        f"{_LOW:g} to {_HIGH:g} µs, not reversed, and may not give this vehicle's thrust."
    ]
