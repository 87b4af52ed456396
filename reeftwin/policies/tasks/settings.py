"""The settings that every task has."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from reeftwin.core.files import Settings
from reeftwin.twin.autopilot import Limits
from reeftwin.twin.hydrodynamics import HULL
from reeftwin.twin.models import BUCKET_HEIGHT

Altitude = Annotated[float, pydantic.Field(gt=BUCKET_HEIGHT + HULL[2] / 2)]


class Ramp(Settings):
    """A reward weight starts at `first` times its value, and moves steadily to that value between
    two shares of the training."""

    first: pydantic.NonNegativeFloat
    begin: float = pydantic.Field(default=0.15, ge=0, le=1)
    end: float = pydantic.Field(default=0.6, ge=0, le=1)

    def share_at(self, progress: float) -> float:
        return float(np.interp(progress, (self.begin, self.end), (self.first, 1.0)))

    @pydantic.model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.begin >= self.end:
            raise ValueError("it must begin before it ends")
        return self


class TaskSettings(Settings):
    """Each task's subclass adds its own fields, and gives `rewards` its terms' default weights."""

    agents: pydantic.PositiveInt = 1
    seconds: pydantic.PositiveFloat
    """The longest that an episode lasts."""
    limits: Limits = Limits()
    discrete: bool = False
    """Whether an action is a choice: keep still, or go one way along one axis at its limit."""
    grab_rule: bool = False
    """Whether a fixed rule works the gripper, in place of the policy."""
    dof: Literal[3, 6] = 3
    """With 6, the policy also gives the climb, the roll and the pitch."""
    altitude_penalty: pydantic.NonNegativeFloat = 1.0
    """It then pays this for each second and metre that it strays from its altitude."""
    reef: bool = False
    current: float = pydantic.Field(default=0.0, ge=0, le=1)
    """With `reef`, the built-in sea, for a tank with no seabed or current of its own."""
    rewards: dict[str, float]
    curriculum: dict[str, Ramp] = {}  # noqa: RUF012 - pydantic copies defaults

    @pydantic.field_validator("rewards", "curriculum")
    @classmethod
    def _over_defaults(cls, given: dict[str, Any], info: pydantic.ValidationInfo) -> dict[str, Any]:
        defaults = cls.model_fields["rewards"].default
        if unknown := given.keys() - defaults.keys():
            raise ValueError(f"unknown term {min(unknown)!r}; the terms: {', '.join(defaults)}")
        return cls.model_fields[str(info.field_name)].default | given

    @classmethod
    def spelt_out(cls, given: dict[str, Any]) -> dict[str, Any]:
        """With the values that any shorthand among them stands for."""
        return given

    @property
    def needs_demonstrations(self) -> bool:
        """Whether exploring finds so few rewards that `train` begins by cloning the expert."""
        return False

    def weights_at(self, progress: float) -> dict[str, float]:
        """The reward's, once that share of the training is done."""
        ramps = self.curriculum.items()
        return self.rewards | {
            term: self.rewards[term] * it.share_at(progress) for term, it in ramps
        }
