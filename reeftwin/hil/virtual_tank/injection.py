"""What each fault does, and which message is its first sign."""

import math
import random
from functools import partial

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.core.arrays import Floats
from reeftwin.hil.virtual_tank.agenda import Agenda
from reeftwin.hil.virtual_tank.ardusub.firmware import Firmware
from reeftwin.hil.virtual_tank.ardusub.inputs import STICK_CHANNELS
from reeftwin.hil.virtual_tank.faults import Fault
from reeftwin.hil.virtual_tank.gps import UnderwaterGps
from reeftwin.hil.virtual_tank.journal import QTM_FRAME, Journal
from reeftwin.hil.virtual_tank.mavlink_server import SYSTEM
from reeftwin.hil.virtual_tank.plant import Plant
from reeftwin.hil.virtual_tank.qtm.cameras import Cameras
from reeftwin.hil.virtual_tank.qtm.server import QtmServer

_PUSH_SECONDS = 1.0
_PILOT_SYSTEM, _PILOT_PERIOD = 255, 0.04


class Injector:
    def __init__(
        self,
        agenda: Agenda,
        journal: Journal,
        plant: Plant,
        cameras: Cameras,
        qtm: QtmServer,
        firmware: Firmware | None,
        gps: UnderwaterGps | None,
    ) -> None:
        self._gps = gps
        self._agenda, self._journal, self._plant = agenda, journal, plant
        self._cameras, self._qtm, self._firmware = cameras, qtm, firmware
        self._joystick = mavlink.MAVLink_manual_control_message(SYSTEM, 0, 0, 500, 0, 0)
        self._joystick.pack(
            mavlink.MAVLink(None, _PILOT_SYSTEM, mavlink.MAV_COMP_ID_MISSIONPLANNER)
        )
        self._piloted = False
        self._random = random.Random(0)

    def schedule(self, fault: Fault) -> None:
        """Its seconds count from now."""
        if fault.seconds:
            self._agenda.after(fault.seconds, partial(self._begin, fault))
        else:
            self._begin(fault)

    def _begin(self, fault: Fault) -> None:
        self._journal.note(f"fault: {fault.name}")
        self._in_motion_capture(fault.name, fault.value)
        self._in_plant(fault.name, fault.value)
        if self._gps:
            self._gps.hidden_until = self._cameras.hidden_until
            self._gps.jump = complex(*self._cameras.jump[:2])
        if self._firmware:
            self._in_firmware(self._firmware, fault.name, fault.value)

    def _in_motion_capture(self, name: str, value: float) -> None:
        qtm, journal = self._qtm, self._journal
        match name:
            case "tracking-lost":
                self._cameras.hidden_until = self._agenda.now + value
                journal.await_sign(name, QTM_FRAME)
            case "pose-jump":
                self._cameras.jump += value * self._inwards()
                journal.await_sign(
                    name, QTM_FRAME, shown_by=lambda it: np.isfinite(it.bodies[0, 0])
                )
            case "qtm-silent":
                qtm.silent_until = self._agenda.now + value
                journal.note_signs(name)
            case "qtm-disconnect":
                qtm.disconnect(value)
                journal.note_signs(name)
            case "qtm-not-measuring":
                qtm.stop_measuring(value)
                journal.note_signs(name)
            case "qtm-latency":
                qtm.extra_delay = value
                journal.note_signs(name)

    def _in_plant(self, name: str, value: float) -> None:
        plant = self._plant
        match name:
            case "low-voltage":
                plant.battery.resting_voltage = value
                self._journal.await_sign(name, "SYS_STATUS", "BATTERY_STATUS")
            case "reversed-motor":
                plant.wiring[int(value) - 1] *= -1
            case "dead-motor":
                plant.wiring[int(value) - 1] = 0
            case "push":
                self._shove(name, plant.push, value * self._inwards())
            case "tip":
                self._shove(name, plant.torque, np.array([value, 0, 0]))
            case "spin":
                self._shove(name, plant.torque, np.array([0, 0, value]))

    def _in_firmware(self, firmware: Firmware, name: str, value: float) -> None:
        journal = self._journal
        match name:
            case "telemetry-silent":
                firmware.link.silent_until = self._agenda.now + value
                journal.note_signs(name)
            case "latency":
                firmware.link.extra_delay = value
                journal.note_signs(name)
            case "rates-reset":
                firmware.streams.set_group_rate(mavlink.MAV_DATA_STREAM_ALL, value)
                journal.note_signs(name)
            case "leak":
                firmware.failsafes.leaking = True
                journal.await_sign(name, "STATUSTEXT", shown_by=lambda it: "Leak" in it.text)
            case "mode-change":
                if firmware.vehicle.set_mode(value):
                    journal.await_sign(name, "HEARTBEAT")
            case "disarm":
                firmware.vehicle.disarm("another station")
                journal.await_sign(name, "HEARTBEAT")
            case "pilot":
                self._joystick.x = round(1000 * value)
                inputs = firmware.vehicle.inputs
                theirs = inputs.channels_for(self._joystick)
                journal.await_sign(
                    name,
                    "RC_CHANNELS",
                    "SERVO_OUTPUT_RAW",
                    shown_by=lambda _: inputs.sampled[:STICK_CHANNELS] == theirs,
                )
                if not self._piloted:
                    self._piloted = True
                    self._pilot(firmware)

    def _pilot(self, firmware: Firmware) -> None:
        firmware.commands.handle(self._joystick)
        # At a steady rate, a client's sticks could always be the last before each sample.
        period = _PILOT_PERIOD * self._random.uniform(0.8, 1.2)
        self._agenda.after(period, partial(self._pilot, firmware))

    def _inwards(self) -> Floats:
        """Along x, towards the middle of the tank."""
        return np.array([math.copysign(1, sum(self._plant.tank.x) / 2 - self._plant.pose[0]), 0, 0])

    def _shove(self, name: str, total: Floats, extra: Floats) -> None:
        total += extra
        self._agenda.after(_PUSH_SECONDS, partial(np.subtract, total, extra, out=total))
        self._journal.await_sign(name, QTM_FRAME)
