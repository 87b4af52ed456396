"""How a fitted twin's model was chosen."""

import math

from reeftwin.core.files import Settings


class Structure(Settings):
    """Which of the model's optional parts are fitted."""

    terms: tuple[str, ...]
    disturbance: str


class Trial(Settings):
    structure: Structure
    fresh_start: bool
    """Whether it began from new values, and not from the best fit so far."""
    fold_errors: tuple[float, ...]
    """On each held-out fold: the geometric mean of the errors, in metres and radians alike."""
    score: float | None
    """The same over all folds, with a small charge for each part. None if it was pruned."""


class History(Settings):
    structure: Structure
    """The best trial's."""
    trials: tuple[Trial, ...]
    disturbances: dict[str, dict[str, float]]
    """What was fitted to each run alone, and is no part of the twin."""
    remembered: bool = False
    """Whether the ensemble of the twin that it continues narrowed the priors."""
    changed: tuple[str, ...] = ()
    """The parameters in which the runs contradict that ensemble."""

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda trial: trial.score or math.inf)
