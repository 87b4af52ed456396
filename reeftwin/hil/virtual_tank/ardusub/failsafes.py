"""The pilot, ground-station and leak failsafes. Each acts once for each loss."""

import math

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.hil.virtual_tank.ardusub.parameters import ALT_HOLD
from reeftwin.hil.virtual_tank.ardusub.vehicle import Vehicle

_DISARM, _HOLD_DEPTH = 2, 3
_STATION_TIMEOUT = 2.5
_LEAK_REPEAT = 20.0


class Failsafes:
    def __init__(self, vehicle: Vehicle) -> None:
        self.leaking = False
        self._vehicle = vehicle
        self._sticks_at = self._leak_told_at = -math.inf
        self._station_at = math.inf  # It can't be lost before it has been heard.
        self._pilot_lost = True  # No sticks have come since boot, so this one has already fired.
        self._station_lost = self._station_told = False

    @property
    def active(self) -> bool:
        return self._station_lost or (self._pilot_lost and self._sticks_at > -math.inf)

    def hear_station(self) -> None:
        self._station_at = self._vehicle.clock

    def hear_sticks(self) -> None:
        self._sticks_at = self._station_at = self._vehicle.clock

    def check_pilot(self) -> None:
        vehicle = self._vehicle
        action = vehicle.parameters["FS_PILOT_INPUT"]
        if not action or vehicle.clock - self._sticks_at < vehicle.parameters["FS_PILOT_TIMEOUT"]:
            self._pilot_lost = False
        elif not self._pilot_lost:
            self._pilot_lost = True
            vehicle.journal.note("failsafe: pilot")
            vehicle.say(mavlink.MAV_SEVERITY_CRITICAL, "Lost manual control")
            vehicle.inputs.centre()
            if action == _DISARM:
                vehicle.disarm("pilot failsafe")

    def check_station(self) -> None:
        vehicle = self._vehicle
        action = vehicle.parameters["FS_GCS_ENABLE"]
        if not action or vehicle.clock - self._station_at < _STATION_TIMEOUT:
            self._station_lost = self._station_told = False
            return
        if not self._station_told:
            self._station_told = True
            text = f"MYGCS: {vehicle.parameters['SYSID_MYGCS']}, heartbeat lost"
            vehicle.say(mavlink.MAV_SEVERITY_WARNING, text)
        if vehicle.armed and not self._station_lost:
            self._station_lost = True
            vehicle.journal.note("failsafe: ground station")
            if action == _HOLD_DEPTH:
                vehicle.set_mode(ALT_HOLD)
            elif action == _DISARM:
                vehicle.disarm("ground station failsafe")

    def check_leak(self) -> None:
        """It only warns: SURFACE needs a position source."""
        vehicle = self._vehicle
        due = vehicle.clock - self._leak_told_at >= _LEAK_REPEAT
        if self.leaking and due and vehicle.parameters["FS_LEAK_ENABLE"]:
            if self._leak_told_at == -math.inf:
                vehicle.journal.note("failsafe: leak")
            self._leak_told_at = vehicle.clock
            vehicle.say(mavlink.MAV_SEVERITY_CRITICAL, "Leak Detected")
