"""The autopilot's state, and the changes that commands, failsafes and faults make to it."""

import math
from collections.abc import Callable
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.core.ardusub import FACTORS, MANUAL, MOTORS
from reeftwin.hil.virtual_tank.agenda import Action, Agenda
from reeftwin.hil.virtual_tank.ardusub.inputs import CHANNELS, NEUTRAL, Inputs
from reeftwin.hil.virtual_tank.ardusub.motors import motor_outputs
from reeftwin.hil.virtual_tank.ardusub.parameters import DEFAULTS, MODES, stored
from reeftwin.hil.virtual_tank.journal import Journal
from reeftwin.hil.virtual_tank.settings import TankSettings


class Vehicle:
    def __init__(
        self,
        settings: TankSettings,
        boot_time: float,
        agenda: Agenda,
        journal: Journal,
        send: Callable[[Any], None],
        on_arming: Action,
    ) -> None:
        given = DEFAULTS | settings.parameters
        self.parameters = {name: stored(name, value) for name, value in given.items()}
        self.inputs = Inputs(self.parameters)
        self.mode = settings.mode
        self.motors = len(FACTORS[settings.frame])
        self.outputs = [NEUTRAL] * self.motors + [0] * (CHANNELS - self.motors)
        self.agenda, self.journal, self.send = agenda, journal, send
        self._frame = settings.frame
        self._boot_time = boot_time
        self._on_arming = on_arming
        self._armed_at = math.inf

    @property
    def clock(self) -> float:
        """Seconds since boot."""
        return self._boot_time + self.agenda.now

    @property
    def armed(self) -> bool:
        return self._armed_at < math.inf

    @property
    def pwm(self) -> list[int]:
        """For eight motors, of which an absent one is neutral."""
        return self.outputs[: self.motors] + [NEUTRAL] * (MOTORS - self.motors)

    def arm(self, cause: str) -> None:
        if not self.armed:
            self._armed_at = self.agenda.now
            self.journal.note(f"armed: {cause}")
            self._on_arming()

    def disarm(self, cause: str) -> None:
        if self.armed:
            self._armed_at = math.inf
            self.journal.note(f"disarmed: {cause}")

    def set_mode(self, mode: float) -> bool:
        if mode not in MODES:
            self.say(mavlink.MAV_SEVERITY_WARNING, f"Flight mode change failed {mode:g}")
            return False
        if mode != self.mode:
            self.mode = int(mode)
            self.journal.note(f"mode: {self.mode}")
            if mode == MANUAL:
                self.inputs.centre()
        return True

    def say(self, severity: int, text: str) -> None:
        self.send(mavlink.MAVLink_statustext_message(severity, text.encode()))

    def mix(self) -> None:
        armed_for = self.agenda.now - self._armed_at
        self.outputs[: self.motors] = motor_outputs(
            self.inputs.sampled, self._frame, self.parameters, armed_for
        )
