"""A designed manoeuvre, and the file that holds it."""

import cmath
import math
from typing import Annotated, Self

import numpy as np
import pydantic

from reeftwin.core.arrays import Floats, Record
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Document, PathLike, Provenance, Settings, writing
from reeftwin.core.frames import heading_of
from reeftwin.core.tank import Tank
from reeftwin.twin.hydrodynamics import HULL, HULL_RADIUS
from reeftwin.twin.twin import Twin

STEP_SECONDS = 0.1
PLANNED = ("surge", "sway", "yaw_rate", "height", "push")
"""The setpoints that a plan gives."""
LARGEST_PUSH = np.array([1.2, 1.2, 0.8, 8.0, 8.0, 5.0])
"""On each axis, in m/s² and rad/s²."""

_FLOOR_ALLOWANCE = 0.1  # With a plan's own margin, enough to clear a bucket.
_LARGEST_CLIMB = 1.0
_LEAST_ROOM = 0.2  # With less, a flight would spend its time against the fence's governor.
_STEERING_GAIN = 0.7  # Back to the planned path, for each second.


class Step(Settings):
    """The autopilot's setpoints for `STEP_SECONDS`, and where the twin is as they begin."""

    position: tuple[float, float, float]
    heading: float
    surge: float = pydantic.Field(ge=-1, le=1)
    sway: float = pydantic.Field(ge=-1, le=1)
    yaw_rate: float = pydantic.Field(ge=-1, le=1)
    height: float
    push: tuple[float, float, float, float, float, float]

    @pydantic.model_validator(mode="after")
    def _gentle(self) -> Self:
        if (np.abs(self.push) > LARGEST_PUSH).any():
            raise ValueError(f"a push is larger than {LARGEST_PUSH.tolist()}")
        if abs(self.height - self.position[2]) > _LARGEST_CLIMB:
            raise ValueError(f"the height is over {_LARGEST_CLIMB:g} m from the path")
        return self

    def at_rest(self) -> Step:
        still = {"surge": 0.0, "sway": 0.0, "yaw_rate": 0.0, "push": (0.0,) * 6}
        return self.model_copy(update={**still, "height": self.position[2]})


class Plan(Document):
    """The contents of a `PLAN.json`."""

    KIND = "plan"

    made_by: Provenance
    variance_left: float
    """The share of the twin's prediction variance that is expected to remain after it."""
    narrowing: dict[str, float]
    """The share of each parameter's interval that is expected to remain."""
    twin: Twin
    """The one that the autopilot flies it with."""
    steps: Annotated[tuple[Step, ...], pydantic.Field(min_length=1, repr=False)]

    @property
    def seconds(self) -> float:
        return len(self.steps) * STEP_SECONDS

    def description(self) -> str:
        narrowest = sorted(self.narrowing, key=self.narrowing.__getitem__)[:5]
        left = max(self.variance_left, 0.01)
        return (
            f"{self.seconds:g} s, expected to leave about {left:.0%} of the twin's prediction "
            f"variance. It narrows most: {', '.join(narrowest)}."
        )

    def step_at(self, seconds: float) -> Step:
        return self.steps[min(int(seconds / STEP_SECONDS), len(self.steps) - 1)]

    def require_room_in(self, tank: Tank) -> None:
        positions = np.array([step.position for step in self.steps])
        if clearance(positions, tank).min() < _LEAST_ROOM:
            raise ReeftwinError(
                "not arming: the plan's path comes too near this tank's bounds; design it again "
                "with --tank"
            )

    def save(self, path: PathLike, force: bool = False) -> None:
        with writing(path, force) as draft:
            self.write(draft)


def load_plan(plan: Plan | PathLike) -> Plan:
    return plan if isinstance(plan, Plan) else Plan.read(plan)


def steer(step: Step, pose: Floats, setpoint: Record) -> float:
    """Fill `setpoint` to fly `step` from `pose`, and return how far off it is, in m and rad."""
    heading = float(heading_of(pose))
    astray = complex(*(step.position[:2] - pose[:2]))
    turn = math.remainder(step.heading - heading, math.tau)
    velocity = complex(step.surge, step.sway) + _STEERING_GAIN * astray * cmath.rect(1, -heading)
    setpoint["surge"], setpoint["sway"] = velocity.real, velocity.imag
    setpoint["yaw_rate"] = step.yaw_rate + _STEERING_GAIN * turn
    setpoint["height"], setpoint["push"] = step.height, step.push
    return math.hypot(abs(astray), turn, step.position[2] - pose[2])


def cruising_height(tank: Tank) -> float:
    """A little above mid-water, to clear what stands on the floor."""
    low, high = tank.usable.z
    return low + 0.55 * (high - low)


def clearance(positions: Floats, tank: Tank, tilts: Floats | float = 0.0) -> Floats:
    """The water between the hull at each of `positions` and whatever bounds it."""
    upwards = HULL[2] / 2 + HULL_RADIUS * np.sin(tilts)
    reach = np.stack(np.broadcast_arrays(HULL_RADIUS, HULL_RADIUS, upwards), axis=-1)
    low = np.maximum(np.add(tank.water.low, (0, 0, _FLOOR_ALLOWANCE)) + reach, tank.usable.low)
    high = np.minimum(tank.water.high - reach, tank.usable.high)
    room = np.minimum(positions - low, high - positions).min(axis=-1)
    for box in tank.obstacles:
        distance = np.linalg.norm(positions.clip(box.low, box.high) - positions, axis=-1)
        room = np.minimum(room, distance - HULL_RADIUS)
    return room
