"""Which messages are sent, and how often. All stations share these rates."""

import math
from typing import NamedTuple

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.hil.virtual_tank.ardusub.telemetry import Telemetry
from reeftwin.hil.virtual_tank.ardusub.vehicle import Vehicle


class _Stream(NamedTuple):
    name: str
    group: int | None
    """Its number in REQUEST_DATA_STREAM."""
    rate: int


_STREAMS = {
    getattr(mavlink, f"MAVLINK_MSG_ID_{name.upper()}"): _Stream(name, group, rate)
    for group, rate, names in (
        (None, 1, "heartbeat"),
        (1, 2, "raw_imu scaled_imu2 scaled_pressure scaled_pressure2"),
        (2, 2, "sys_status named_value_float"),
        (3, 2, "servo_output_raw rc_channels"),
        (6, 3, "global_position_int"),
        (10, 10, "attitude"),
        (11, 10, "vfr_hud"),
        (12, 3, "battery_status system_time"),
    )
    for name in names.split()
}


class Streams:
    def __init__(self, vehicle: Vehicle, telemetry: Telemetry) -> None:
        self._vehicle, self._telemetry = vehicle, telemetry
        self._intervals: dict[int, float] = {}
        self._due = dict.fromkeys(_STREAMS, 0.0)
        for message in _STREAMS:
            self.set_interval(message, 0)

    def set_interval(self, message: float, microseconds: float) -> bool:
        """Zero is the default, and a negative interval turns the message off."""
        if message not in _STREAMS:
            return False
        message = int(message)
        milliseconds = (
            max(microseconds // 1000, 1) if microseconds else 1000 // _STREAMS[message].rate
        )
        interval = math.inf if microseconds < 0 else milliseconds / 1000
        self._intervals[message] = interval
        soonest = self._vehicle.agenda.now + interval
        self._due[message] = soonest if microseconds < 0 else min(self._due[message], soonest)
        return True

    def set_group_rate(self, group: int, rate: float) -> None:
        for message, stream in _STREAMS.items():
            if stream.group is not None and group in (mavlink.MAV_DATA_STREAM_ALL, stream.group):
                self.set_interval(message, 1e6 / rate if rate else -1)

    def send_once(self, message: float) -> bool:
        if message in _STREAMS:
            self._vehicle.send(getattr(self._telemetry, _STREAMS[int(message)].name)())
        return message in _STREAMS

    def send_due(self) -> None:
        now = self._vehicle.agenda.now
        for message, due in self._due.items():
            if due <= now + 1e-6:
                self._due[message] = max(due + self._intervals[message], now)
                self.send_once(message)
