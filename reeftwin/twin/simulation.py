"""The MuJoCo twin: many worlds, driven by PWM."""

import math

import numpy as np
from mujoco.batch import Batch

from reeftwin.core.ardusub import MOTORS, PWM_NEUTRAL
from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import add, scale, store, vector
from reeftwin.core.workers import core_count
from reeftwin.twin.dynamics import TIME_STEP, powered_acceleration
from reeftwin.twin.hydrodynamics import Water, Wrench
from reeftwin.twin.parameters import NAMES, UPPER, as_records
from reeftwin.twin.scene import Scene
from reeftwin.twin.state import POSE_SIZE, read_state
from reeftwin.twin.thrusters import MOUNTS, spin_up
from reeftwin.twin.twin import Twin

LONGEST_DELAY = float(UPPER[NAMES.index("thrust_delay")])

_ABSURD_FORCE = 1e8
_OUT_OF_THE_WAY = (0.0, 0.0, -1000.0)
_WORLDS_PER_THREAD = 16  # With fewer, waking a thread costs more than it saves.


class Simulation:
    """Each step writes the force that gives Fossen's acceleration. MuJoCo adds contacts, and
    integrates. All arrays are live: write to them to change the worlds.

    Attributes:
        pose: (world, agent, 7) position of the centre of gravity, and attitude.
        motion: (world, agent, 6) velocity in the world's axes, and rate in the body's.
        objects: (world, object, 3) the base of each object.
        parameters: (world, agent, n) each vehicle's flat parameter vector.
        voltage: (world, agent) of each battery.
        current: (world, 3) velocity of the water.
        eddies: (world, agent, 3) what adds to that where each vehicle is.
        outside: (world, agent, 6) force and moment, such as a tether's, in the body's axes.
        thrusts: (world, agent, 8) bollard thrust of each motor.
    """

    def __init__(
        self, twin: Twin, worlds: int = 1, scene: Scene | None = None, time_step: float = TIME_STEP
    ) -> None:
        self.scene = scene or Scene()
        self.time_step = time_step
        self.model = self.scene.compile(twin)
        self.model.opt.timestep = time_step
        threads = min(core_count(), math.ceil(worlds / _WORLDS_PER_THREAD))
        self._batch = Batch(self.model, worlds, threads)
        shape = (worlds, self.scene.agents)

        self.pose: Floats = self._batch.bind("qpos").reshape(*shape, POSE_SIZE)
        self.motion: Floats = self._batch.bind("qvel").reshape(*shape, 6)
        self.objects: Floats = self._batch.bind("mocap_pos")
        self.parameters: Floats = np.tile(twin.vector, (*shape, 1))
        self.voltage: Floats = np.full(shape, twin.parameters["voltage"])
        self.current: Floats = np.zeros((worlds, 3))
        self.eddies: Floats = np.zeros((*shape, 3))
        self.outside: Floats = np.zeros((*shape, 6))
        self.thrusts: Floats = np.zeros((*shape, MOTORS))

        self._vehicles = as_records(self.parameters)
        self._mounts = MOUNTS[twin.frame]
        self._surface = self.scene.tank.surface if self.scene.tank else math.inf
        self._rigid_body = (float(self.model.dof_M0[0]), float(self.model.dof_M0[3]))
        self._applied = self._batch.bind("qfrc_applied").reshape(*shape, 6)
        self._contacts = self._batch.bind("sensordata")
        remembered_steps = math.ceil(LONGEST_DELAY / time_step) + 2
        self._history = np.full((remembered_steps, *shape, MOTORS), PWM_NEUTRAL)
        self._now = 0

    @property
    def touching(self) -> Flags:
        """(world, agent) whether each vehicle was in contact during the last step."""
        return self._contacts > 0

    @property
    def pwm(self) -> Floats:
        """(world, agent, 8) the latest commands."""
        return self._history[self._now]

    def snapshot(self, world: int) -> list[Floats]:
        """One world's moving state, for `restore`."""
        history = np.roll(self._history[:, world], -self._now, axis=0)
        return [history, *(each[world].copy() for each in (self.pose, self.motion, self.thrusts))]

    def restore(self, snapshot: list[Floats]) -> None:
        """Put every world in that state."""
        history, self.pose[:], self.motion[:], self.thrusts[:] = snapshot
        self._history[:], self._now = history[:, None], 0

    def reset(self, worlds: Ints, pose: Floats) -> None:
        """Put the vehicles of some worlds at rest at `pose`, with their motors stopped."""
        self.pose[worlds] = pose
        self.motion[worlds] = 0.0
        self.thrusts[worlds] = 0.0
        self._history[:, worlds] = PWM_NEUTRAL
        self._batch.bind("qacc_warmstart")[worlds] = 0.0

    def place_objects(self, objects: Floats, worlds: Ints | slice = slice(None)) -> None:
        """Where `objects` has them, with NaN for any that is absent."""
        if self.scene.solid_objects:
            places = objects[worlds]
            self.objects[worlds] = np.where(np.isnan(places), _OUT_OF_THE_WAY, places)

    def warm(self, pwm: Floats) -> None:
        """Let the motors follow `pwm`, in µs, for one step, with the vehicles held still."""
        self._now = (self._now + 1) % len(self._history)
        self._history[self._now] = pwm
        _spin_up_all(
            self._vehicles, self._history, self._now, self.voltage, self.thrusts, self.time_step
        )

    def step(self, pwm: Floats) -> None:
        """Advance every world by one time step under `pwm`, shaped (world, agent, 8)."""
        self.warm(pwm)
        _apply_forces(
            self._vehicles,
            self._mounts,
            self.thrusts,
            self.pose,
            self.motion,
            self.current,
            self.eddies,
            self._surface,
            self.outside,
            self._rigid_body,
            self.time_step,
            self._applied,
        )
        # MuJoCo would quietly restart such a world, and the result would look real.
        if not np.abs(self._applied).max() < _ABSURD_FORCE:
            raise ReeftwinError("the simulation diverged: check the twin's inertia and damping")
        self._batch.step()


@kernel
def _spin_up_all(
    vehicles: Records, history: Floats, now: int, voltage: Floats, thrusts: Floats, seconds: float
) -> None:
    for world, agent in np.ndindex(vehicles.shape):
        at = world, agent
        spin_up(
            vehicles[at], history[:, world, agent], now, float(voltage[at]), thrusts[at], seconds
        )


@kernel
def _apply_forces(
    vehicles: Records,
    mounts: Records,
    thrusts: Floats,
    pose: Floats,
    motion: Floats,
    current: Floats,
    eddies: Floats,
    surface: float,
    outside: Floats,
    rigid_body: tuple[float, float],
    seconds: float,
    applied: Floats,
) -> None:
    # MuJoCo's body has the same inertia about every axis, so it adds no gyroscopic term of its own.
    mass, inertia = rigid_body
    for world, agent in np.ndindex(vehicles.shape):
        at = world, agent
        linear, angular = powered_acceleration(
            vehicles[at],
            mounts,
            thrusts[at],
            read_state(pose[at], motion[at]),
            Water(add(vector(current[world]), vector(eddies[at])), surface),
            Wrench(vector(outside[at]), vector(outside[at], 3)),
            seconds,
        )
        store(applied[at], 0, scale(linear, mass))
        store(applied[at], 3, scale(angular, inertia))
