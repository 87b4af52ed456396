"""How far a fitted twin's parameters can be trusted."""

from typing import Self

import numpy as np
import pydantic

from reeftwin.core.arrays import Floats
from reeftwin.core.files import Settings
from reeftwin.twin.parameters import NAMES


class Ensemble(Settings):
    """Other vehicles that explain a twin's runs about as well. Keys are from `parameters.NAMES`."""

    intervals: dict[str, tuple[float, float]]
    """95%, for each parameter that wasn't fixed."""
    undetermined: tuple[str, ...] = ()
    """The parameters that the runs can't determine, and that stay at their priors."""
    weakly_determined: tuple[str, ...] = ()
    """Fitted, but with intervals over half as wide as the priors', often as others are unknown."""
    noise: tuple[pydantic.PositiveFloat, pydantic.PositiveFloat]
    """In metres and radians: white noise on 10 Hz poses that would hide as much as the fit's
    errors do. It says what a further run is worth."""
    offsets: dict[str, tuple[float, ...]] = pydantic.Field(min_length=1)
    """Each member's difference from the twin, so that an edited twin takes its ensemble along."""

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> Self:
        named = {*self.intervals, *self.undetermined, *self.weakly_determined, *self.offsets}
        if unknown := named - set(NAMES):
            raise ValueError(f"unknown parameter {min(unknown)!r}")
        sizes = set(map(len, self.offsets.values()))
        if len(sizes) > 1 or min(sizes) < 2:
            raise ValueError("every parameter needs one offset for each member, of two or more")
        return self

    @property
    def size(self) -> int:
        return len(next(iter(self.offsets.values())))

    def offset_vectors(self) -> Floats:
        """(member, parameter)"""
        return np.column_stack([self.offsets.get(name, np.zeros(self.size)) for name in NAMES])
