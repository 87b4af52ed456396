"""A tank in a child process, with a view of its truth, for tests and benchmarks."""

import multiprocessing
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from reeftwin.core.errors import ReeftwinError
from reeftwin.hil.virtual_tank.faults import parse_fault
from reeftwin.hil.virtual_tank.journal import TRACE_COLUMNS, Counts
from reeftwin.hil.virtual_tank.network import HOST, Network
from reeftwin.hil.virtual_tank.serving import Links, RunningTank
from reeftwin.hil.virtual_tank.settings import TankSettings

if TYPE_CHECKING:
    import pandas as pd

_POLL_SECONDS = 0.002
_STOP_SECONDS = 5.0


class SpawnedTank:
    """Times are the tank's seconds since it started. Any thread may call these methods.

    Attributes:
        vehicle_url, mocap_address: what `record` and `fly` are given.
        vehicle_urls, gps_addresses: for each of a team. All else is of its first vehicle.
        tank: its description.
        true_twin: the plant's parameters.
        hidden: all else that the seed decided, such as `marker_rotation` and `boot_time`.
        layout: the `names`, `kinds` and places of the `objects`, and the starting `pose`.
    """

    def __init__(self, connection: Any, settings: TankSettings | None) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self.restart(settings)

    def restart(self, settings: TankSettings | None = None) -> None:
        """Replace the tank with a fresh one, on the same ports. Its clients are forgotten."""
        self.settings = settings or TankSettings()
        links, self.hidden, self.layout = self._ask("restart", self.settings)
        self.vehicle_port, self.mocap_port = links.vehicle_ports[0], links.mocap_port
        self.vehicle_urls = [f"udpout:{HOST}:{port}" for port in links.vehicle_ports]
        self.vehicle_url = self.vehicle_urls[0]
        self.gps_addresses = [each[0] for each in links.gps]
        self.mocap_address = f"{HOST}:{self.mocap_port}"
        self.tank, self.true_twin = self.layout.tank, self.hidden.twin

    def inject(self, fault: str) -> float:
        """Begin `NAME[:VALUE]` now, or `NAME@SECONDS[:VALUE]` that much later. Returns the time."""
        return self._ask("inject", parse_fault(fault, self.settings.sitl))

    def time(self) -> float:
        return self._ask("time")

    def wait(self, seconds: float) -> float:
        """Let this much of the tank's time pass. Returns the time."""
        end = self.time() + seconds
        while (now := self.time()) < end:
            time.sleep((end - now) / self.settings.speed)
        return now

    def trace(self, since: float = 0.0, vehicle: int = 0) -> "pd.DataFrame":  # noqa: UP037 - for Sphinx
        """A row for each step of the plant, with the columns of `TRACE_COLUMNS`."""
        return _table(self._ask("trace", since, vehicle), TRACE_COLUMNS)

    def events(self) -> pd.DataFrame:
        """The `time` and `text` of each event."""
        return _table(self._ask("events"), {"time": float, "text": str})

    def counts(self) -> Counts:
        return self._ask("counts")

    def _ask(self, *request: Any) -> Any:
        try:
            with self._lock:
                self._connection.send(request)
                answer = self._connection.recv()
        except EOFError, OSError:
            raise ReeftwinError("the virtual tank's process has ended") from None
        if isinstance(answer, ReeftwinError):
            raise answer
        return answer


@contextmanager
def spawn_tank(settings: TankSettings | None = None) -> Iterator[SpawnedTank]:
    """Run a tank on free ports. A script that calls this needs `if __name__ == "__main__":`."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), name="virtual-tank", daemon=True)
    process.start()
    theirs.close()
    try:
        yield SpawnedTank(ours, settings)
    finally:
        ours.close()
        process.terminate()
        process.join(_STOP_SECONDS)


def _table(rows: Any, columns: dict[str, Any]) -> pd.DataFrame:
    import pandas as pd  # The child has no use for it, and starts sooner without.

    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def _serve(connection: Any) -> None:
    """It ends with its parent, and outlives a Ctrl-C so that a client can still disarm."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tank, links = None, Links([], 0, [])
    with closing(Network()) as network, suppress(EOFError, ConnectionError):
        while True:
            while tank and not connection.poll():
                until = time.perf_counter() + _POLL_SECONDS
                while time.perf_counter() < until:
                    tank.turn()
            request, *arguments = connection.recv()
            answer: Any = ReeftwinError("the virtual tank's last restart failed")
            if request == "restart":
                network.close()
                try:
                    tank = RunningTank(arguments[0], network, links.vehicle_ports, links.mocap_port)
                    links = tank.links
                    answer = links, tank.hidden[0], tank.layout
                except ReeftwinError as error:
                    tank, answer = None, error
            elif tank:
                answer = _answer(tank, request, *arguments)
            connection.send(answer)


def _answer(tank: RunningTank, request: str, argument: Any = None, vehicle: int = 0) -> Any:
    match request:
        case "trace":
            return tank.journals[vehicle].trace(argument)
        case "events":
            return list(tank.journals[vehicle].events)
        case "counts":
            return tank.journals[vehicle].counts
        case "inject":
            tank.injector.schedule(argument)
    return tank.agenda.now
