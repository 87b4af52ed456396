"""A school of fish in a farm's cage, after DeepFoids (NeurIPS 2022). The fish share one policy,
and nothing rewards them for circling. The weights' ratios are from its authors' later work."""

import math
from typing import Annotated, Any

import numpy as np
import pydantic
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats, Ints, Records
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.policies.tasks.school.chases import Chases
from reeftwin.policies.tasks.school.senses import GRID, Senses
from reeftwin.policies.tasks.settings import TaskSettings
from reeftwin.policies.tasks.task import Task
from reeftwin.twin.autopilot import SETPOINT
from reeftwin.twin.fish import FASTEST, SLOWEST, Cage, CageShape, Shoal, SpeciesName
from reeftwin.twin.plant import Layout, WorldState
from reeftwin.twin.scene import Scene
from reeftwin.twin.swimming import STEEPEST, FishPlant, Water

CAGES: dict[str, dict[str, Any]] = {
    "dense": {"agents": 3000, "density": 14.7, "shape": "octagon"},
    "sparse": {"agents": 272, "density": 0.59, "shape": "square"},
}

# What an action of 1 changes in a second.
_SPEEDING, _PITCHING, _TURNING = 1.0, math.radians(25), math.radians(75)
_CRUISING, _TOO_SLOW = 1.0, 0.8  # Body lengths a second.
_TOO_STEEP = math.radians(20)
_COMPANIONS = 8  # More neighbours than this earn no more, or the fish would pack into a ball.
_SMALLEST_CAGE, _VOLUME_FOR_A_VISITOR = 10.0, 50.0  # m³
_METRICS = "polarisation", "milling", "neighbour_distance", "speed"


class SchoolSettings(TaskSettings):
    agents: int = pydantic.Field(default=3000, ge=1, le=100_000)
    density: float = pydantic.Field(default=14.7, ge=0.05, le=50)
    """Fish in each m³. With their number, it gives the cage's size."""
    shape: CageShape = "octagon"
    species: Annotated[tuple[SpeciesName, ...], pydantic.Field(min_length=1)] = ("salmon",)
    size_spread: float = pydantic.Field(default=0.05, ge=0, le=0.4)
    """The deviation of a fish's length, as a share of its species'."""
    dominant: float = pydantic.Field(default=0.1, ge=0, le=1)
    """The share of the fish, the largest, that chase others."""
    water: Water = Water()
    seconds: pydantic.PositiveFloat = 120.0
    rewards: dict[str, float] = {  # noqa: RUF012 - pydantic copies defaults
        "wall_hit": -0.4,
        "neighbour_hit": -0.08,
        "near_wall": -0.04,
        "alignment": 0.03,
        "energy": -0.01,
        "movement": 0.04,
        "chase": 0.02,
    }

    @classmethod
    def spelt_out(cls, given: dict[str, Any]) -> dict[str, Any]:
        """`cage` stands for a preset's values."""
        if (cage := given.get("cage")) not in (None, *CAGES):
            raise ReeftwinError(f"no cage is named {cage!r}; the choices: {', '.join(CAGES)}")
        return CAGES.get(cage or "", {}) | {name: given[name] for name in given if name != "cage"}

    @pydantic.model_validator(mode="after")
    def _only_for_fish(self) -> SchoolSettings:
        if self.dof != 3 or self.reef or self.current:
            raise ValueError("a school has no dof, reef or current")
        return self


class School(Task):
    Settings = SchoolSettings
    SUCCESS = "milling"
    FISH = True
    EPISODES = 2
    NEEDS_THE_STATE = "its fish have a grid sensor of their own"
    PPO_DEFAULTS = (
        ("steps", 2_000_000),
        ("gamma", 0.9),
        ("gae_lambda", 0.8),
        ("n_epochs", 2),
        ("learning_rate", 1e-3),
    )
    STEP_SECONDS = 0.2
    TRAIL_SECONDS = 6.0
    settings: SchoolSettings
    observation_size = 8
    grid_shape = GRID

    def __init__(
        self, settings: SchoolSettings, tank: Tank, worlds: int, visitors: int | None = None
    ) -> None:
        """Given the number of its `visitors`, it swims in `tank` and not in a cage of its own."""
        self.settings, volume = settings, max(settings.agents / settings.density, _SMALLEST_CAGE)
        self.shoal = shoal = Shoal(settings.agents, settings.species, settings.size_spread)
        self._cage = cage = (
            Cage.holding(volume, settings.shape)
            if visitors is None
            else Cage.over_the_floor_of(tank)
        )
        self._visitors = math.ceil(volume / _VOLUME_FOR_A_VISITOR) if visitors is None else visitors
        self.scene = Scene(cage.tank, shoal.count, shoal=shoal, cage=cage)
        self.start_height, self.finished = cage.floor, np.zeros(worlds, dtype=bool)
        self._lengths = shoal.fish["length"]
        self._intervals = np.round(shoal.fish["decision_seconds"] / self.STEP_SECONDS).astype(int)
        self._chases = Chases(self._lengths, settings.dominant, worlds)
        self._senses = Senses(shoal, cage, self._chases.dominant, worlds)
        self._course = np.zeros((worlds, shoal.count), SETPOINT)
        self._decided = np.zeros((worlds, shoal.count, self.action_size))
        self._touching = np.zeros((2, worlds, shoal.count), dtype=bool)
        self._steps, self._collisions = np.zeros((2, worlds), dtype=np.int64)
        self._sums = np.zeros((worlds, 1 + len(_METRICS)))

    def own_plant(self) -> FishPlant:
        return FishPlant(
            self.shoal, self._cage, self.settings.water, len(self.finished), self._visitors
        )

    def draw_layout(self, rng: np.random.Generator, count: int, training: bool) -> Layout:
        """In training, vehicles hang in the cage, so that the fish learn to keep off them."""
        shape = count, self.shoal.count
        places = self._cage.places(rng, math.prod(shape), self._lengths.max() / 2).reshape(
            *shape, 3
        )
        turns = Rotation.from_euler("z", rng.uniform(-np.pi, np.pi, (*shape, 1)))
        visitors = self._cage.places(rng, count * self._visitors, 0.5).reshape(count, -1, 3)
        pose = np.dstack([places, turns.as_quat(scalar_first=True)])
        return Layout(pose, visitors if training else np.full_like(visitors, np.nan))

    def reset(self, worlds: Ints, state: WorldState) -> None:
        for array in (
            self._course,
            self._decided,
            self._steps,
            self._collisions,
            self._sums,
            *self._touching,
        ):
            array[worlds] = 0
        self._course["surge"][worlds] = _CRUISING * self._lengths
        self._chases.reset(worlds, state.pose)
        self._senses.sense(worlds, state.pose, state.objects, self._chases.rivals)

    def setpoints(self, actions: Floats) -> Records:
        """Changes of speed, pitch and heading. Between its decisions, a fish repeats the last."""
        due = (self._steps[:, None] + np.arange(self.shoal.count)) % self._intervals == 0
        self._decided[due] = actions[due]
        speeding, rising, turning = np.moveaxis(self._decided, -1, 0) * self.STEP_SECONDS
        course, lengths = self._course, self._lengths
        speed = course["surge"] + _SPEEDING * lengths * speeding
        course["surge"] = speed.clip(SLOWEST * lengths, FASTEST * lengths)
        course["pitch"] = (course["pitch"] - _PITCHING * rising).clip(-STEEPEST, STEEPEST)
        course["yaw_rate"] = _TURNING * turning / self.STEP_SECONDS
        return course

    def update(self, state: WorldState, actions: Floats) -> dict[str, Floats]:
        self._senses.sense(
            np.arange(len(self.finished)), state.pose, state.objects, self._chases.rivals
        )
        found, course = self._senses.surroundings, self._course
        self._steps += 1
        self._measure(state)
        speeding, rising, turning = np.moveaxis(np.abs(self._decided), -1, 0) * self.STEP_SECONDS
        degrees = np.degrees(np.hypot(_PITCHING * rising, _TURNING * turning))
        return {
            "wall_hit": state.collisions.astype(float),
            "neighbour_hit": found["hits"].astype(float),
            "near_wall": found["near_wall"].copy(),
            "alignment": found["alignment"] * np.minimum(found["neighbours"], _COMPANIONS),
            "energy": degrees + 20 * _SPEEDING * self._lengths * speeding,
            "movement": (course["surge"] > _TOO_SLOW * self._lengths)
            - 5.0 * (np.abs(course["pitch"]) > _TOO_STEEP),
            "chase": self._chases.advance(state, found["nearest"], self.STEP_SECONDS),
        }

    def observe(self, state: WorldState) -> Floats:
        depth = (self._cage.surface - state.pose[..., 2]) / (self._cage.surface - self._cage.floor)
        own = (
            2 * depth - 1,
            2 * (self._course["surge"] / self._lengths - _CRUISING),
            self._course["pitch"] / _TOO_STEEP,
        )
        return np.dstack(
            [2 * self._senses.surroundings["ahead"], *own, *self._chases.roles()]
        ).astype(np.float32)

    def grids(self) -> np.ndarray:
        return self._senses.grid

    def expert(self, state: WorldState) -> Floats:
        """Boids (Reynolds, 1987): align with the neighbours, go to their middle, and keep off the
        nearest of them and the walls."""
        found = self._senses.surroundings
        attitude = Rotation.from_quat(state.pose[..., 3:].copy(), scalar_first=True)
        pull = (
            found["heading"]
            + 0.1 * found["centre"]
            - 2.0 * found["crowding"]
            + 2.0 * found["inwards"]
        )
        ahead, left, _ = np.moveaxis(attitude.apply(pull, inverse=True), -1, 0)
        rising = 2 * (0.3 * pull[..., 2].clip(-1, 1) + self._course["pitch"]) / _PITCHING
        speeding = 2 * (_CRUISING - self._course["surge"] / self._lengths)
        return np.dstack([speeding, rising, 1.5 * np.arctan2(left, ahead + 0.5)]).clip(-1.0, 1.0)

    def metrics(self) -> dict[str, Floats]:
        """Means over the second half of the episode, and the onsets of contacts in all of it."""
        means = self._sums[:, 1:] / self._sums[:, :1].clip(1)
        return dict(zip(_METRICS, means.T, strict=True)) | {
            "collisions": self._collisions.astype(float)
        }

    def _measure(self, state: WorldState) -> None:
        found, velocity = self._senses.surroundings, state.estimated_motion[..., :3]
        touching = np.array([state.collisions > 0, found["hits"] > 0])
        with_cage, with_fish = (touching & ~self._touching).sum(axis=2)
        self._collisions += with_cage + (with_fish + 1) // 2
        self._touching = touching
        speeds = np.linalg.norm(velocity, axis=-1).clip(1e-9)
        outwards = (state.pose[..., :2] - np.mean(self._cage.corners, axis=0)) @ (1, 1j)
        about_axis = ((velocity[..., :2] @ (1, 1j)) * np.sign(outwards).conj()).imag / speeds
        now = (
            np.ones(len(speeds)),
            np.linalg.norm((velocity / speeds[..., None]).mean(axis=1), axis=-1),
            np.abs(about_axis.mean(axis=1)),
            found["distance"].mean(axis=1),
            speeds.mean(axis=1),
        )
        self._sums += (
            np.column_stack(now)
            * (2 * self._steps >= self.steps_in(self.settings.seconds))[:, None]
        )
