"""The dataflash records that a run is made from."""

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.frames import RADIANS
from reeftwin.datasets.telemetry import clock
from reeftwin.datasets.telemetry.fields import Fields, Messages, join, select, stack
from reeftwin.datasets.telemetry.readings import ParameterLog, Reading, Readings

_CHANNELS = tuple(f"C{number}" for number in range(1, 15))
_INSTANCE = ("I", "Inst", "Instance")
_ARMED_EVENT, _DISARMED_EVENT = 10, 11

_SAMPLED = {
    "RCOU": ("pwm", _CHANNELS[:8]),
    "RCIN": ("sticks", _CHANNELS[:8]),
    "ATT": ("attitude", ("Roll", "Pitch", "Yaw")),
    "IMU": ("imu", ("GyrX", "GyrY", "GyrZ", "AccX", "AccY", "AccZ")),
    "CTUN": ("depth", ("Alt",)),
    "BAT": ("battery", ("Volt",)),
}
_SCALES = {"ATT": RADIANS["deg"], "CTUN": -1.0}
# These are written on a change, and as a header whose times can lie far from the dive's.
_OCCASIONAL = {
    "PARM": ("Name", "Value"),
    "MODE": ("ModeNum",),
    "ARM": ("ArmState",),
    "EV": ("Id",),
    "MSG": ("Message",),
}
_NEEDED = {name: fields for name, (_, fields) in _SAMPLED.items()} | _OCCASIONAL

FIELDS = {name: ("TimeUS", *_INSTANCE, *fields) for name, fields in _NEEDED.items()}
FIELDS["RCOU"] += _CHANNELS[8:]


def stamp(messages: Messages) -> tuple[dict[str, Fields], list[str]]:
    """Put the first instance's records on the vehicle's clock, as `clock.stamp` does."""
    timed, notes = {}, []
    for name, fields in messages.items():
        if missing := [field for field in ("TimeUS", *_NEEDED[name]) if field not in fields]:
            notes.append(f"Skipped the {name} records, which have no {', '.join(missing)}.")
            continue
        for instance in fields.keys() & _INSTANCE:
            fields = select(fields, fields[instance] == 0)
        timed[name] = fields | {
            "since_boot" if name in _SAMPLED else "aside": fields["TimeUS"] / 1e6
        }
    stamped, clock_notes = clock.stamp(timed)
    return stamped, notes + clock_notes


def to_readings(messages: Messages, parameters: ParameterLog) -> Readings:
    readings = {}
    for name, (stream, columns) in _SAMPLED.items():
        if fields := messages.get(name):
            if name == "RCOU":
                columns = tuple(channel for channel in _CHANNELS if channel in fields)
            readings[stream] = Reading.of(fields, stack(fields, columns) * _SCALES.get(name, 1))
    readings = {stream: reading for stream, reading in readings.items() if len(reading)}
    if readings and (status := _status(messages, readings, parameters)):
        readings["status"] = status
    return readings


def to_parameters(messages: Messages) -> ParameterLog:
    return ParameterLog.of(messages.get("PARM"), "Name", "Value")


def _status(messages: Messages, readings: Readings, parameters: ParameterLog) -> Reading | None:
    """A row at each change, and at the first and last sample of each boot."""
    modes, arming = messages.get("MODE"), _arming(messages)
    if modes is None:
        return None
    keys = ("order", "boot", "time", "raw_time")
    samples = join([{key: getattr(reading, key) for key in keys} for reading in readings.values()])
    parts = []
    for boot in np.unique(samples["boot"]):
        during = select(samples, samples["boot"] == boot)
        ends = select(during, np.array([during["time"].argmin(), during["time"].argmax()]))
        own_modes, own_arming = (select(f, f["boot"] == boot) for f in (modes, arming or modes))
        rows = join([ends, own_modes, own_arming])
        first, last = ends["time"]
        rows = select(rows, (rows["time"] >= first) & (rows["time"] <= last))
        rows = select(rows, np.unique(rows["time"], return_index=True)[1])
        if not len(own_modes["time"]):
            continue
        mode = _held(own_modes, "ModeNum", rows["time"], own_modes["ModeNum"][0])
        if arming and len(own_arming["time"]):
            armed = _held(own_arming, "armed", rows["time"], not own_arming["armed"][0])
        else:
            # Logging starts at arming, unless it was set to run all the time.
            armed = np.full(len(mode), not parameters.first.get("LOG_DISARMED", 0))
        parts.append(rows | {"armed": armed, "mode": mode})
    if not parts:
        return None
    status = join(parts)
    return Reading.of(status, stack(status, ("armed", "mode")))


def _arming(messages: Messages) -> Fields | None:
    if fields := messages.get("ARM"):
        return fields | {"armed": fields["ArmState"] != 0}
    if fields := messages.get("EV"):
        fields = select(fields, np.isin(fields["Id"], (_ARMED_EVENT, _DISARMED_EVENT)))
        return fields | {"armed": fields["Id"] == _ARMED_EVENT}
    return None


def _held(changes: Fields, name: str, times: Floats, initial: float) -> Floats:
    changes = select(changes, np.argsort(changes["time"], kind="stable"))
    return np.append(initial, changes[name])[np.searchsorted(changes["time"], times, side="right")]
