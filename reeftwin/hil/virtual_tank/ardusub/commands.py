"""What the vehicle does with each message that it receives."""

import math
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.core.ardusub import MANUAL
from reeftwin.hil.virtual_tank.ardusub.failsafes import Failsafes
from reeftwin.hil.virtual_tank.ardusub.inputs import CHANNELS
from reeftwin.hil.virtual_tank.ardusub.parameters import ALT_HOLD, DEFAULTS, STABILIZE, stored
from reeftwin.hil.virtual_tank.ardusub.streams import Streams
from reeftwin.hil.virtual_tank.ardusub.vehicle import Vehicle
from reeftwin.hil.virtual_tank.mavlink_server import SYSTEM

_ACCEPTED, _DENIED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_DENIED
_FAILED, _UNSUPPORTED = mavlink.MAV_RESULT_FAILED, mavlink.MAV_RESULT_UNSUPPORTED

_NAMES = tuple(DEFAULTS)
_MODE_BUTTONS = {1: MANUAL, 2: ALT_HOLD, 3: STABILIZE}
_DISARM_BUTTON, _SHIFT_BUTTON, _ARM_BUTTON = 4, 5, 6
_GAIN_BUTTONS = {11: 0.25, 12: -0.25}
_CAMERA_OUTPUT = 16


class Commands:
    def __init__(self, vehicle: Vehicle, failsafes: Failsafes, streams: Streams) -> None:
        self._vehicle, self._failsafes, self._streams = vehicle, failsafes, streams
        self._buttons = 0
        self._handlers: dict[str, Callable[[Any], object]] = {
            "HEARTBEAT": self._heartbeat,
            "RC_CHANNELS_OVERRIDE": self._override,
            "MANUAL_CONTROL": self._joystick,
            "COMMAND_LONG": self._command,
            "COMMAND_INT": self._command,
            "SET_MODE": lambda message: self._set_mode(message.base_mode, message.custom_mode),
            "REQUEST_DATA_STREAM": self._request_stream,
            "TIMESYNC": self._timesync,
            "PARAM_REQUEST_READ": self._read_parameter,
            "PARAM_REQUEST_LIST": lambda _: self._tell(*_NAMES),
            "PARAM_SET": self._set_parameter,
        }

    def handle(self, message: Any) -> None:
        handler = self._handlers.get(message.get_type())
        if handler and getattr(message, "target_system", 0) in (0, SYSTEM):
            handler(message)

    def _obeys(self, message: Any) -> bool:
        return message.get_srcSystem() == self._vehicle.parameters["SYSID_MYGCS"]

    def _heartbeat(self, message: Any) -> None:
        if self._obeys(message):
            self._failsafes.hear_station()

    def _override(self, message: Any) -> None:
        if self._obeys(message):
            self._failsafes.hear_sticks()
            self._vehicle.inputs.override(message)

    def _joystick(self, message: Any) -> None:
        if self._obeys(message) and message.target == SYSTEM:
            self._failsafes.hear_sticks()
            pressed, self._buttons = message.buttons & ~self._buttons, message.buttons
            if not message.buttons >> _SHIFT_BUTTON & 1:
                for button in range(pressed.bit_length()):
                    if pressed >> button & 1:
                        self._press(button)
            self._vehicle.inputs.joystick(message)

    def _press(self, button: int) -> None:
        vehicle = self._vehicle
        if button in _MODE_BUTTONS:
            vehicle.set_mode(_MODE_BUTTONS[button])
        elif button in _GAIN_BUTTONS:
            vehicle.inputs.gain = min(max(vehicle.inputs.gain + _GAIN_BUTTONS[button], 0.25), 1.0)
        elif button == _ARM_BUTTON:
            vehicle.arm("joystick")
        elif button == _DISARM_BUTTON:
            vehicle.disarm("joystick")

    def _command(self, message: Any) -> None:
        sender = message.get_srcSystem(), message.get_srcComponent()
        result = _DENIED
        if math.isfinite(message.param1 + message.param2):
            result = self._run(message.command, message.param1, message.param2, sender[0])
        self._vehicle.send(
            mavlink.MAVLink_command_ack_message(message.command, result, 0, 0, *sender)
        )

    def _run(self, command: int, first: float, second: float, system: int) -> int:
        """Unlike sticks, commands are taken from any system."""
        vehicle = self._vehicle
        match command:
            case mavlink.MAV_CMD_COMPONENT_ARM_DISARM if first in (0, 1):
                (vehicle.arm if first else vehicle.disarm)(f"command from system {system}")
                return _ACCEPTED
            case mavlink.MAV_CMD_DO_SET_MODE:
                return self._set_mode(int(first), second)
            case mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                return _ACCEPTED if self._streams.set_interval(first, second) else _DENIED
            case mavlink.MAV_CMD_REQUEST_MESSAGE:
                return _ACCEPTED if self._streams.send_once(first) else _FAILED
            case mavlink.MAV_CMD_DO_SET_SERVO:
                free = vehicle.motors < int(first) <= CHANNELS and int(first) != _CAMERA_OUTPUT
                if not (free and 0 <= second < 2**16):
                    return _FAILED
                vehicle.outputs[int(first) - 1] = int(second)
                return _ACCEPTED
            case mavlink.MAV_CMD_DO_GRIPPER:
                return _ACCEPTED if vehicle.parameters["GRIP_ENABLE"] else _FAILED
        return _UNSUPPORTED

    def _set_mode(self, flags: int, mode: float) -> int:
        if not flags & mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED:
            return _DENIED
        return _ACCEPTED if self._vehicle.set_mode(mode) else _FAILED

    def _request_stream(self, message: Any) -> None:
        rate = message.req_message_rate if message.start_stop else 0
        self._streams.set_group_rate(message.req_stream_id, rate)

    def _timesync(self, message: Any) -> None:
        if message.tc1 == 0:
            nanoseconds = round(self._vehicle.clock * 1e9)
            self._vehicle.send(mavlink.MAVLink_timesync_message(nanoseconds, message.ts1))

    def _read_parameter(self, message: Any) -> None:
        if 0 <= message.param_index < len(_NAMES):
            self._tell(_NAMES[message.param_index])
        elif message.param_index == -1 and message.param_id in DEFAULTS:
            self._tell(message.param_id)

    def _set_parameter(self, message: Any) -> None:
        name, parameters = message.param_id, self._vehicle.parameters
        if name in DEFAULTS and abs(message.param_value) < 2**31:
            value = stored(name, message.param_value)
            if value != parameters[name]:
                parameters[name] = value
                self._vehicle.journal.note(f"parameter: {name} = {value:g}")
            self._tell(name)

    def _tell(self, *names: str) -> None:
        for name in names:
            value = self._vehicle.parameters[name]
            whole = isinstance(value, int)
            kind = mavlink.MAV_PARAM_TYPE_INT32 if whole else mavlink.MAV_PARAM_TYPE_REAL32
            self._vehicle.send(
                mavlink.MAVLink_param_value_message(
                    name.encode(), value, kind, len(_NAMES), _NAMES.index(name)
                )
            )
