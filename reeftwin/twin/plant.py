"""The plant: what a task acts on, whether it is a simulation or a tank."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.mixer import mix
from reeftwin.twin.autopilot import LINK_DELAY, PERIOD, SETPOINT, Autopilot, Limits
from reeftwin.twin.currents import Currents
from reeftwin.twin.estimator import Estimator
from reeftwin.twin.gripper import Grasp
from reeftwin.twin.hydrodynamics import HULL
from reeftwin.twin.parameters import NAMES, as_records, randomise
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import Noise, Sensors
from reeftwin.twin.simulation import LONGEST_DELAY, Simulation
from reeftwin.twin.twin import Twin

type Snapshot = tuple[list[Floats], list[np.ndarray]]

_REBOUND_SECONDS = 1.0  # Contacts closer together than this are one collision.
_HULLS_MEET = math.hypot(*HULL) + 0.05


@dataclass(frozen=True)
class Layout:
    """How some worlds start."""

    pose: Floats
    """(world, agent, 7)"""
    objects: Floats
    """(world, object, 3), with NaN for an object that is absent."""


@dataclass(frozen=True)
class WorldState:
    """All that a task may read. Poses and motions are laid out as in `Simulation`.

    Rules and metrics use `pose`. Observations use the estimates, which are all that a flight has.
    """

    pose: Floats
    estimated_pose: Floats
    estimated_motion: Floats
    objects: Floats
    """(world, object, 3), with NaN for an object that is absent."""
    collisions: Ints
    """(world, agent) contacts that began during the last `drive`."""
    grasp: Grasp | None = None
    """If the vehicles have grippers."""
    fish: Floats | None = None
    """(world, fish, 7) if any swim among them."""

    @property
    def team_collisions(self) -> Ints:
        """(world) the sum of `collisions`, in which two vehicles that met count as one."""
        counts = self.collisions.sum(axis=1)
        for world in np.flatnonzero(np.count_nonzero(self.collisions, axis=1) > 1):
            places = self.pose[world, self.collisions[world] > 0, :3]
            within_reach = np.linalg.norm(places[:, None] - places, axis=-1) < _HULLS_MEET
            counts[world] -= np.tril(within_reach, -1).any(axis=1).sum()
        return counts

    @property
    def velocities(self) -> Floats:
        """(world, agent, 3): the estimated surge, sway and yaw rate, in each vehicle's own axes."""
        attitudes = Rotation.from_quat(self.estimated_pose[..., 3:].copy(), scalar_first=True)
        own = attitudes.apply(self.estimated_motion[..., :3].copy(), inverse=True)
        return np.dstack([own[..., :2], self.estimated_motion[..., 5]])


class Plant(Protocol):
    state: WorldState

    def reset(self, worlds: Ints, layout: Layout) -> None: ...

    def drive(self, setpoints: Records, seconds: float) -> None:
        """Follow the autopilot's `setpoints`, shaped (world, agent), and update `state`."""

    def remove_objects(self, removed: Flags) -> None:
        """Take objects, flagged as (world, object), out of the scene until the next reset."""


class TwinPlant:
    """Simulated vehicles under the autopilot: sensors, estimator, autopilot, mixer and MuJoCo.

    The vehicle is `true_twin`, while the autopilot knows only `twin`. Given a `spread`, each reset
    draws a member of its ensemble instead, and varies that by `spread` times its priors' widths.
    """

    def __init__(
        self,
        twin: Twin,
        scene: Scene,
        worlds: int,
        rng: np.random.Generator,
        *,
        limits: Limits | None = None,
        noise: Noise | None = None,
        spread: float | None = None,
        true_twin: Twin | None = None,
    ) -> None:
        shape = (worlds, scene.agents)
        self._true_twin = true_twin or twin
        self._members = self._true_twin.vector[None] if spread is None else self._true_twin.members
        self._spread = spread or 0.0
        self._rng = rng
        self.simulation = Simulation(self._true_twin, worlds, scene, PERIOD)
        self.sensors = Sensors(self.simulation, noise or Noise(), rng)
        self._estimator = Estimator(twin, shape)
        current = scene.tank.current if scene.tank else None
        water = self.simulation.current, self.simulation.eddies
        self._currents = Currents(current, *water) if current else None
        self._autopilot = Autopilot(twin, shape, limits, in_current=current is not None)
        self._setpoints = np.zeros(shape, SETPOINT)
        self._clear_seconds = np.full(shape, np.inf)
        self._grippers = scene.grippers(worlds)
        self.state = WorldState(
            self.simulation.pose,
            self._estimator.pose,
            self._estimator.motion,
            np.full((worlds, len(scene.objects), 3), np.nan),
            np.zeros(shape, dtype=np.int64),
            self._grippers.grasp if self._grippers else None,
        )

    def reset(self, worlds: Ints, layout: Layout) -> None:
        simulation = self.simulation
        count = layout.pose[..., 0].size
        centres = self._members[self._rng.integers(len(self._members), size=count)]
        vehicles = randomise(centres, self._spread, count, self._rng)
        vehicles = vehicles.reshape(*layout.pose.shape[:2], len(NAMES))
        delays = as_records(vehicles)["thrust_delay"]
        delays[:] = np.minimum(delays + LINK_DELAY, LONGEST_DELAY)
        simulation.parameters[worlds] = vehicles
        simulation.voltage[worlds] = as_records(vehicles)["voltage"]
        simulation.reset(worlds, layout.pose)
        self.state.objects[worlds] = layout.objects
        simulation.place_objects(self.state.objects, worlds)
        self.state.collisions[worlds] = 0
        self._clear_seconds[worlds] = np.inf
        self._setpoints[worlds] = 0
        self._setpoints["height"][worlds] = layout.pose[..., 2]
        self._autopilot.reset(worlds)
        self._estimator.reset(worlds, layout.pose)
        if self._currents:
            self._currents.reset(worlds, self._rng)
        if self._grippers:
            self._grippers.reset(worlds)

    def drive(self, setpoints: Records, seconds: float) -> None:
        simulation, collisions = self.simulation, self.state.collisions
        collisions[:] = 0
        wanted = setpoints.copy()
        for _ in range(round(seconds / PERIOD)):
            sticks = self._autopilot.sticks(self._setpoints, self._estimator, simulation.voltage)
            if self._grippers:
                moving = simulation.pose, simulation.motion, self.state.objects
                self._grippers.advance(self._setpoints["grip"], *moving, PERIOD, simulation.current)
                simulation.outside[:] = self._grippers.wrench
            self._setpoints = wanted  # As in a flight, an action takes hold one period late.
            if self._currents:
                self._currents.advance(simulation.pose, PERIOD)
            simulation.step(mix(sticks, self._true_twin.frame))
            self._estimator.update(PERIOD, self.sensors.motion_capture(), self.sensors.gyro())
            touching = simulation.touching
            collisions += touching & (self._clear_seconds > _REBOUND_SECONDS)
            self._clear_seconds = np.where(touching, 0.0, self._clear_seconds + PERIOD)
        if self._grippers:
            simulation.place_objects(self.state.objects)

    def snapshot(self, world: int) -> Snapshot:
        """One world's vehicles in mid-flight, for `restore`."""
        return self.simulation.snapshot(world), [each[world].copy() for each in self._control_state]

    def restore(self, snapshot: Snapshot) -> None:
        """Put the vehicles of every world in that state."""
        self.simulation.restore(snapshot[0])
        for each, saved in zip(self._control_state, snapshot[1], strict=True):
            each[:] = saved

    @property
    def _control_state(self) -> list[np.ndarray]:
        estimate = self._estimator.pose, self._estimator.motion, self._estimator.blind_seconds
        return [*estimate, self._autopilot.memory, self._setpoints]

    def remove_objects(self, removed: Flags) -> None:
        self.state.objects[removed] = np.nan
        self.simulation.place_objects(self.state.objects, np.flatnonzero(removed.any(axis=1)))
        if self._grippers:
            self._grippers.remove(removed)
