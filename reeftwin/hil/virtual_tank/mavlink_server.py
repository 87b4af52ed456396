"""The vehicle's link: MAVLink over UDP, late in both directions."""

import random
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from reeftwin.hil.virtual_tank.agenda import Action, Agenda
from reeftwin.hil.virtual_tank.journal import Journal
from reeftwin.hil.virtual_tank.network import Address, Network, datagrams, send_datagram

SYSTEM = COMPONENT = 1

_JITTER = 0.0015
_MOST_PEERS = 32


class _Lane:
    """One direction of the link. It keeps its order, as a cable does."""

    def __init__(self, agenda: Agenda, rng: random.Random) -> None:
        self._agenda = agenda
        self._random = rng
        self._entered = self._arrival = -1.0

    def carry(self, delay: float, arrive: Action) -> None:
        now = self._agenda.now
        if now != self._entered:  # What is sent together travels together.
            delay += self._random.expovariate(1 / _JITTER) - _JITTER
            self._entered, self._arrival = now, max(self._arrival, now + delay)
        self._agenda.at(self._arrival, arrive)


class MavlinkServer:
    """Sends every message to each peer that it has heard from."""

    def __init__(
        self, network: Network, port: int, agenda: Agenda, journal: Journal, delay: float
    ) -> None:
        self.on_message: Callable[[Any], None] = lambda _: None
        self.extra_delay = 0.0
        self.silent_until = 0.0
        self._socket = network.listen(socket.SOCK_DGRAM, port, "--vehicle-port", self._read)
        self.port: int = self._socket.getsockname()[1]
        self._agenda, self._journal, self._delay = agenda, journal, delay
        rng = random.Random(delay)
        self._up, self._down = _Lane(agenda, rng), _Lane(agenda, rng)
        self._encoder = mavlink.MAVLink(None, SYSTEM, COMPONENT)
        self._peers: dict[Address, None] = {}

    def send(self, message: Any) -> None:
        data, kind = message.pack(self._encoder), message.get_type()
        self._encoder.seq = (self._encoder.seq + 1) % 256
        signs = self._journal.claim_signs(kind, message)
        self._up.carry(self._delay + self.extra_delay, partial(self._write, data, kind, signs))

    def _write(self, data: bytes, kind: str, signs: list[str]) -> None:
        if self._agenda.now < self.silent_until:
            return
        for peer in self._peers:
            send_datagram(self._socket, data, peer)
        if self._peers:
            self._journal.counts.sent[kind] += 1
        self._journal.note_signs(*signs)

    def _read(self) -> None:
        for data, peer in datagrams(self._socket):
            self._peers.pop(peer, None)
            self._peers[peer] = None
            if len(self._peers) > _MOST_PEERS:
                del self._peers[next(iter(self._peers))]
            # A parser for each datagram, so that a broken one spoils no other.
            parser = mavlink.MAVLink(None)
            parser.robust_parsing = True
            for message in parser.parse_buffer(data) or ():
                if message.get_msgId() >= 0:
                    self._journal.counts.received[message.get_srcSystem(), message.get_type()] += 1
                    delay = self._delay + self.extra_delay
                    self._down.carry(delay, partial(self.on_message, message))
