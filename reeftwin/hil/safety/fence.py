"""The fence: however the vehicle moves, it must be able to drift to rest with its motors off."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from reeftwin.core.arrays import Floats, Record
from reeftwin.core.mixer import mix
from reeftwin.core.spatial import quaternion, rotate
from reeftwin.core.tank import Tank
from reeftwin.hil.safety.limits import SafetyLimits
from reeftwin.twin import Twin
from reeftwin.twin.coasting import Coasting, cautious, coasting_of
from reeftwin.twin.hydrodynamics import HULL, HULL_RADIUS
from reeftwin.twin.terrain import Terrain
from reeftwin.twin.thrusters import MOUNTS, steady_force

MARGIN = 0.12
"""The governor aims to keep this much in hand, so that the fence itself is never reached."""
GOVERNOR_PERIOD = 0.1

_GROUND_FORESIGHT = 1.0  # Seconds: about how far the vehicle drifts over a rising seabed.
_STOPPING_DELAY = 0.1  # From a fault to neutral sticks at the vehicle.
_GOVERNOR_DELAY = 0.35  # From a lower setpoint to a lower speed.
_BRAKING_GAIN, _RETREAT_RATE = 2.0, 2.5
_FASTEST_RETREAT = 0.3
_PASSES, _SLACK_SPEED = 4, 0.01
_AT_REST = np.zeros(3)
_VEHICLE = "another vehicle"
_SIDESTEP = 0.5j  # To the right, or two that meet would wait for each other for good.


class Face(NamedTuple):
    name: str
    normal: tuple[float, float, float]
    """Towards it."""
    clearance: float


class Fence:
    """`uncertainty` gives the metres by which the vehicle's x and y may be wrong."""

    def __init__(
        self,
        tank: Tank,
        twin: Twin,
        limits: SafetyLimits,
        uncertainty: Callable[[], float] = lambda: 0.0,
    ) -> None:
        self._uncertainty, self._terrain = uncertainty, Terrain(tank)
        self._others: Callable[[], Iterable[Floats]] = tuple
        self._water, self._usable, self._obstacles = tank.water, tank.usable, tank.obstacles
        self._limits = limits
        self._frame = twin.frame
        self._vehicle = vehicle = cautious(twin).record
        self._reaction = _STOPPING_DELAY + vehicle["thrust_delay"] + vehicle["thrust_lag"]
        self._level, self._heave = coasting_of(twin)

    def among(self, others: Callable[[], Iterable[Floats]]) -> Self:
        """Also keeping off other vehicles, whose positions `others` gives."""
        fence = copy.copy(self)
        fence._others = others
        return fence

    def faces(
        self, position: Floats, tilt: float = 0.0, velocity: Floats = _AT_REST
    ) -> Iterator[Face]:
        """Whatever bounds the vehicle, with the water between it and the hull."""
        place, radius = position[:3].tolist(), HULL_RADIUS + self._uncertainty()
        # Each of two has half of the water between them. Tethers keep one from passing over.
        for other in self._others():
            x, y = other[0] - place[0], other[1] - place[1]
            if (distance := math.hypot(x, y)) > 0:  # Never true of one that isn't tracked.
                normal = (x / distance, y / distance, 0.0)
                yield Face(_VEHICLE, normal, distance / 2 - radius)
        floor = self._water.z[0]
        if not self._terrain.flat:
            path = position[:2] + np.outer((0.0, _GROUND_FORESIGHT), velocity[:2])
            floor += float(self._terrain.around(path).max())
        reach = (radius, radius, HULL[2] / 2 + HULL_RADIUS * math.sin(tilt))
        names = (("a wall",) * 2, ("a wall",) * 2, ("the floor", "the surface"))
        sides = (
            (-1.0, (*self._water.low[:2], floor), self._usable.low),
            (1.0, self._water.high, self._usable.high),
        )
        for side, (sign, solid, tracked) in enumerate(sides):
            for axis in range(3):
                normal = (sign * (axis == 0), sign * (axis == 1), sign * (axis == 2))
                to_solid = sign * (solid[axis] - place[axis]) - reach[axis]
                to_edge = sign * (tracked[axis] - place[axis])
                name = (
                    names[axis][side] if to_solid <= to_edge else "the edge of the tracked volume"
                )
                yield Face(name, normal, min(to_solid, to_edge))
        for box in self._obstacles:
            offset = np.clip(place, box.low, box.high) - place
            distance = max(float(np.linalg.norm(offset)), 1e-9)
            yield Face("an obstacle", tuple((offset / distance).tolist()), distance - radius)

    def spare(
        self, pose: Floats, velocity: Floats, tilt: float, sticks: Floats, voltage: float
    ) -> tuple[float, str]:
        """How far from what the vehicle would come to rest, if it were stopped now.

        Thrust that is still on its way counts. Below zero, the fence is reached.
        """
        force = steady_force(self._vehicle, MOUNTS[self._frame], mix(sticks, self._frame), voltage)
        force = rotate(quaternion(pose, 3), force)
        left = []
        for face in self.faces(pose, tilt, velocity):
            axis = self._axis(face)
            speed = _along(face, velocity)
            surplus = _along(face, force) - (axis.linear + axis.quadratic * abs(speed)) * speed
            speed = max(speed + max(surplus, 0.0) / axis.mass * self._reaction, 0.0)
            left.append((face.clearance - speed * self._reaction - axis.distance(speed), face.name))
        return min(left)

    def govern(self, setpoint: Record, pose: Floats, velocity: Floats, turns: float) -> None:
        """Lower `setpoint`, in place, as far as the fence and the tether need."""
        x, y, _ = rotate(quaternion(pose, 3), (1.0, 0.0, 0.0))
        heading = complex(x, y) / max(math.hypot(x, y), 1e-9)
        wanted = asked = complex(setpoint["surge"], setpoint["sway"]) * heading
        bounds, delay = [], self._reaction + _GOVERNOR_DELAY
        for face in self.faces(pose, velocity=velocity):
            normal = complex(*face.normal[:2])
            room = face.clearance - MARGIN - self._uncertainty() * abs(normal)
            if abs(normal) < 0.5:
                limit = pose[2] + face.normal[2] * (room - MARGIN)
                setpoint["height"] = (min if face.normal[2] > 0 else max)(setpoint["height"], limit)
                continue
            normal /= abs(normal)
            safe = self._level.speed_after(delay, max(room - MARGIN, 0.0))
            # Brake by the excess of speed, not of drift: at a creep the drift grows so steeply
            # with speed that the vehicle would rock itself into the fence.
            braking = _BRAKING_GAIN * max(_along(face, velocity) - safe, 0.0)
            retreat = _RETREAT_RATE * max(MARGIN - room, 0.0)
            allowed = max(safe - braking - retreat, -_FASTEST_RETREAT)
            bounds.append((normal, allowed))
            if face.name == _VEHICLE:
                blocked = (asked * normal.conjugate()).real - max(allowed, 0.0)
                wanted -= normal * _SIDESTEP * max(blocked, 0.0)
        wanted = _within(bounds, wanted) * heading.conjugate()
        setpoint["surge"], setpoint["sway"] = wanted.real, wanted.imag
        if setpoint["yaw_rate"] * turns > 0:
            spare = self._limits.tether_turns - 0.25 - abs(turns)
            setpoint["yaw_rate"] *= min(max(4 * spare, 0.0), 1.0)

    def _axis(self, face: Face) -> Coasting:
        return self._heave if abs(face.normal[2]) > 0.7 else self._level


def _within(bounds: list[tuple[complex, float]], velocity: complex) -> complex:
    """Near `velocity`, and no faster along each direction than its bound. A retreat from one face
    never becomes too fast an approach to another."""
    for normal, allowed in bounds * _PASSES:
        velocity -= normal * max((velocity * normal.conjugate()).real - allowed, 0.0)
    for normal, allowed in bounds:
        if (along := (velocity * normal.conjugate()).real) > max(allowed, 0.0) + _SLACK_SPEED:
            velocity *= max(allowed, 0.0) / along
    return velocity


def _along(face: Face, vector: Floats | tuple[float, float, float]) -> float:
    x, y, z = face.normal
    return float(x * vector[0] + y * vector[1] + z * vector[2])
