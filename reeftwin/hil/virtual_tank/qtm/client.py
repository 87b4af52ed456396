"""One client's connection: its buffers, and what it has asked for."""

import socket
from collections.abc import Iterator

from reeftwin.hil.virtual_tank.qtm.packets import HEADER

_LONGEST_COMMAND = _MOST_UNSENT = 2**20


class Client:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection = connection
        self.version = "1.1"
        self.components: list[str] = []
        """Empty while it isn't streaming."""
        self.divisor = 1
        self.gone = False
        self._received, self._unsent = bytearray(), bytearray()

    def commands(self) -> Iterator[str]:
        try:
            data = self.connection.recv(65536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.gone |= not data
        self._received += data
        while not self.gone and len(self._received) >= HEADER.size:
            size, _ = HEADER.unpack_from(self._received)
            self.gone = not HEADER.size <= size <= _LONGEST_COMMAND
            if self.gone or len(self._received) < size:
                return
            command = self._received[HEADER.size : size]
            del self._received[:size]
            yield command.rstrip(b"\0").decode(errors="replace")

    def send(self, packet: bytes) -> bool:
        """A client that has stopped reading loses whole packets, and holds up nobody else."""
        fits = len(self._unsent) < _MOST_UNSENT
        if fits:
            self._unsent += packet
        try:
            del self._unsent[: self.connection.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.gone = True
        return fits and not self.gone
