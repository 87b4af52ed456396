"""Physics for ArduSub SITL's JSON backend, in lock-step: one step and one reply for each packet."""

import json
import math
import socket
import struct
from functools import partial

from reeftwin.core.ardusub import MOTORS
from reeftwin.hil.virtual_tank.agenda import Action, Agenda
from reeftwin.hil.virtual_tank.ardusub.inputs import NEUTRAL
from reeftwin.hil.virtual_tank.ardusub.telemetry import TO_NED
from reeftwin.hil.virtual_tank.journal import Journal
from reeftwin.hil.virtual_tank.network import Address, Network, datagrams, send_datagram
from reeftwin.hil.virtual_tank.plant import Basin

SITL_RATE = 400
"""Its main loop's."""

_PACKETS = {18458: struct.Struct("<HHI16H"), 29569: struct.Struct("<HHI32H")}
_DRIVEN = 25  # µs from neutral. SITL doesn't say when it is armed, so this stands in.
_UNKNOWN_MODE = -1


class Sitl:
    def __init__(
        self,
        network: Network,
        port: int,
        agenda: Agenda,
        journal: Journal,
        basin: Basin,
        on_arming: Action,
    ) -> None:
        self.horizon = math.inf
        """The time that the tank may reach. It runs freely until SITL first speaks."""
        self._socket = network.listen(socket.SOCK_DGRAM, port, "--vehicle-port", self._read)
        self.port: int = self._socket.getsockname()[1]
        self._agenda, self._journal, self._basin = agenda, journal, basin
        self._plant = plant = basin.plants[0]
        self._on_arming = on_arming
        self._wiring = list(plant.wiring)
        self._count: int | None = None
        self._reply = b""
        self._steps = 0

    def _read(self) -> None:
        for data, peer in datagrams(self._socket):
            layout = _PACKETS.get(int.from_bytes(data[:2], "little"))
            if layout is None or len(data) != layout.size:
                continue
            _, _, count, *outputs = layout.unpack(data)
            if count != self._count:
                start = self._agenda.now if self._count is None else self.horizon
                self._count, self._reply = count, b""
                self.horizon = start + self._plant.time_step
                pwm = [output or NEUTRAL for output in outputs[:MOTORS]]
                self._agenda.at(self.horizon, partial(self._step, pwm, peer))
            elif self._reply:
                send_datagram(self._socket, self._reply, peer)

    def _step(self, pwm: list[int], peer: Address) -> None:
        plant = self._plant
        if plant.held and any(abs(output - NEUTRAL) > _DRIVEN for output in pwm):
            self._journal.note("armed: SITL drives a motor")
            self._on_arming()
        self._basin.step([pwm], self._agenda.now)
        self._steps += 1
        unreversed = [
            NEUTRAL + direction * (output - NEUTRAL)
            for output, direction in zip(pwm, self._wiring, strict=True)
        ]
        self._journal.add_row(plant, not plant.held, _UNKNOWN_MODE, unreversed)
        self._reply = self._state()
        send_datagram(self._socket, self._reply, peer)

    def _state(self) -> bytes:
        plant = self._plant
        state = {
            "timestamp": self._steps * plant.time_step,
            "imu": {
                "gyro": (plant.motion[3:] * TO_NED).tolist(),
                "accel_body": (plant.specific_force * TO_NED).tolist(),
            },
            "position": [*(plant.pose[:3] * TO_NED).tolist()[:2], plant.depth],
            "velocity": (plant.motion[:3] * TO_NED).tolist(),
            "quaternion": (plant.pose[3:] * (1, *TO_NED)).tolist(),
        }
        # SITL's parser fails on a space after a colon.
        return f"\n{json.dumps(state, separators=(',', ':'))}\n".encode()
