"""The search: Optuna chooses a structure and a start, and least squares does the rest.

Trials run one after another, and threads share the work within each. Every trial's sampler is
seeded by its number. So neither the number of workers nor an interruption changes the result.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import optuna
import sqlalchemy
from optuna.trial import FrozenTrial, TrialState

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.progress import Advance
from reeftwin.identification.blocks import folds_of, thinned, total_seconds
from reeftwin.identification.fit import Problem
from reeftwin.identification.uncertainty import calibrated
from reeftwin.identification.unknowns import (
    ALL_PHYSICS,
    DISTURBANCES,
    PARAMETER_COUNT,
    PHYSICAL_TERMS,
    RESIDUAL,
    TERMS,
    Unknowns,
)
from reeftwin.twin.history import Structure, Trial
from reeftwin.twin.parameters import as_records, standardise

TRIALS = 18

_SEARCHED_WINDOWS = 1400  # Enough to tell structures apart; the best is then fitted to all.
_CHARGE = 0.001  # A part of the model must shrink the held-out errors by this share.
_RESIDUAL_CHARGE = 0.01  # More, since it explains nothing and widens the other intervals.
_UNDER_THE_RESIDUAL = ("lever_arms", "separate_gains")
_SCALED_AT_START = {
    "mass": ("added_mass", "added_inertia"),
    "drag": ("linear_drag", "quadratic_drag"),
    "spin_drag": ("linear_spin_drag", "quadratic_spin_drag"),
}
_FIRST_FRESH_STARTS = 2
_OPENING = ("steady", "none", *reversed(PHYSICAL_TERMS), RESIDUAL)


@dataclass(frozen=True)
class Found:
    """The best trial's problem and solution, and all of the trials."""

    problem: Problem
    point: Floats
    structure: Structure
    trials: tuple[Trial, ...]


def search(
    problem: Problem, study: optuna.Study, seed: int, trials: int, advance: Advance
) -> Found:
    """Bring `study` to `trials` finished trials."""
    sample = problem.on(thinned(problem.blocks, _SEARCHED_WINDOWS))
    if "pilot" not in study.user_attrs:
        pilot = sample.solve(sample.start_at(sample.unknowns.centre), iterations=15)
        worth = calibrated(sample, pilot).worth
        study.set_user_attr("pilot", {"point": pilot.point.tolist(), "worth": worth})
    sample = replace(sample, worth=study.user_attrs["pilot"]["worth"])
    for interrupted in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(interrupted.number, state=TrialState.FAIL)

    done = _finished(study)[:trials]
    advance(1 + len(done))
    while len(done) < trials:
        _run_trial(study, sample, done, np.random.default_rng([seed, len(done)]))
        done = _finished(study)
        advance(status=f"trial {len(done)} of {trials}")
    best = _best(done)
    structure = _structure(best)
    chosen = replace(problem.with_structure(structure), worth=sample.worth)
    return Found(chosen, np.array(best.user_attrs["point"]), structure, tuple(map(_summary, done)))


@contextmanager
def opened_study(path: Path | None, name: str) -> Iterator[optuna.Study]:
    """The study `name` in the SQLite file `path`, where it is made if need be, or one in memory."""
    users_level, storage = optuna.logging.get_verbosity(), None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            url = sqlalchemy.URL.create("sqlite", database=str(path)).render_as_string()
            try:
                storage = optuna.storages.RDBStorage(url)
            except (sqlalchemy.exc.DatabaseError, RuntimeError):
                raise ReeftwinError(f"{path}: can't be used for the study; move it away") from None
        pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=1)
        yield optuna.create_study(
            storage=storage, study_name=name, pruner=pruner, load_if_exists=True
        )
    finally:
        optuna.logging.set_verbosity(users_level)
        if storage is not None:
            storage.remove_session()
            storage.engine.dispose()


def _run_trial(
    study: optuna.Study, sample: Problem, done: list[FrozenTrial], rng: np.random.Generator
) -> None:
    study.sampler = optuna.samplers.TPESampler(seed=int(rng.integers(2**32)))
    if (opening := _opening_move(done)) and not study.get_trials(states=[TrialState.WAITING]):
        study.enqueue_trial(_parameters(opening))
    trial = study.ask()
    # The learned residual could mimic some physical parts, and hide a weak motor, say.
    implied = _UNDER_THE_RESIDUAL if trial.suggest_categorical(RESIDUAL, (True, False)) else ()
    for term in PHYSICAL_TERMS:
        if term not in implied:
            trial.suggest_categorical(term, (True, False))
    trial.suggest_categorical("disturbance", tuple(DISTURBANCES))
    structure = _structure(trial)
    problem = sample.with_structure(structure)
    # From the best fit, a structure that was tried before would only end as it did then.
    if fresh := structure in map(_structure, done):
        start = _fresh_start(trial, problem.unknowns)
    else:
        start = np.array((_best(done).user_attrs if done else study.user_attrs["pilot"])["point"])
    estimate = problem.solve(problem.start_at(start), iterations=14 if fresh else 6)

    parts = len(structure.terms) + list(DISTURBANCES).index(structure.disturbance)
    charge = _CHARGE * parts + _RESIDUAL_CHARGE * (RESIDUAL in structure.terms)
    folds, misfits = folds_of(problem.blocks), []
    for step, fold in enumerate(folds):
        # A run too short to divide can only be scored on itself.
        rest = problem.on([block for block in problem.blocks if block not in fold] or fold)
        refitted = rest.solve(estimate, iterations=2)
        misfits.append(problem.on(fold).start_at(refitted.point, estimate).misfit(fold))
        weights = [total_seconds(each) for each in folds[: step + 1]]
        score = math.exp(np.average(misfits, weights=weights) + charge)
        trial.report(score, step)
        if pruned := step < len(folds) - 1 and trial.should_prune():
            break
    trial.set_user_attr("fresh_start", fresh)
    trial.set_user_attr("fold_errors", np.exp(misfits).tolist())
    trial.set_user_attr("point", estimate.point.tolist())
    study.tell(trial, None if pruned else score, TrialState.PRUNED if pruned else None)


def _opening_move(done: list[FrozenTrial]) -> Structure | None:
    """All physics from three starts; the best so far less each part; then with the residual."""
    if len(done) <= _FIRST_FRESH_STARTS:
        return ALL_PHYSICS
    best = _structure(_best(done))
    if (move := len(done) - _FIRST_FRESH_STARTS - 1) >= len(_OPENING):
        return None
    if (part := _OPENING[move]) in DISTURBANCES:
        return best.model_copy(update={"disturbance": part})
    others = tuple(term for term in best.terms if term != part)
    return best.model_copy(update={"terms": (*others, part) if part == RESIDUAL else others})


def _fresh_start(trial: optuna.Trial, unknowns: Unknowns) -> Floats:
    start = unknowns.prior.twin.vector
    vehicle = as_records(start)
    for name, parameters in _SCALED_AT_START.items():
        factor = trial.suggest_float(f"start_{name}", 0.15, 3.0, log=True)
        for parameter in parameters:
            vehicle[parameter] *= factor
    vehicle["thrust_delay"] = trial.suggest_float("start_delay", 0.0, 0.4)
    return np.append(standardise(start), unknowns.centre[PARAMETER_COUNT:])


def _finished(study: optuna.Study) -> list[FrozenTrial]:
    return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED])


def _best(done: list[FrozenTrial]) -> FrozenTrial:
    return min(done, key=lambda trial: _summary(trial).score or math.inf)


def _parameters(structure: Structure) -> dict[str, bool | str]:
    return {
        **{term: term in structure.terms for term in TERMS},
        "disturbance": structure.disturbance,
    }


def _structure(trial: FrozenTrial | optuna.Trial) -> Structure:
    terms = tuple(term for term in TERMS if trial.params.get(term, True))
    return Structure(terms=terms, disturbance=trial.params["disturbance"])


def _summary(trial: FrozenTrial) -> Trial:
    return Trial(
        structure=_structure(trial),
        fresh_start=trial.user_attrs["fresh_start"],
        fold_errors=trial.user_attrs["fold_errors"],
        score=trial.value if trial.state == TrialState.COMPLETE else None,
    )
