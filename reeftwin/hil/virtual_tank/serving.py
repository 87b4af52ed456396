"""A whole tank: its parts put together, and the loop that runs them."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.core.tank import Tank
from reeftwin.hil.virtual_tank.agenda import Agenda, Pace
from reeftwin.hil.virtual_tank.ardusub.firmware import LOOP_RATE, Firmware
from reeftwin.hil.virtual_tank.ardusub.vehicle import Vehicle
from reeftwin.hil.virtual_tank.faults import parse_fault
from reeftwin.hil.virtual_tank.gps import UnderwaterGps
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.hil.virtual_tank.injection import Injector
from reeftwin.hil.virtual_tank.journal import Journal
from reeftwin.hil.virtual_tank.layout import draw_layout
from reeftwin.hil.virtual_tank.mavlink_server import MavlinkServer
from reeftwin.hil.virtual_tank.network import Network
from reeftwin.hil.virtual_tank.plant import Basin
from reeftwin.hil.virtual_tank.qtm.cameras import Cameras
from reeftwin.hil.virtual_tank.qtm.server import QtmServer
from reeftwin.hil.virtual_tank.settings import TankSettings
from reeftwin.hil.virtual_tank.sitl import SITL_RATE, Sitl
from reeftwin.hil.virtual_tank.video import VideoSender

_LONGEST_WAIT = 0.005


class Links(NamedTuple):
    """Where a tank can be reached."""

    vehicle_ports: list[int]
    mocap_port: int
    gps: list[list[str]]
    """Each vehicle's addresses, if it has underwater GPS."""


class RunningTank:
    """It listens on `network` once it is made, and its time passes while `turn` is called.

    A vehicle that has no port among `vehicle_ports` takes a free one.
    """

    def __init__(
        self,
        settings: TankSettings,
        network: Network,
        vehicle_ports: Sequence[int],
        mocap_port: int,
        on_event: Callable[[float, str], None] | None = None,
    ) -> None:
        self.settings, self._network = settings, network
        self.hidden = hidden = [draw_hidden(settings, index) for index in range(settings.vehicles)]
        self.layout = layout = draw_layout(settings)
        rate = SITL_RATE if settings.sitl else LOOP_RATE
        self.agenda = agenda = Agenda()
        self.journals = [
            Journal(agenda, round(settings.trace_seconds * rate), on_event, name * bool(hidden[1:]))
            for name in layout.tank.names_of("vehicle")
        ]
        self._basin = basin = Basin(hidden, layout, settings.wiring, 1 / rate)
        journal, ports = self.journals[0], [*vehicle_ports, *[0] * settings.vehicles]

        firmwares: list[Firmware] = []
        autopilots: Sequence[Firmware | Sitl] = firmwares
        if settings.sitl:
            autopilots = [
                Sitl(network, ports[0], agenda, journal, basin, partial(self._release, 0))
            ]
        else:
            agenda.every(
                1 / rate, lambda: basin.step([f.vehicle.pwm for f in firmwares], agenda.now)
            )
            firmwares += map(self._firmware, range(settings.vehicles), ports, strict=False)
            if layout.tank.gripper:
                agenda.every(1 / rate, partial(self._work_grippers, firmwares))
        if settings.video_port:
            VideoSender(network, agenda, basin, hidden[0].twin, settings.video_port, settings.seed)
        self._autopilot = autopilots[0]
        cameras = Cameras(settings, hidden, layout, basin)
        qtm = QtmServer(network, mocap_port, agenda, journal, cameras)
        receivers = [self._gps(index) for index in range(settings.vehicles * settings.has_gps)]
        addresses = [each.addresses for each in receivers]
        self.links = Links([each.port for each in autopilots], qtm.port, addresses)

        firmware, gps = next(iter(firmwares), None), next(iter(receivers), None)
        self.injector = Injector(agenda, journal, basin.plants[0], cameras, qtm, firmware, gps)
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

    def _firmware(self, index: int, port: int) -> Firmware:
        agenda, journal, hidden = self.agenda, self.journals[index], self.hidden[index]
        link = MavlinkServer(self._network, port, agenda, journal, hidden.link_delay)
        release = partial(self._release, index)
        vehicle = Vehicle(self.settings, hidden.boot_time, agenda, journal, link.send, release)
        return Firmware(vehicle, self._basin.plants[index], hidden, link)

    def _work_grippers(self, firmwares: list[Firmware]) -> None:
        wiring = self.layout.tank.gripper
        assert wiring
        grips = [wiring.grip_at(each.vehicle.outputs[wiring.output - 1]) for each in firmwares]
        for event in self._basin.work_grippers(grips):
            self.journals[0].note(event)

    def _gps(self, index: int) -> UnderwaterGps:
        http, nmea = (p and p + index for p in (self.settings.gps_port, self.settings.nmea_port))
        plant, seed = self._basin.plants[index], self.hidden[index].twin.name
        return UnderwaterGps(self._network, self.agenda, plant, http, nmea, seed)

    def _release(self, index: int) -> None:
        plant = self._basin.plants[index]
        if plant.held and index == 0:
            self._schedule_faults(after_arming=True)
        plant.held = False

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
    on_ready: Callable[[Links], None] | None = None,
    on_event: Callable[[float, str], None] | None = None,
) -> None:
    """Serve a simulated tank on 127.0.0.1, until it is interrupted or its time reaches `seconds`.

    Once the ports listen, the tank's `TANK.toml` is written to `describe`, and `on_ready` gets its
    `Links`. Port 0 takes a free one, and each further vehicle has the next. `on_event` gets the
    time and the text of each event.
    """
    settings = settings or TankSettings()
    ports = [vehicle_port and vehicle_port + index for index in range(settings.vehicles)]
    with closing(Network()) as network:
        tank = RunningTank(settings, network, ports, mocap_port, on_event)
        if describe is not None:
            _describe(tank.layout.tank, describe, force)
        if on_ready:
            on_ready(tank.links)
        while seconds is None or tank.agenda.now < seconds:
            tank.turn()


def _describe(tank: Tank, path: PathLike, force: bool) -> None:
    """The same description may be written again, as nothing is lost."""
    with suppress(ReeftwinError):
        if Tank.from_toml(path) == tank:
            return
    tank.save(path, force, comment="The virtual tank. Everything measured in it is simulated.")
