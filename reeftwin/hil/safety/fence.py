"""The fence: however the vehicle moves, it must be able to drift to rest with its motors off."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Floats, Record
from reeftwin.core.mixer import mix
from reeftwin.core.spatial import quaternion, rotate
from reeftwin.core.tank import Tank
from reeftwin.hil.safety.limits import SafetyLimits
from reeftwin.twin import Twin
from reeftwin.twin.coasting import Coasting, cautious, coasting_of
from reeftwin.twin.hydrodynamics import HULL, HULL_RADIUS
from reeftwin.twin.thrusters import MOUNTS, steady_force

MARGIN = 0.12
"""The governor aims to keep this much in hand, so that the fence itself is never reached."""

_STOPPING_DELAY = 0.1  # From a fault to neutral sticks at the vehicle.
_GOVERNOR_DELAY = 0.35  # From a lower setpoint to a lower speed.
_BRAKING_GAIN = 2.5
_FASTEST_RETREAT = 0.3


class Face(NamedTuple):
    name: str
    normal: tuple[float, float, float]
    """Towards it."""
    clearance: float


class Fence:
    def __init__(self, tank: Tank, twin: Twin, limits: SafetyLimits) -> None:
        self._water, self._usable, self._obstacles = tank.water, tank.usable, tank.obstacles
        self._limits = limits
        self._frame = twin.frame
        self._vehicle = vehicle = cautious(twin).record
        self._reaction = _STOPPING_DELAY + vehicle["thrust_delay"] + vehicle["thrust_lag"]
        self._level, self._heave = coasting_of(twin)

    def faces(self, position: Floats, tilt: float = 0.0) -> Iterator[Face]:
        """Whatever bounds the vehicle, with the water between it and the hull."""
        place = position[:3].tolist()
        reach = (HULL_RADIUS, HULL_RADIUS, HULL[2] / 2 + HULL_RADIUS * math.sin(tilt))
        names = (("a wall",) * 2, ("a wall",) * 2, ("the floor", "the surface"))
        sides = (
            (-1.0, self._water.low, self._usable.low),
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
            yield Face("an obstacle", tuple((offset / distance).tolist()), distance - HULL_RADIUS)

    def spare(
        self, pose: Floats, velocity: Floats, tilt: float, sticks: Floats, voltage: float
    ) -> tuple[float, str]:
        """How far from what the vehicle would come to rest, if it were stopped now.

        Thrust that is still on its way counts. Below zero, the fence is reached.
        """
        force = steady_force(self._vehicle, MOUNTS[self._frame], mix(sticks, self._frame), voltage)
        force = rotate(quaternion(pose, 3), force)
        left = []
        for face in self.faces(pose, tilt):
            axis = self._axis(face)
            speed = max(_along(face, velocity), 0.0)
            surplus = _along(face, force) - (axis.linear + axis.quadratic * speed) * speed
            speed += max(surplus, 0.0) / axis.mass * self._reaction
            left.append((face.clearance - speed * self._reaction - axis.distance(speed), face.name))
        return min(left)

    def govern(self, setpoint: Record, pose: Floats, velocity: Floats, turns: float) -> None:
        """Lower `setpoint`, in place, as far as the fence and the tether need."""
        x, y, _ = rotate(quaternion(pose, 3), (1.0, 0.0, 0.0))
        heading = complex(x, y) / max(math.hypot(x, y), 1e-9)
        wanted = complex(setpoint["surge"], setpoint["sway"]) * heading
        for face in self.faces(pose):
            room = face.clearance - MARGIN
            normal = complex(*face.normal[:2])
            if abs(normal) < 0.5:
                limit = pose[2] + face.normal[2] * (room - MARGIN)
                setpoint["height"] = (min if face.normal[2] > 0 else max)(setpoint["height"], limit)
                continue
            normal /= abs(normal)
            closing = max(_along(face, velocity), 0.0)
            delay = self._reaction + _GOVERNOR_DELAY
            # The second bound is for a vehicle that is still speeding up.
            allowed = min(
                self._level.speed(max(room - closing * delay, 0.0)),
                self._level.speed_after(delay, max(room, 0.0)),
            )
            # Where the vehicle doesn't follow its setpoint well, brake by what it really does.
            shortfall = MARGIN - (room - closing * self._reaction - self._level.distance(closing))
            allowed = max(allowed - _BRAKING_GAIN * max(shortfall, 0.0), -_FASTEST_RETREAT)
            wanted -= normal * max((wanted * normal.conjugate()).real - allowed, 0.0)
        wanted *= heading.conjugate()
        setpoint["surge"], setpoint["sway"] = wanted.real, wanted.imag
        if setpoint["yaw_rate"] * turns > 0:
            spare = self._limits.tether_turns - 0.25 - abs(turns)
            setpoint["yaw_rate"] *= min(max(4 * spare, 0.0), 1.0)

    def _axis(self, face: Face) -> Coasting:
        return self._heave if abs(face.normal[2]) > 0.7 else self._level


def _along(face: Face, vector: Floats | tuple[float, float, float]) -> float:
    x, y, z = face.normal
    return float(x * vector[0] + y * vector[1] + z * vector[2])
