"""The MAVLink messages that a run is made from.

A batch of one autopilot's decoded messages becomes stream tables like this:

    stamped, notes = stamp(collect(batch))
    tables = streams.to_tables(to_readings(stamped), parameters, "heavy")
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as dialect
from scipy.constants import g as STANDARD_GRAVITY

from reeftwin.datasets.telemetry import clock
from reeftwin.datasets.telemetry.fields import Fields, Messages, select, stack
from reeftwin.datasets.telemetry.readings import ParameterLog, Reading, Readings

_OUTPUTS = tuple(f"servo{number}_raw" for number in range(1, 17))
_CHANNELS = tuple(f"chan{number}_raw" for number in range(1, 9))
_ANGLES = ("roll", "pitch", "yaw")
_IMU = ("xgyro", "ygyro", "zgyro", "xacc", "yacc", "zacc")
_UNKNOWN = 2**16 - 1

FIELDS: dict[str, tuple[str, ...]] = {
    "HEARTBEAT": ("type", "autopilot", "base_mode", "custom_mode"),
    "PARAM_VALUE": ("param_id", "param_value"),
    "SERVO_OUTPUT_RAW": ("time_usec", "port", *_OUTPUTS),
    "RC_CHANNELS": ("time_boot_ms", *_CHANNELS),
    "ATTITUDE": ("time_boot_ms", *_ANGLES),
    "RAW_IMU": ("time_usec", "id", *_IMU),
    "SCALED_IMU": ("time_boot_ms", *_IMU),
    "GLOBAL_POSITION_INT": ("time_boot_ms", "relative_alt"),
    "VFR_HUD": ("alt",),
    "SYS_STATUS": ("voltage_battery",),
    "BATTERY_STATUS": ("id", "voltages"),
    "SYSTEM_TIME": ("time_boot_ms",),
}


def collect(batch: Iterable[tuple[float, Any]]) -> dict[str, Fields]:
    """Field arrays from pymavlink's messages, each given after the time it arrived, in seconds."""
    rows = defaultdict(list)
    for order, (received, message) in enumerate(batch):
        if names := FIELDS.get(message.get_type()):
            values = (getattr(message, name, 0) for name in names)  # MAVLink 1 lacks some.
            encoded = (value.encode() if isinstance(value, str) else value for value in values)
            rows[message.get_type()].append((order, received, *encoded))
    return {
        name: {
            field: np.array([row[index] for row in table])
            for index, field in enumerate(("order", "received", *FIELDS[name]))
        }
        for name, table in rows.items()
    }


def stamp(messages: Messages) -> tuple[dict[str, Fields], list[str]]:
    """Put one autopilot's messages on its clock, as `clock.stamp` does."""
    timed = {}
    for name, fields in messages.items():
        if "time_boot_ms" in fields:
            fields = fields | {"since_boot": fields["time_boot_ms"] / 1e3}
        elif "time_usec" in fields:  # Older firmware wraps the 64-bit fields too.
            fields = fields | {"wrapping": fields["time_usec"] / 1e6}
        timed[name] = fields
    return clock.stamp(timed)


def to_readings(messages: Messages) -> Readings:
    """From stamped messages. Where two give one reading, the second is used without the first."""
    readings = {}
    if fields := messages.get("SERVO_OUTPUT_RAW"):
        fields = select(fields, fields["port"] == 0)
        readings["pwm"] = Reading.of(fields, np.stack([fields[name] for name in _OUTPUTS], axis=1))
    if fields := messages.get("RC_CHANNELS"):
        readings["sticks"] = Reading.of(fields, stack(fields, _CHANNELS))
    if fields := messages.get("ATTITUDE"):
        readings["attitude"] = Reading.of(fields, stack(fields, _ANGLES))
    if fields := messages.get("RAW_IMU") or messages.get("SCALED_IMU"):
        fields = select(fields, fields["id"] == 0) if "id" in fields else fields
        to_si = np.repeat([1e-3, 1e-3 * STANDARD_GRAVITY], 3)
        readings["imu"] = Reading.of(fields, stack(fields, _IMU) * to_si)

    if fields := messages.get("GLOBAL_POSITION_INT"):
        readings["depth"] = Reading.of(fields, stack(fields, ["relative_alt"]) / -1e3)
    elif fields := messages.get("VFR_HUD"):
        readings["depth"] = Reading.of(fields, -stack(fields, ["alt"]))

    if fields := messages.get("SYS_STATUS"):
        fields = select(fields, fields["voltage_battery"] != _UNKNOWN)
        readings["battery"] = Reading.of(fields, stack(fields, ["voltage_battery"]) / 1e3)
    elif fields := messages.get("BATTERY_STATUS"):
        fields = select(fields, fields["id"] == 0)
        cells = fields["voltages"]
        readings["battery"] = Reading.of(
            fields, cells.sum(1, where=cells != _UNKNOWN)[:, None] / 1e3
        )

    if fields := messages.get("HEARTBEAT"):
        armed = fields["base_mode"] & dialect.MAV_MODE_FLAG_SAFETY_ARMED != 0
        readings["status"] = Reading.of(fields, np.column_stack([armed, fields["custom_mode"]]))
    return {stream: reading for stream, reading in readings.items() if len(reading)}


def to_parameters(messages: Messages) -> ParameterLog:
    return ParameterLog.of(messages.get("PARAM_VALUE"), "param_id", "param_value")
