"""The main loop, which joins the emulation's parts. It runs after each step of the plant."""

import itertools
import math

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.hil.virtual_tank.ardusub.commands import Commands
from reeftwin.hil.virtual_tank.ardusub.failsafes import Failsafes
from reeftwin.hil.virtual_tank.ardusub.inputs import NEUTRAL
from reeftwin.hil.virtual_tank.ardusub.motors import directions
from reeftwin.hil.virtual_tank.ardusub.streams import Streams
from reeftwin.hil.virtual_tank.ardusub.telemetry import Telemetry
from reeftwin.hil.virtual_tank.ardusub.vehicle import Vehicle
from reeftwin.hil.virtual_tank.hidden import Hidden
from reeftwin.hil.virtual_tank.mavlink_server import MavlinkServer
from reeftwin.hil.virtual_tank.plant import Plant

LOOP_RATE = 200
"""A Navigator's."""

_INPUT_RATE, _SLOW_RATE = 50, 3
_TIMESYNC_PERIOD = 10.0


class Firmware:
    horizon = math.inf
    """The tank's time never has to wait for it."""

    def __init__(self, vehicle: Vehicle, plant: Plant, hidden: Hidden, link: MavlinkServer) -> None:
        self.vehicle, self.link, self.port = vehicle, link, link.port
        self.failsafes = Failsafes(vehicle)
        self._plant = plant
        self._telemetry = Telemetry(vehicle, self.failsafes, plant, hidden)
        self.streams = Streams(vehicle, self._telemetry)
        self.commands = Commands(vehicle, self.failsafes, self.streams)
        self._loops = itertools.count()
        link.on_message = self.commands.handle
        vehicle.agenda.every(1 / LOOP_RATE, self._loop)
        vehicle.agenda.every(_TIMESYNC_PERIOD, self._ask_the_time)

    def _loop(self) -> None:
        vehicle, loop = self.vehicle, next(self._loops)
        self._telemetry.filter_gyro()
        if loop % (LOOP_RATE // _INPUT_RATE) == 0:
            self.failsafes.check_pilot()
            vehicle.inputs.sample()
        if loop % (LOOP_RATE // _SLOW_RATE) == 0:
            self.failsafes.check_station()
            self.failsafes.check_leak()
        vehicle.mix()
        self.streams.send_due()
        unreversed = [
            NEUTRAL + direction * (pwm - NEUTRAL)
            for pwm, direction in zip(vehicle.pwm, directions(vehicle.parameters), strict=True)
        ]
        vehicle.journal.add_row(self._plant, vehicle.armed, vehicle.mode, unreversed)

    def _ask_the_time(self) -> None:
        self.link.send(mavlink.MAVLink_timesync_message(0, round(self.vehicle.clock * 1e9)))
