"""The search: Optuna chooses where to start, and each trial descends by least squares."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import optuna
from threadpoolctl import threadpool_limits

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.progress import progress
from reeftwin.datasets import Run
from reeftwin.datasets.quality import describe
from reeftwin.datasets.stretches import clear_of, united, unusable
from reeftwin.identification.fit import Problem
from reeftwin.identification.knowledge import Prior
from reeftwin.identification.signals import Signals
from reeftwin.identification.windows import (
    LEAD_SECONDS,
    Windows,
    cut_windows,
    join_windows,
    window_starts,
)
from reeftwin.twin import Twin
from reeftwin.twin.parameters import LOWER, UPPER, as_records

HORIZON = 2.0
TRIALS = 8

_CHECKS = 4
_TRIAL_WINDOWS = 300  # Enough to tell starts apart; the best one is then fitted to all.
_POLISHES = 3
# Errors are correlated in time, so this many seconds count as one independent observation.
_INDEPENDENT_SECONDS = 6.0
# What the model lacks doesn't average out, so a long log must not overwhelm the priors.
_MOST_OBSERVATIONS = 150
_SCALED_AT_START = {
    "mass": ("added_mass", "added_inertia"),
    "drag": ("linear_drag", "quadratic_drag"),
    "spin_drag": ("linear_spin_drag", "quadratic_spin_drag"),
}


def search(prior: Prior, runs: Sequence[Run], seed: int, trials: int = TRIALS) -> Floats:
    """The parameter vector that best predicts `runs`."""
    # Overlapping windows get more out of a short recording.
    stride = HORIZON / int(np.clip(1500 // sum(run.duration for run in runs), 1, 4))
    parts = [_fitting_windows(run, stride) for run in runs]
    count = sum(len(part.start) for part in parts)
    independence = min(stride / _INDEPENDENT_SECONDS, _MOST_OBSERVATIONS / count)
    every = math.ceil(count / _TRIAL_WINDOWS)
    sample = Problem(prior, join_windows(parts, every), independence * every)

    # Kernels already use every core, and BLAS's own threads would only fight them.
    with _quiet_optuna(), threadpool_limits(1), progress("Fitting", trials + _POLISHES) as advance:
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=seed)
        )
        study.enqueue_trial(
            dict.fromkeys(_SCALED_AT_START, 1.0) | {"delay": prior.twin.record["thrust_delay"]}
        )

        def objective(trial: optuna.Trial) -> float:
            start = np.where(prior.free, _starting_point(trial, prior.twin), prior.twin.vector)
            rough = sample.solve(start, evaluations=8)
            fit = sample.solve(rough.vector, evaluations=6)
            trial.set_user_attr("parameters", fit.vector.tolist())
            advance()
            return fit.loss

        study.optimize(objective, n_trials=trials)
        best = np.array(study.best_trial.user_attrs["parameters"])
        whole = Problem(prior, join_windows(parts), independence)
        for _ in range(_POLISHES):  # Each starts with the errors' scales that the last one left.
            best = whole.solve(best, evaluations=12, tolerance=1e-4).vector
            advance()
    return best


def _fitting_windows(run: Run, stride: float) -> Windows:
    starts = window_starts(run.duration, HORIZON, stride)
    left_out = unusable(run)
    lead = 0.0 if "velocity" in run.streams else LEAD_SECONDS
    starts = starts[clear_of(united(list(left_out.values())), starts - lead, starts + HORIZON)]
    windows = cut_windows(Signals(run), starts, HORIZON, _CHECKS)
    if not len(windows.start):
        causes = "; ".join(describe(left_out)) or f"it lasts only {run.duration:.1f} s"
        raise ReeftwinError(f"{run.name}: no usable stretch is long enough to fit: {causes}")
    return windows


def _starting_point(trial: optuna.Trial, prior: Twin) -> Floats:
    start = prior.vector
    vehicle = as_records(start)
    for name, parameters in _SCALED_AT_START.items():
        factor = trial.suggest_float(name, 0.15, 3.0, log=True)
        for parameter in parameters:
            vehicle[parameter] *= factor
    vehicle["thrust_delay"] = trial.suggest_float("delay", 0.0, 0.4)
    return np.clip(start, LOWER, UPPER)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    users_level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(users_level)
