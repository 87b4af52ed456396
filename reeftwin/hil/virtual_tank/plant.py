"""The true vehicles: the twin's simulation, with effects that no twin is given."""

import math
import random
from collections.abc import Sequence

import mujoco
import numpy as np

from reeftwin.core.ardusub import MOTORS, PWM_NEUTRAL
from reeftwin.core.arrays import Floats
from reeftwin.core.tank import load_tank
from reeftwin.hil.virtual_tank.hidden import Hidden
from reeftwin.hil.virtual_tank.layout import Layout
from reeftwin.twin.gripper import NOTHING
from reeftwin.twin.hydrodynamics import GRAVITY, HULL
from reeftwin.twin.scene import Scene
from reeftwin.twin.simulation import Simulation
from reeftwin.twin.thrusters import FULL_THRUST

_HALF_HULL = np.array(HULL) / 2

_RUN_DOWN = 0.25  # Seconds in the dead band, after which a motor has stopped.
_TETHER_BEHIND = 0.2  # Metres from the centre of gravity.
_TETHER_TWIST = 0.003  # N·m for each radian of net turn.
_WASH_SHARE, _WASH_REACH, _WASH_SECONDS = 0.05, 0.25, 0.5


class Battery:
    """A four-cell pack of 18 Ah, which falls as it is used and sags under load."""

    _CAPACITY, _FALL, _EMPTY = 18 * 3600.0, 3.2, 6.0
    _IDLE_CURRENT, _FULL_CURRENT = 0.8, 24.0

    def __init__(self, voltage: float, resistance: float) -> None:
        self.resting_voltage = voltage
        self.current = self._IDLE_CURRENT
        self.used = 0.0
        """In coulombs."""
        self._resistance = resistance

    @property
    def voltage(self) -> float:
        return max(self.resting_voltage - self._resistance * self.current, self._EMPTY)

    def drain(self, thrusts: list[float], seconds: float) -> None:
        load = sum((abs(thrust) / FULL_THRUST) ** 1.5 for thrust in thrusts)
        self.current = self._IDLE_CURRENT + self._FULL_CURRENT * load
        self.used += self.current * seconds
        self.resting_voltage -= self._FALL * self.current * seconds / self._CAPACITY


class Basin:
    """One simulation for all of the vehicles, so that they can meet."""

    def __init__(
        self, hidden: Sequence[Hidden], layout: Layout, wiring: list[float], step: float
    ) -> None:
        scene = Scene(layout.tank, len(hidden), layout.kinds, gripper=bool(layout.tank.gripper))
        self.scene, self.objects = scene, layout.objects[None].copy()
        self.grippers, self._stowing = scene.grippers(1), layout.stowing
        self._simulation = simulation = Simulation(hidden[0].twin, 1, scene, step)
        simulation.objects[0] = layout.objects
        simulation.parameters[0] = [each.twin.vector for each in hidden]
        # The kernels load now, and not in the middle of a flight.
        simulation.pose[0] = layout.poses
        simulation.step(np.full(MOTORS, PWM_NEUTRAL))
        simulation.reset(np.array([0]), layout.poses)
        self.plants = [Plant(simulation, index, each, wiring) for index, each in enumerate(hidden)]
        if self.grippers:
            self.work_grippers([0.0] * len(hidden))

    @property
    def poses(self) -> Floats:
        return self._simulation.pose

    def work_grippers(self, grips: Sequence[float]) -> list[str]:
        """For one step. Returns what came of it."""
        assert self.grippers
        simulation, grasp, kinds = self._simulation, self.grippers.grasp, self.scene.objects
        held, sinking = set(grasp.held[0].tolist()), grasp.sinking[0].copy()
        moving = simulation.pose, simulation.motion, self.objects
        self.grippers.advance(np.array([grips], dtype=float), *moving, simulation.time_step)
        for plant, wrench in zip(self.plants, self.grippers.wrench[0], strict=True):
            plant.load = wrench
        if not grasp.moved.any():
            return []
        caught = sorted(set(grasp.held[0].tolist()) - held - {NOTHING})
        events = [f"grasped: {kinds[index]}" for index in caught]
        for index in np.flatnonzero(sinking & ~grasp.sinking[0]).tolist():
            events.append(
                "landed: {} at {:.3f} {:.3f}".format(kinds[index], *self.objects[0, index])
            )
        if caught and self._stowing:
            self.objects[0, caught] = np.nan
            self.grippers.remove(np.isnan(self.objects[..., 0]))
        simulation.place_objects(self.objects)
        return events

    def step(self, pwm: Sequence[list[int]], until: float) -> None:
        """Take the step that ends at the time `until`, with `pwm` on each autopilot's outputs."""
        drives = [plant.prepare(each, until) for plant, each in zip(self.plants, pwm, strict=True)]
        if not all(plant.held for plant in self.plants):
            self._simulation.step(np.array(drives))
            for plant in self.plants:
                plant.settle()


class Plant:
    """Attributes:
    pose, motion: as a `Simulation` has them, for the one vehicle.
    rotation: the attitude as a matrix.
    wiring: 1 or -1 for the way that each motor turns, or 0 for a dead one.
    push, torque: from outside, along the world's axes and about the body's.
    load: the force and moment of what its gripper holds, in its own axes.
    """

    def __init__(
        self, simulation: Simulation, index: int, hidden: Hidden, wiring: list[float]
    ) -> None:
        self.tank, self.time_step = load_tank(simulation.scene.tank), simulation.time_step
        self._simulation, self._at = simulation, (0, index)
        self.pose: Floats = simulation.pose[self._at]
        self.motion: Floats = simulation.motion[self._at]
        self._start, self._last_velocity = self.pose.copy(), np.zeros(3)
        self.rotation = np.eye(3)
        self.wiring = list(wiring)
        self.push, self.torque, self.load = np.zeros(3), np.zeros(3), np.zeros(6)
        self.battery = Battery(hidden.twin.record["voltage"], hidden.battery_resistance)
        self.held = True
        self.time = 0.0

        self._hidden = hidden
        self._dead_band = float(hidden.twin.record["dead_band"])
        self._random = random.Random(hidden.twin.name)
        self._acceleration = np.zeros(3)
        self._idle, self._starting = [math.inf] * MOTORS, [0.0] * MOTORS
        self._eddies = [0.0, 0.0, 0.0]
        self._net_turn = 0.0
        mujoco.mju_quat2Mat(self.rotation.ravel(), self.pose[3:])

    @property
    def touching(self) -> bool:
        return not self.held and bool(self._simulation.touching[self._at])

    @property
    def at_surface(self) -> bool:
        return bool(self.pose[2] + np.abs(self.rotation[2]) @ _HALF_HULL > self.tank.surface)

    @property
    def depth(self) -> float:
        return self.tank.surface - float(self.pose[2])

    @property
    def specific_force(self) -> Floats:
        """What an accelerometer reads, in the body's axes."""
        return np.add(self._acceleration, (0, 0, GRAVITY)) @ self.rotation

    def prepare(self, pwm: list[int], until: float) -> list[float]:
        """Before the basin's step. Returns what drives each motor."""
        self.time = until
        thrusts = self._simulation.thrusts[self._at].tolist()
        self.battery.drain(thrusts, self.time_step)
        if self.held:
            return [PWM_NEUTRAL] * MOTORS
        self._simulation.voltage[self._at] = self.battery.voltage
        self._apply_outside(sum(map(abs, thrusts)))
        self._last_velocity[:] = self.motion[:3]
        return [self._drive(motor, pwm[motor]) for motor in range(MOTORS)]

    def settle(self) -> None:
        """After it."""
        if self.held:
            self.pose[:], self.motion[:] = self._start, 0.0
            return
        self._acceleration = (self.motion[:3] - self._last_velocity) / self.time_step
        self._net_turn += float(self.rotation[2] @ self.motion[3:]) * self.time_step
        mujoco.mju_quat2Mat(self.rotation.ravel(), self.pose[3:])

    def _drive(self, motor: int, pwm: int) -> float:
        """A sensorless motor that has stopped needs a moment to start again."""
        drive = (pwm - PWM_NEUTRAL) * self.wiring[motor]
        if abs(drive) <= self._dead_band:
            self._idle[motor] += self.time_step
            return PWM_NEUTRAL + drive
        if self._idle[motor] > _RUN_DOWN:
            self._starting[motor] = self._hidden.restart_delay
        self._idle[motor] = 0.0
        self._starting[motor] -= self.time_step
        return PWM_NEUTRAL if self._starting[motor] > 0 else PWM_NEUTRAL + drive

    def _apply_outside(self, total_thrust: float) -> None:
        position = self.pose[:3].tolist()
        tether = self._tether(position) @ self.rotation
        outside = self._simulation.outside[self._at]
        outside[:3] = tether + (self.push + self._wash(position, total_thrust)) @ self.rotation
        yaw_moment = -_TETHER_BEHIND * tether[1] - _TETHER_TWIST * self._net_turn
        outside[3:] = np.add(self.torque, (0.0, _TETHER_BEHIND * tether[2], yaw_moment))
        outside += self.load

    def _tether(self, position: list[float]) -> Floats:
        """It pulls the stern towards the top of one end wall, harder as more is paid out."""
        tank = self.tank
        towards = np.subtract((tank.x[0], sum(tank.y) / 2, tank.surface), position)
        return towards * (self._hidden.tether_pull / (tank.x[1] - tank.x[0]))

    def _wash(self, position: list[float], total_thrust: float) -> list[float]:
        """The thrusters' jets come back off the walls and the floor, and push unsteadily."""
        share = self.time_step / _WASH_SECONDS
        tank, force = self.tank, []
        for axis, (low, high) in enumerate((tank.x, tank.y, (tank.floor, math.inf))):
            kick = math.sqrt(2 * share) * self._random.gauss()
            self._eddies[axis] += kick - share * self._eddies[axis]
            from_low, from_high = (
                math.exp(-max(gap - HULL[axis] / 2, 0.0) / _WASH_REACH)
                for gap in (position[axis] - low, high - position[axis])
            )
            unsteady = self._eddies[axis] * (from_low + from_high)
            force.append(_WASH_SHARE * total_thrust * (from_low - from_high + unsteady))
        return force
