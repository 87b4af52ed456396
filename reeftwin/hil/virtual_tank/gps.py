"""An underwater GPS for one vehicle, with Water Linked's HTTP API and NMEA's GGA."""

import cmath
import io
import json
import math
import random
import socket
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler
from typing import Any

import pymap3d
import pynmea2

from reeftwin.hil.virtual_tank.agenda import Agenda
from reeftwin.hil.virtual_tank.network import HOST, Network, send_datagram
from reeftwin.hil.virtual_tank.plant import Plant

RATE = 4

_PATH = "/api/v1/position/acoustic/filtered"
_DELAYS = 0.2, 0.35
_RANGE_ERROR, _BEARING_ERROR, _LEAST_ERROR = 0.002, math.radians(1), 0.03
_MISSED_SHARE = 0.02


class UnderwaterGps:
    """Its receivers are at the origin, and face along x."""

    def __init__(
        self,
        network: Network,
        agenda: Agenda,
        plant: Plant,
        http_port: int | None,
        nmea_port: int | None,
        seed: str,
    ) -> None:
        self.hidden_until, self.jump = 0.0, 0j
        self.addresses: list[str] = []
        self._network, self._agenda, self._plant = network, agenda, plant
        self._random, self._nmea_port = random.Random(seed), nmea_port
        self._delay = self._random.uniform(*_DELAYS)
        self._position = {"x": 0.0, "y": 0.0, "z": 0.0, "std": -1.0, "position_valid": False}
        if http_port is not None:
            self._server = network.listen(socket.SOCK_STREAM, http_port, "--gps-port", self._accept)
            self.addresses.append(f"http://{HOST}:{self._server.getsockname()[1]}")
        if nmea_port is not None:
            self._sender = network.listen(socket.SOCK_DGRAM, 0, "--nmea-port", self._discard)
            self.addresses.append(f"nmea:{HOST}:{nmea_port}")
        agenda.every(1 / RATE, self._ping)

    def _ping(self) -> None:
        gauss, place = self._random.gauss, complex(*self._plant.pose[:2])
        if self._random.random() < _MISSED_SHARE:
            return
        found = place * cmath.rect(gauss(1, _RANGE_ERROR), gauss(0, _BEARING_ERROR)) + self.jump
        found += complex(gauss(0, _LEAST_ERROR), gauss(0, _LEAST_ERROR))
        self._agenda.after(self._delay, partial(self._publish, found, self._plant.depth))

    def _publish(self, place: complex, depth: float) -> None:
        valid = self._agenda.now >= self.hidden_until
        deviation = math.hypot(_LEAST_ERROR, abs(place) * _BEARING_ERROR)
        found = {"x": place.real, "y": -place.imag, "z": depth, "std": deviation}
        self._position = self._position | (found if valid else {}) | {"position_valid": valid}
        if self._nmea_port is not None:
            sentence = f"{self._gga(place, depth, valid)}\r\n".encode()
            send_datagram(self._sender, sentence, (HOST, self._nmea_port))

    def _gga(self, place: complex, depth: float, valid: bool) -> Any:
        compass = self._plant.tank.gps
        assert compass
        north_east = place.conjugate() * cmath.rect(1, math.radians(compass.bearing))
        origin = compass.latitude, compass.longitude, 0
        latitude, longitude, _ = pymap3d.ned2geodetic(north_east.real, north_east.imag, 0, *origin)
        fields = []
        for angle, digits, sides in ((latitude, 2, "NS"), (longitude, 3, "EW")):
            degrees, minutes = divmod(round(abs(angle) * 60, 6), 60)
            fields += [f"{degrees:0{digits}.0f}{minutes:09.6f}", sides[int(angle < 0)]]
        minute, second = divmod(self._agenda.now % 3600, 60)
        rest = str(int(valid)), "08", "1.0", f"{-depth:.2f}", "M", "0.0", "M", "", ""
        return pynmea2.GGA("RA", "GGA", (f"00{minute:02.0f}{second:05.2f}", *fields, *rest))

    def _discard(self) -> None:
        with suppress(OSError):
            self._sender.recv(4096)

    def _accept(self) -> None:
        with suppress(OSError):
            connection, _ = self._server.accept()
            self._network.watch(connection, partial(self._answer, connection, bytearray()))

    def _answer(self, connection: socket.socket, request: bytearray) -> None:
        """Once the request is whole, so that a slow client holds nothing up."""
        with suppress(OSError):
            request += (more := connection.recv(4096))
            if more and b"\r\n\r\n" not in request and len(request) < 2**16:
                return
            connection.send(_Answer(bytes(request), self._position).wfile.getvalue())
        self._network.drop(connection)


class _Answer(BaseHTTPRequestHandler):
    wfile: io.BytesIO

    def __init__(self, request: bytes, position: dict[str, Any]) -> None:
        self.rfile, self.wfile, self._position = io.BytesIO(request), io.BytesIO(), position
        self.handle_one_request()

    def do_GET(self) -> None:
        if self.path != _PATH:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(self._position).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """The tank's events are its log."""
