"""Fixes from an underwater GPS: Water Linked's HTTP API, or NMEA sentences over UDP."""

import cmath
import errno
import http.client
import math
import socket
import time
from contextlib import closing
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

import pydantic
import pymap3d
import pynmea2

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Compass

SCHEMES = ("http://", "nmea:")
POSITION_PATH = "/api/v1/position/acoustic/filtered"

_POLL_SECONDS = 0.02  # The answers have no time, so only asking often dates them.
_TIMEOUT = 0.5
_NMEA_DEVIATION = 0.1  # Its sentences give none.
_FEWEST_DECIMALS = 5  # Of a minute of arc, which is 2 cm.


class Fix(NamedTuple):
    place: complex
    """x + iy, in the tank's frame."""
    deviation: float


class FixReader(Protocol):
    def read(self) -> Fix | None:
        """The next fix, or the last again, or None soon. Raises with why there will be none."""

    def close(self) -> None: ...


def open_reader(address: str, compass: Compass) -> FixReader:
    return WaterLinked(address) if address.startswith("http://") else Nmea(address, compass)


class _AcousticPosition(pydantic.BaseModel):
    x: pydantic.FiniteFloat
    y: pydantic.FiniteFloat
    std: pydantic.FiniteFloat
    position_valid: bool


class WaterLinked:
    """The G2's acoustic frame has x forward and y to the right. Its x and origin are the tank's."""

    def __init__(self, address: str) -> None:
        self._host = _host_and_port(address, address, "http://HOST or http://HOST:PORT", 80)

    def read(self) -> Fix | None:
        time.sleep(_POLL_SECONDS)
        try:
            with closing(http.client.HTTPConnection(*self._host, timeout=_TIMEOUT)) as connection:
                connection.request("GET", POSITION_PATH)
                found = _AcousticPosition.model_validate_json(connection.getresponse().read(2**16))
        except OSError:
            raise ReeftwinError("nothing answers there") from None
        except ValueError, http.client.HTTPException:
            raise ReeftwinError("its answer isn't a Water Linked position") from None
        if not found.position_valid:
            raise ReeftwinError("it has no valid position; check the locator and its channel")
        return Fix(complex(found.x, -found.y), found.std)

    def close(self) -> None:
        """Each request has its own connection."""


class Nmea:
    """It listens for GGA sentences."""

    def __init__(self, address: str, compass: Compass) -> None:
        if compass.latitude is None or compass.longitude is None:
            raise ReeftwinError(
                "NMEA needs the origin's latitude and longitude, under [gps] in the tank's file"
            )
        self._compass = compass
        place = _host_and_port(address, address.replace(":", "://", 1), "nmea:HOST:PORT", None)
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.settimeout(5 * _POLL_SECONDS)
        try:
            self._socket.bind(place)
        except OSError as error:
            self.close()
            taken = error.errno == errno.EADDRINUSE
            cause = "another program has that port" if taken else "give this computer's address"
            raise ReeftwinError(f"{address}: can't listen there; {cause}") from None

    def read(self) -> Fix | None:
        try:
            lines = self._socket.recv(4096).decode("ascii", "replace").splitlines()
            sentence = next(pynmea2.parse(line, check=True) for line in lines if "GGA," in line)
            valid, latitude, longitude = sentence.is_valid, sentence.latitude, sentence.longitude
        except OSError, StopIteration, ValueError, TypeError:  # A damaged one is only a loss.
            return None
        if not valid:
            raise ReeftwinError("its GGA sentences say that it has no fix")
        if len(sentence.lat.partition(".")[2]) < _FEWEST_DECIMALS:
            raise ReeftwinError(
                f"its latitude, {sentence.lat}, is too coarse to fly by; it needs "
                f"{_FEWEST_DECIMALS} decimals"
            )
        origin = self._compass.latitude, self._compass.longitude
        east, north, _ = pymap3d.geodetic2enu(latitude, longitude, 0, *origin, 0)
        turn = cmath.rect(1, math.radians(self._compass.bearing - 90))
        return Fix(complex(east, north) * turn, _NMEA_DEVIATION)

    def close(self) -> None:
        self._socket.close()


def _host_and_port(address: str, url: str, form: str, usual_port: int | None) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        if parts.hostname and (port := parts.port or usual_port):
            return parts.hostname.encode("idna").decode(), port
    except ValueError:
        pass
    raise ReeftwinError(f"{address}: give the underwater GPS as {form}")
