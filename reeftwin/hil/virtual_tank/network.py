"""Sockets on 127.0.0.1, and one place that waits on them all."""

import errno
import select
import socket
import time
from collections.abc import Iterator
from contextlib import suppress

from reeftwin.core.errors import ReeftwinError
from reeftwin.hil.virtual_tank.agenda import Action

HOST = "127.0.0.1"
type Address = tuple[str, int]

_DATAGRAMS_AT_ONCE = 64


class Network:
    def __init__(self) -> None:
        self._readers: dict[socket.socket, Action] = {}

    def listen(
        self, kind: socket.SocketKind, port: int, option: str, read: Action
    ) -> socket.socket:
        """Port 0 takes a free one. `option` names the port in an error."""
        server = socket.socket(socket.AF_INET, kind)
        try:
            # On Windows this would let two servers share the port, and is not needed.
            if kind == socket.SOCK_STREAM and not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):
                server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            server.bind((HOST, port))
            if kind == socket.SOCK_STREAM:
                server.listen()
        except (OSError, OverflowError) as error:
            server.close()
            protocol = "TCP" if kind == socket.SOCK_STREAM else "UDP"
            in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            cause = "is in use; stop the program that has it, or" if in_use else f"fails ({error});"
            raise ReeftwinError(f"{protocol} port {port} {cause} choose another {option}") from None
        self.watch(server, read)
        return server

    def watch(self, connection: socket.socket, read: Action) -> None:
        connection.setblocking(False)
        self._readers[connection] = read

    def drop(self, connection: socket.socket) -> None:
        self._readers.pop(connection, None)
        connection.close()

    def wait(self, seconds: float) -> list[socket.socket]:
        if not self._readers:
            time.sleep(seconds)
            return []
        # Unlike epoll, it wakes to the microsecond.
        return select.select(list(self._readers), [], [], seconds)[0]

    def read(self, ready: list[socket.socket]) -> None:
        for connection in ready:
            if connection in self._readers:
                self._readers[connection]()

    def close(self) -> None:
        for connection in list(self._readers):
            self.drop(connection)


def datagrams(server: socket.socket) -> Iterator[tuple[bytes, Address]]:
    """Those that are waiting, up to a number that keeps a flood from stopping the tank."""
    # Windows reports here that an earlier peer has gone.
    with suppress(BlockingIOError, ConnectionError):
        for _ in range(_DATAGRAMS_AT_ONCE):
            yield server.recvfrom(65535)


def send_datagram(server: socket.socket, data: bytes, peer: Address) -> None:
    with suppress(BlockingIOError, ConnectionError):
        server.sendto(data, peer)
