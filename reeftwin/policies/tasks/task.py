"""What every task provides. A task works on arrays of (world, agent, ...), on any plant."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pydantic

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.files import Settings
from reeftwin.core.tank import Tank
from reeftwin.twin.autopilot import SETPOINT, Limits
from reeftwin.twin.plant import Layout, WorldState
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import Noise


class TaskSettings(Settings):
    """Each task's subclass adds its own fields, and gives `rewards` its terms' default weights."""

    agents: pydantic.PositiveInt = 1
    seconds: pydantic.PositiveFloat
    """The longest that an episode lasts."""
    limits: Limits = Limits()
    rewards: dict[str, float]

    @pydantic.field_validator("rewards")
    @classmethod
    def _over_defaults(cls, given: dict[str, float]) -> dict[str, float]:
        defaults = cls.model_fields["rewards"].default
        if unknown := given.keys() - defaults.keys():
            raise ValueError(f"unknown term {min(unknown)!r}; the terms: {', '.join(defaults)}")
        return {**defaults, **given}


class Task(ABC):
    STEP_SECONDS: ClassVar[float] = 0.1
    SUCCESS: ClassVar[str]
    """The metric that training shows as it goes."""
    TEACHERS_REWARDS: ClassVar[tuple[tuple[str, float], ...]] = ()
    """Terms and the weights that they have instead, by default, where a camera policy is taught."""
    FROM_SCRATCH_REWARDS: ClassVar[tuple[tuple[str, float], ...]] = ()
    """The same where a camera policy has no teacher."""
    Settings: ClassVar[type[TaskSettings]]

    settings: TaskSettings
    scene: Scene
    observation_size: int
    instrument_size = 3
    action_size = 3
    start_height: float
    finished: Flags
    """(world) whether the job is done."""

    @abstractmethod
    def __init__(self, settings: TaskSettings, tank: Tank, worlds: int) -> None: ...

    @classmethod
    def settings_for(cls, objects: dict[str, int]) -> dict[str, Any]:
        """The settings that match a real tank, which holds so many objects of each kind."""
        return {}

    @abstractmethod
    def draw_layout(self, rng: np.random.Generator, count: int, training: bool) -> Layout:
        """New starts for `count` worlds. Training may vary more than evaluation does."""

    @abstractmethod
    def reset(self, worlds: Ints, state: WorldState) -> None:
        """Begin an episode in `worlds`, which the plant has just laid out."""

    def setpoints(self, actions: Floats) -> Records:
        """What the autopilot should do for `actions`, which lie in [-1, 1].

        By default: surge, sway to the left, and yaw rate to the left, as shares of their limits.
        """
        limits = self.settings.limits
        setpoints = np.zeros(actions.shape[:2], SETPOINT)
        setpoints["surge"] = actions[..., 0] * limits.speed
        setpoints["sway"] = actions[..., 1] * limits.speed
        setpoints["yaw_rate"] = actions[..., 2] * limits.yaw_rate
        setpoints["height"] = self.start_height
        return setpoints

    @abstractmethod
    def update(self, state: WorldState, actions: Floats) -> dict[str, Floats]:
        """Apply the rules after a step. Returns each reward term, unweighted."""

    @abstractmethod
    def observe(self, state: WorldState) -> Floats: ...

    @abstractmethod
    def expert(self, state: WorldState) -> Floats:
        """A scripted policy's actions: the baseline, and a source of demonstrations."""

    @abstractmethod
    def metrics(self) -> dict[str, Floats]:
        """Each world's episode so far, with counts summed over its team."""

    def observe_seen(self, state: WorldState, seen: Flags) -> Floats:
        """What a camera policy's teacher observes. `seen` flags, as (world, agent, object), what
        was lately in view. A teacher that knows more than that may act as its pupil never could."""
        return self.observe(state)

    def removed_objects(self) -> Flags | None:
        """(world, object) those that the last step took off the floor, if it took any."""
        return None

    def standing_objects(self, state: WorldState) -> Floats:
        """As the camera should show them, with NaN for any that the task has taken."""
        return state.objects

    def instruments(self, state: WorldState, noise: Noise, rng: np.random.Generator) -> Floats:
        """All that a camera policy gets beside its image: noisy surge, sway and yaw rate."""
        deviations = noise.velocity, noise.velocity, noise.gyro
        return rng.normal(state.velocities, deviations)
