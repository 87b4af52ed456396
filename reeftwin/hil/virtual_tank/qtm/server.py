"""The real-time server: its commands, its stream of frames, and the ways that it fails."""

import math
import re
import socket
from functools import partial

from reeftwin.hil.virtual_tank.agenda import Agenda
from reeftwin.hil.virtual_tank.journal import QTM_FRAME, Journal
from reeftwin.hil.virtual_tank.network import Network
from reeftwin.hil.virtual_tank.qtm.cameras import Cameras, Capture
from reeftwin.hil.virtual_tank.qtm.client import Client
from reeftwin.hil.virtual_tank.qtm.packets import (
    COMPONENTS,
    Event,
    Kind,
    data_packet,
    event_packet,
    packet,
    settings_xml,
    text_packet,
)

_LATENCY = 0.006
_MOST_CLIENTS = 10
_VERSIONS = [f"1.{minor}" for minor in range(26)]
_RATE = re.compile(r"allframes|frequency(?P<divisor>divisor)?:(?P<number>[1-9][0-9]{0,5})")
_MASTERS_COMMANDS = {
    "new": "Creating new connection",
    "start": "Starting measurement",
    "stop": "Stopping measurement",
    "event": "Event set",
}
_NO_MORE_DATA = packet(Kind.NO_MORE_DATA)

_reply, _error = partial(text_packet, Kind.COMMAND), partial(text_packet, Kind.ERROR)


class QtmServer:
    def __init__(
        self, network: Network, port: int, agenda: Agenda, journal: Journal, cameras: Cameras
    ) -> None:
        self.extra_delay = 0.0
        self.silent_until = 0.0
        self._network, self._agenda, self._journal = network, agenda, journal
        self._cameras = cameras
        self._clients: list[Client] = []
        self._master: Client | None = None
        self._measuring = True
        self._newest = cameras.capture(agenda.now)
        self._arrival = 0.0
        self.port = port
        self._listen()
        agenda.every(cameras.period, self._capture)

    def disconnect(self, seconds: float) -> None:
        """Close every connection, and refuse new ones for a time."""
        for client in list(self._clients):
            self._drop(client)
        if self._listener.fileno() >= 0:
            self._network.drop(self._listener)
            if seconds < math.inf:
                self._agenda.after(seconds, self._listen)

    def stop_measuring(self, seconds: float) -> None:
        self._measuring, self._newest = False, None
        for client in list(self._clients):
            self._send(client, event_packet(Event.CLOSED) + _NO_MORE_DATA * bool(client.components))
        if seconds < math.inf:
            self._agenda.after(seconds, self._start_measuring)

    def _start_measuring(self) -> None:
        if not self._measuring:
            self._measuring, self._cameras.number = True, 0
            self._announce(Event.CONNECTED)

    def _listen(self) -> None:
        network = self._network
        self._listener = network.listen(socket.SOCK_STREAM, self.port, "--mocap-port", self._accept)
        self.port = self._listener.getsockname()[1]

    def _accept(self) -> None:
        try:
            client = Client(self._listener.accept()[0])
        except OSError:
            return
        self._clients.append(client)
        self._network.watch(client.connection, partial(self._read, client))
        if len(self._clients) > _MOST_CLIENTS:
            self._send(client, _error("Connection refused. Max number of clients reached."))
            self._drop(client)
        else:
            self._send(client, _reply("QTM RT Interface connected"))

    def _drop(self, client: Client) -> None:
        if client in self._clients:
            self._clients.remove(client)
            self._network.drop(client.connection)

    def _send(self, client: Client, data: bytes) -> bool:
        sent = self._agenda.now >= self.silent_until and client.send(data)
        if client.gone:
            self._drop(client)
        return sent

    def _announce(self, event: Event) -> None:
        for client in list(self._clients):
            self._send(client, event_packet(event))

    def _capture(self) -> None:
        now = self._agenda.now
        if self._measuring and (capture := self._cameras.capture(now)):
            self._arrival = max(self._arrival, now + _LATENCY + self.extra_delay)
            signs = self._journal.claim_signs(QTM_FRAME, capture)
            self._agenda.at(self._arrival, partial(self._stream, capture, signs))

    def _stream(self, capture: Capture, signs: list[str]) -> None:
        if self._measuring:
            self._newest = capture
            sent = [
                self._send(client, data_packet(capture, client.components))
                for client in list(self._clients)
                if client.components and capture.number % client.divisor == 0
            ]
            self._journal.counts.frames += any(sent)
            self._journal.note_signs(*signs)

    def _read(self, client: Client) -> None:
        for command in client.commands():
            if answer := self._answer(client, command.lower().split()):
                self._send(client, answer)
        if client.gone:
            self._drop(client)

    def _answer(self, client: Client, words: list[str]) -> bytes:
        match words:
            case ["version"]:
                return _reply(f"Version is {client.version}")
            case ["version", version]:
                if version not in _VERSIONS:
                    return _error("Version NOT supported")
                client.version = version
                return _reply(f"Version set to {version}")
            case ["qtmversion"]:
                return _reply("QTM Version is 2023.3 (simulated)")
            case ["byteorder"]:
                return _reply("Byte order is little endian")
            case ["getstate"]:
                return event_packet(Event.CONNECTED if self._measuring else Event.CLOSED)
            case ["getparameters", *wanted]:
                xml = settings_xml(client.version, wanted, self._cameras.rate, self._cameras.names)
                return text_packet(Kind.XML, xml) if xml else _error("Parameters not available")
            case ["getcurrentframe", *components] if _known(components):
                return data_packet(self._newest, components) if self._newest else _NO_MORE_DATA
            case ["streamframes", "stop"]:
                client.components = []
                return b""
            case ["streamframes", rate, *components] if _known(components):
                if asked := _RATE.fullmatch(rate):
                    number = int(asked["number"] or self._cameras.rate)
                    divisor = number if asked["divisor"] else round(self._cameras.rate / number)
                    client.components, client.divisor = components, max(divisor, 1)
                    return b"" if self._measuring else _NO_MORE_DATA
            case ["takecontrol", *_]:
                if self._master in self._clients and self._master is not client:
                    return _error("Another client is already master")
                self._master = client
                return _reply("You are now master")
            case ["releasecontrol"]:
                if self._master is client:
                    self._master = None
                return _reply("You are now a regular client")
            case [command, *_] if command in _MASTERS_COMMANDS:
                return self._control(client, command)
        return _error("Parse Error")

    def _control(self, client: Client, command: str) -> bytes:
        if client is not self._master:
            return _error("You must be master to issue this command")
        if command in ("new", "start"):
            self._start_measuring()
        if command == "start":
            self._cameras.number = 0
            self._announce(Event.CAPTURE_STARTED)
        elif command == "stop":
            self._announce(Event.CAPTURE_STOPPED)
        return _reply(_MASTERS_COMMANDS[command])


def _known(components: list[str]) -> bool:
    return bool(components) and set(components) <= COMPONENTS.keys()
