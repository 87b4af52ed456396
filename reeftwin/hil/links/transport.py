"""Opening the byte stream to a vehicle, with pymavlink."""

import errno
import re
import socket
from typing import Any, NoReturn

from pymavlink import mavutil

from reeftwin.core.errors import ReeftwinError

_NETWORK = re.compile(r"(?P<scheme>udpin|udpout|udp|tcp):(?P<host>[^:/]+):(?P<port>\d{1,5})")
_SERIAL = re.compile(r"(?P<device>/\S+?|COM\d+)(,(?P<baud>\d+))?")
_CONNECT_SECONDS = 3.0
_RECEIVE_BYTES = 2**21  # The usual buffer would lose telemetry in a stall of one second.


def open_transport(url: str) -> Any:
    """pymavlink would also replay or even run a file, so only live addresses get through to it."""
    try:
        if serial := _SERIAL.fullmatch(url):
            return mavutil.mavserial(serial["device"], baud=int(serial["baud"] or 115200))
        address = _NETWORK.fullmatch(url)
        if not address or int(address["port"]) > 65535:
            raise _not_an_address(url)
        host, port = socket.gethostbyname(address["host"]), int(address["port"])
        if address["scheme"] == "tcp":
            return _tcp(host, port)
        listening = address["scheme"] != "udpout"
        if listening:  # pymavlink would share the port, and take half of another program's packets.
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.bind((host, port))
        transport = mavutil.mavudp(f"{host}:{port}", input=listening)
        transport.port.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BYTES)
        return transport
    except ValueError, OverflowError:  # A host's name or a baud rate that can't be one.
        raise _not_an_address(url) from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ReeftwinError(
                f"{url}: the port is in use, perhaps by a ground station; add a MAVLink endpoint "
                "on another port in BlueOS, and give that"
            ) from None
        raise ReeftwinError(
            f"{url}: can't connect ({error.strerror or error}); check the address and the tether"
        ) from None


def _not_an_address(url: str) -> ReeftwinError:
    return ReeftwinError(
        f"{url}: not a vehicle's address; give udpin:HOST:PORT to listen, "
        "udpout:HOST:PORT, tcp:HOST:PORT, or a serial port such as /dev/ttyUSB0,57600"
    )


def _tcp(host: str, port: int) -> Any:
    def closed() -> NoReturn:
        raise ConnectionResetError("the vehicle closed the connection")

    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_CONNECT_SECONDS)  # pymavlink takes no time-out of its own.
    try:
        transport = mavutil.mavtcp(f"{host}:{port}", retries=0)
    finally:
        socket.setdefaulttimeout(usual)
    transport.handle_eof = transport.handle_disconnect = closed
    return transport
