"""The newest that a vehicle has said."""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.core.arrays import Floats
from reeftwin.core.frames import NED

_WRAP = 2**32 / 1e6
_REBOOT_STEP = 2.0


@dataclass
class Telemetry:
    """Times are seconds on the vehicle's boot clock."""

    time: float = -math.inf
    arrivals: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=250))
    """When each of the last attitudes arrived on our clock, and its time on the vehicle's."""
    rebooted: bool = False
    armed: bool = False
    mode: int = -1
    status_time: float = -math.inf
    voltages: deque[float] = field(default_factory=lambda: deque(maxlen=2))
    depth: float = math.nan
    leak: bool = False
    last_text: str = ""
    channels: deque[tuple[int, ...]] = field(default_factory=lambda: deque(maxlen=50))
    """RC inputs 1-6, as the vehicle reported them since they were last taken."""
    parameters: dict[str, float] = field(default_factory=dict)
    _attitude: Any = None
    _outputs: Any = None

    @property
    def attitude_time(self) -> float:
        return self._attitude.time_boot_ms / 1e3 if self._attitude else -math.inf

    @property
    def gyro(self) -> Floats:
        message = self._attitude
        return NED.body_vector(np.array([message.rollspeed, message.pitchspeed, message.yawspeed]))

    @property
    def up(self) -> Floats:
        """The vertical, in the vehicle's own axes."""
        roll, pitch = self._attitude.roll, self._attitude.pitch
        level = math.cos(pitch)
        down = np.array([-math.sin(pitch), level * math.sin(roll), level * math.cos(roll)])
        return -NED.body_vector(down)

    def output(self, number: int) -> int:
        """In µs, or zero if it is off."""
        return getattr(self._outputs, f"servo{number}_raw", 0)

    def take(self, message: Any, arrived: float) -> float:
        """Note a message from the autopilot, and return its time."""
        time = self._time_of(message)
        self.rebooted |= time < self.time - _REBOOT_STEP
        self.time = max(self.time, time)
        match message.get_type():
            case "ATTITUDE" if time > self.attitude_time:
                self._attitude = message
                self.arrivals.append((arrived, time))
            case "SERVO_OUTPUT_RAW":
                self._outputs = message
            case "HEARTBEAT":
                self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
                self.mode, self.status_time = message.custom_mode, time
            case "RC_CHANNELS":
                self.channels.append(tuple(getattr(message, f"chan{n}_raw") for n in range(1, 7)))
            case "SYS_STATUS" if 0 < message.voltage_battery < 2**16 - 1:
                self.voltages.append(message.voltage_battery / 1e3)
            case "GLOBAL_POSITION_INT":
                self.depth = message.relative_alt / -1e3
            case "STATUSTEXT":
                self.last_text = message.text
                self.leak |= "leak detected" in message.text.lower()
            case "PARAM_VALUE" if math.isfinite(message.param_value):
                self.parameters[message.param_id] = message.param_value
        return time

    def _time_of(self, message: Any) -> float:
        kind = message.get_type()
        if kind in ("ATTITUDE", "RC_CHANNELS", "GLOBAL_POSITION_INT"):
            return message.time_boot_ms / 1e3
        if kind in ("SERVO_OUTPUT_RAW", "RAW_IMU") and math.isfinite(self.time):
            wrapped = message.time_usec / 1e6
            return wrapped + _WRAP * round((self.time - wrapped) / _WRAP)
        return self.time
