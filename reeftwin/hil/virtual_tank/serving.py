"""A whole tank: its parts put together, and the loop that runs them."""

from collections.abc import Callable
from contextlib import closing, suppress

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.core.tank import Tank
from reeftwin.hil.virtual_tank.agenda import Agenda, Pace
from reeftwin.hil.virtual_tank.ardusub.firmware import LOOP_RATE, Firmware
from reeftwin.hil.virtual_tank.ardusub.vehicle import Vehicle
from reeftwin.hil.virtual_tank.faults import parse_fault
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.hil.virtual_tank.injection import Injector
from reeftwin.hil.virtual_tank.journal import Journal
from reeftwin.hil.virtual_tank.layout import draw_layout
from reeftwin.hil.virtual_tank.mavlink_server import MavlinkServer
from reeftwin.hil.virtual_tank.network import Network
from reeftwin.hil.virtual_tank.plant import Plant
from reeftwin.hil.virtual_tank.qtm.cameras import Cameras
from reeftwin.hil.virtual_tank.qtm.server import QtmServer
from reeftwin.hil.virtual_tank.settings import TankSettings
from reeftwin.hil.virtual_tank.sitl import SITL_RATE, Sitl

_LONGEST_WAIT = 0.005


class RunningTank:
    """It listens on `network` once it is made, and its time passes while `turn` is called."""

    def __init__(
        self,
        settings: TankSettings,
        network: Network,
        vehicle_port: int,
        mocap_port: int,
        on_event: Callable[[float, str], None] | None = None,
    ) -> None:
        self.settings = settings
        self.hidden = hidden = draw_hidden(settings)
        self.layout = layout = draw_layout(settings)
        rate = SITL_RATE if settings.sitl else LOOP_RATE
        self.agenda = agenda = Agenda()
        self.journal = journal = Journal(agenda, round(settings.trace_seconds * rate), on_event)
        self._plant = plant = Plant(hidden, layout, settings.wiring, 1 / rate)
        self._network = network

        firmware = None
        self._autopilot: Firmware | Sitl
        if settings.sitl:
            self._autopilot = Sitl(network, vehicle_port, agenda, journal, plant, self._release)
        else:
            link = MavlinkServer(network, vehicle_port, agenda, journal, hidden.link_delay)
            vehicle = Vehicle(settings, hidden.boot_time, agenda, journal, link.send, self._release)
            self._autopilot = firmware = Firmware(vehicle, plant, hidden, link)
        cameras = Cameras(settings, hidden, layout, plant)
        qtm = QtmServer(network, mocap_port, agenda, journal, cameras)
        self.ports = self._autopilot.port, qtm.port

        self.injector = Injector(agenda, journal, plant, cameras, qtm, firmware)
        self._faults = [parse_fault(text) for text in settings.faults]
        self._schedule_faults(after_arming=False)
        self._pace = Pace(settings.speed)

    def turn(self) -> None:
        """Wait for the next thing that is due or arrives, and deal with it."""
        agenda, pace = self.agenda, self._pace
        due, horizon = agenda.next_time, self._autopilot.horizon
        wait = pace.real_seconds_until(due) if due <= horizon else _LONGEST_WAIT
        ready = self._network.wait(min(wait, _LONGEST_WAIT))
        now = pace.now(min(due, horizon))
        # What has arrived is read before the tank catches up, so its own delay isn't a client's.
        agenda.run_until(min(now, due, horizon))
        self._network.read(ready)

    def _release(self) -> None:
        if self._plant.held:
            self._plant.held = False
            self._schedule_faults(after_arming=True)

    def _schedule_faults(self, after_arming: bool) -> None:
        for fault in self._faults:
            if fault.after_arming == after_arming:
                self.injector.schedule(fault)


def virtual_tank(
    settings: TankSettings | None,
    vehicle_port: int,
    mocap_port: int,
    describe: PathLike | None = None,
    *,
    force: bool = False,
    seconds: float | None = None,
    on_ready: Callable[[int, int], None] | None = None,
    on_event: Callable[[float, str], None] | None = None,
) -> None:
    """Serve a simulated tank on 127.0.0.1, until it is interrupted or its time reaches `seconds`.

    Once both ports listen, the tank's `TANK.toml` is written to `describe`, and `on_ready` gets
    the ports: 0 takes a free one. `on_event` gets the time and the text of each event.
    """
    with closing(Network()) as network:
        tank = RunningTank(settings or TankSettings(), network, vehicle_port, mocap_port, on_event)
        if describe is not None:
            _describe(tank.layout.tank, describe, force)
        if on_ready:
            on_ready(*tank.ports)
        while seconds is None or tank.agenda.now < seconds:
            tank.turn()


def _describe(tank: Tank, path: PathLike, force: bool) -> None:
    """The same description may be written again, as nothing is lost."""
    with suppress(ReeftwinError):
        if Tank.from_toml(path) == tank:
            return
    tank.save(path, force, comment="The virtual tank. Everything measured in it is simulated.")
