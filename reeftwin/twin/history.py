"""How a fitted twin's model was chosen."""

import math

from reeftwin.core.arrays import Flags
from reeftwin.core.files import Settings
from reeftwin.twin.parameters import elements_of

TERMS = {
    "munk_moment": ("munk",),
    "inflow_loss": ("inflow_loss",),
    "voltage_sag": ("load_sag",),
    "lever_arms": ("thruster_offset", "velocity_offset"),
    "coupled_damping": ("drag_centre",),
    "separate_gains": ("motor_gain",),
    "learned_residual": ("thrust_residual",),
}
"""The parts of the model that are fitted only if they pay, and the parameters of each."""
RESIDUAL = "learned_residual"
PHYSICAL_TERMS = tuple(term for term in TERMS if term != RESIDUAL)


class Structure(Settings):
    """Which of the model's optional parts are fitted."""

    terms: tuple[str, ...]
    disturbance: str

    @property
    def omitted(self) -> Flags:
        """The parameters of the parts that it lacks."""
        return elements_of(*(name for term in TERMS.keys() - self.terms for name in TERMS[term]))


class Trial(Settings):
    structure: Structure
    fresh_start: bool
    """Whether it began from new values, and not from the best fit so far."""
    fold_errors: tuple[float, ...]
    """On each held-out fold: the geometric mean of the errors, in metres and radians alike."""
    score: float | None
    """The same over all folds, with a small charge for each part. None if it was pruned."""

    @property
    def rank(self) -> float:
        return self.score or math.inf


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
        return min(self.trials, key=lambda trial: trial.rank)
