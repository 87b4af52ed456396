"""How a network learns, in stable-baselines3's names."""

from typing import Annotated, Self

import pydantic

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Settings

_Share = Annotated[float, pydantic.Field(gt=0, le=1)]


class Hyperparameters(Settings):
    """Each is None where it isn't given, or the algorithm has no use for it."""

    learning_rate: _Share | None = None
    """At first. It falls to a fortieth."""
    gamma: _Share | None = None
    gae_lambda: _Share | None = None
    n_epochs: pydantic.PositiveInt | None = None
    ent_coef: float | None = None
    tau: _Share | None = None

    @property
    def given(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True)

    def changed_by(self, other: Self) -> Self:
        if foreign := other.given.keys() - self.given.keys():
            names = ", ".join(self.given)
            raise ReeftwinError(f"this algorithm has no {min(foreign)}; its settings: {names}")
        return self.model_copy(update=other.given)
