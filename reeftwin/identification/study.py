"""The search: Optuna chooses a structure and a start, and least squares does the rest."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from reeftwin.core.arrays import Floats
from reeftwin.core.cluster import Map
from reeftwin.core.progress import Advance
from reeftwin.core.studies import Search, run_trials
from reeftwin.identification.blocks import folds_of, thinned, total_seconds
from reeftwin.identification.fit import Problem
from reeftwin.identification.uncertainty import calibrated
from reeftwin.identification.unknowns import ALL_PHYSICS, DISTURBANCES, PARAMETER_COUNT, Unknowns
from reeftwin.twin.history import PHYSICAL_TERMS, RESIDUAL, TERMS, Structure, Trial
from reeftwin.twin.parameters import as_records, standardise

TRIALS = 18

_SEARCHED_WINDOWS = 1400  # Enough to tell structures apart; the best is then fitted to all.
_CHARGE = 0.001  # A part of the model must shrink the held-out errors by this share.
_RESIDUAL_CHARGE = 0.01  # More, since it explains nothing and widens the other intervals.
_HOPELESS = 1.005  # Times the best trial's score on the same folds.
_UNDER_THE_RESIDUAL = ("lever_arms", "separate_gains")
_SCALED_AT_START = {
    "mass": ("added_mass", "added_inertia"),
    "drag": ("linear_drag", "quadratic_drag"),
    "spin_drag": ("linear_spin_drag", "quadratic_spin_drag"),
}
_STARTS = 4
_DROPS = ("steady", "none", *reversed(PHYSICAL_TERMS))
_OPENING_WAVES, _LATER_WAVES = (_STARTS, len(_DROPS), 2), 4


@dataclass(frozen=True)
class Found:
    """The best trial's problem and solution, and all of the trials."""

    problem: Problem
    point: Floats
    structure: Structure
    trials: tuple[Trial, ...]


def search(
    problem: Problem, study: optuna.Study, seed: int, trials: int, run: Map, advance: Advance
) -> Found:
    """Bring `study` to `trials` finished trials."""
    sample = problem.on(thinned(problem.blocks, _SEARCHED_WINDOWS))
    if "pilot" not in study.user_attrs:
        fitted = sample.solve(sample.start_at(sample.unknowns.centre), iterations=15)
        worth = calibrated(sample, fitted).worth
        study.set_user_attr("pilot", {"point": fitted.point.tolist(), "worth": worth})
    pilot = study.user_attrs["pilot"]
    sample = replace(sample, worth=pilot["worth"])
    advance()

    waves = *_OPENING_WAVES, _LATER_WAVES
    plan = Search(partial(_score, sample, pilot["point"]), _opening_move, waves, seed)
    done = run_trials(study, plan, trials, run, advance)
    best = _best(done)
    structure = _structure(best)
    chosen = replace(problem.with_structure(structure), worth=sample.worth)
    return Found(chosen, np.array(best.user_attrs["point"]), structure, tuple(map(_summary, done)))


def _score(
    sample: Problem, pilot: list[float], trial: optuna.Trial, known: list[FrozenTrial], place: int
) -> float:
    # The learned residual could mimic some physical parts, and hide a weak motor, say.
    implied = _UNDER_THE_RESIDUAL if trial.suggest_categorical(RESIDUAL, (True, False)) else ()
    for term in PHYSICAL_TERMS:
        if term not in implied:
            trial.suggest_categorical(term, (True, False))
    trial.suggest_categorical("disturbance", tuple(DISTURBANCES))
    structure = _structure(trial)
    problem, best = sample.with_structure(structure), _best(known) if known else None
    # From the best fit, a structure that was tried before would only end as it did then.
    if fresh := 0 < place < _STARTS or structure in map(_structure, known):
        start = _fresh_start(trial, problem.unknowns)
    else:
        start = np.array(best.user_attrs["point"] if best else pilot)
    estimate = problem.solve(problem.start_at(start), iterations=14 if fresh else 6)
    trial.set_user_attr("fresh_start", fresh)
    trial.set_user_attr("point", estimate.point.tolist())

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
        trial.set_user_attr("fold_errors", np.exp(misfits).tolist())
        if (
            best
            and 0 < step < len(folds) - 1
            and score > _HOPELESS * best.intermediate_values[step]
        ):
            raise optuna.TrialPruned
    return score


def _opening_move(known: list[FrozenTrial], place: int) -> dict[str, bool | str] | None:
    """All physics from several starts; the best of those less each part; then less every part that
    wasn't missed, without the residual and with it."""
    if place >= sum(_OPENING_WAVES):
        return None
    terms, disturbance = set(PHYSICAL_TERMS), ALL_PHYSICS.disturbance
    if (drop := place - _STARTS) >= len(_DROPS):
        whole, drops = _best(known[:_STARTS]), dict(zip(_DROPS, known[_STARTS:], strict=True))
        terms = {term for term in terms if _best([whole, drops[term]]) is whole}
        terms |= {RESIDUAL} if drop > len(_DROPS) else set()
        disturbance = _structure(_best([whole, drops["steady"], drops["none"]])).disturbance
    elif drop >= 0:
        terms.discard(part := _DROPS[drop])
        disturbance = part if part in DISTURBANCES else disturbance
    return {**{term: term in terms for term in TERMS}, "disturbance": disturbance}


def _fresh_start(trial: optuna.Trial, unknowns: Unknowns) -> Floats:
    start = unknowns.prior.twin.vector
    vehicle = as_records(start)
    for name, parameters in _SCALED_AT_START.items():
        factor = trial.suggest_float(f"start_{name}", 0.15, 3.0, log=True)
        for parameter in parameters:
            vehicle[parameter] *= factor
    vehicle["thrust_delay"] = trial.suggest_float("start_delay", 0.0, 0.4)
    return np.append(standardise(start), unknowns.centre[PARAMETER_COUNT:])


def _best(trials: list[FrozenTrial]) -> FrozenTrial:
    return min(trials, key=lambda trial: _summary(trial).rank)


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
