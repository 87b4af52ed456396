"""From runs and a prior to a twin with its ensemble: search, fit, and measure the uncertainty."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

import reeftwin
from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.cluster import Map
from reeftwin.core.progress import progress
from reeftwin.core.studies import Storage, opened_study
from reeftwin.datasets import Run
from reeftwin.identification.blocks import cut_blocks
from reeftwin.identification.fit import Estimate, Problem
from reeftwin.identification.knowledge import Prior
from reeftwin.identification.members import draw_members
from reeftwin.identification.open_water import DISTURBANCE
from reeftwin.identification.study import search
from reeftwin.identification.uncertainty import (
    DETERMINED,
    calibrated,
    contradicted,
    equivalent_noise,
    spread_of,
    uninformed,
)
from reeftwin.identification.unknowns import (
    ALL_PHYSICS,
    DISTURBANCES,
    PARAMETER_COUNT,
    UNDISTURBED,
    Unknowns,
)
from reeftwin.twin import Twin
from reeftwin.twin.dynamics import TIME_STEP
from reeftwin.twin.ensemble import Ensemble
from reeftwin.twin.history import History
from reeftwin.twin.parameters import NAMES, UPPER, standardise

_DELAY, _LAG = NAMES.index("thrust_delay"), NAMES.index("thrust_lag")
_LONGEST_DELAY_STEPS = round(UPPER[_DELAY] / TIME_STEP)


def calibrate(
    prior: Prior,
    runs: Sequence[Run],
    left_out: Sequence[dict[str, Floats]],
    *,
    remembered: Prior | None,
    seed: int,
    trials: int,
    storage: Storage,
    run: Map,
    workers: int | None,
) -> Twin:
    """`remembered` is `prior` narrowed by an earlier fit. It is used if the runs agree with it."""
    blocks = cut_blocks(runs, left_out)
    unknowns = Unknowns(prior, len(runs), not all(block.cut.free_start for block in blocks))
    first = Problem.of(UNDISTURBED, unknowns, blocks, workers=workers)
    # Kernels already use every core, and BLAS's own threads would only fight them.
    with threadpool_limits(1), progress("Fitting", trials + 5) as advance:
        with opened_study(storage, _study_name(prior, runs, seed), "minimize") as study:
            found = search(first, study, seed, trials, run, advance)

        advance(0, "all windows")
        problem = found.problem
        estimate = problem.solve(problem.start_at(found.point), iterations=5)
        advance()
        problem = calibrated(problem, estimate)
        changed: tuple[str, ...] = ()
        if remembered:
            estimate = problem.solve(estimate, iterations=4)
            changed = _names(
                contradicted(_with_all_physics(problem), estimate, remembered.covariance)
            )
            if not changed:
                problem = replace(problem, unknowns=replace(unknowns, prior=remembered))
        estimate = _past_kinks(problem, problem.solve(estimate, iterations=8, tolerance=1e-4))
        advance()
        held = uninformed(problem, estimate)
        problem = replace(problem, free=problem.free & ~held)
        estimate = problem.solve(problem.start_at(estimate.point, estimate), 6, tolerance=3e-5)
        advance(status="uncertainty")
        ensemble = _ensemble(problem, estimate, found.problem.free, seed, run)
        advance()

    fields = DISTURBANCES[found.structure.disturbance]
    disturbances = unknowns.disturbances(estimate.point).view(DISTURBANCE)[:, 0]
    history = History(
        structure=found.structure,
        trials=found.trials,
        remembered=remembered is not None and not changed,
        changed=changed,
        disturbances={
            fitted.name: {name: float(each[name]) for name in fields}
            for fitted, each in zip(runs, disturbances, strict=True)
            if fields
        },
    )
    twin = prior.twin.with_vector(unknowns.vehicles(estimate.point))
    return twin.model_copy(update={"history": history, "ensemble": ensemble})


def _past_kinks(problem: Problem, estimate: Estimate) -> Estimate:
    """Move the delay a time step at a time, each way, for as long as that fits better.

    A delay between two time steps blends their commands, which smooths them as a lag does. So the
    cost has a ridge at each whole step, and descent doesn't cross it.
    """
    best = estimate
    for direction in (1, -1) if problem.free[_DELAY] else ():
        steps = _whole_steps(problem, estimate) + direction
        while 0 <= steps < _LONGEST_DELAY_STEPS:
            moved = _refitted_at(problem, best, (steps + 0.5) * TIME_STEP)
            best = problem.cheapest([best, moved])
            if best is not moved or (_whole_steps(problem, best) - steps) * direction < 0:
                break
            steps = _whole_steps(problem, best) + direction
    return best


def _whole_steps(problem: Problem, estimate: Estimate) -> int:
    return int(problem.unknowns.vehicles(estimate.point)[_DELAY] // TIME_STEP)


def _refitted_at(problem: Problem, estimate: Estimate, delay: float) -> Estimate:
    """From that `delay`, and the lag that keeps their sum."""
    vehicle, point = problem.unknowns.vehicles(estimate.point), estimate.point.copy()
    vehicle[[_DELAY, _LAG]] = delay, vehicle[_LAG] + vehicle[_DELAY] - delay
    point[[_DELAY, _LAG]] = standardise(vehicle)[[_DELAY, _LAG]]
    return problem.solve(problem.start_at(point, estimate), iterations=6, tolerance=1e-4)


def _ensemble(
    problem: Problem, estimate: Estimate, chosen: Flags, seed: int, run: Map
) -> Ensemble | None:
    whole = _with_all_physics(replace(problem, free=chosen))
    varied = np.flatnonzero(whole.free[:PARAMETER_COUNT])
    if not len(varied):
        return None
    spread = spread_of(whole, estimate)
    wide, fitted = spread.deviations > DETERMINED, problem.free[:PARAMETER_COUNT]
    at_prior = (estimate.point == problem.unknowns.centre)[:PARAMETER_COUNT]
    intervals = spread.intervals(estimate.point)
    offsets = draw_members(whole, estimate.point, spread, seed, run)
    offsets -= problem.unknowns.vehicles(estimate.point)
    return Ensemble(
        intervals={NAMES[index]: tuple(intervals[index]) for index in varied},
        undetermined=_names(wide & ~fitted & at_prior),
        weakly_determined=_names(wide & fitted),
        noise=equivalent_noise(problem, estimate),
        offsets={
            NAMES[index]: tuple(float(f"{offset:.4g}") for offset in offsets[:, index])
            for index in varied
        },
    )


def _with_all_physics(problem: Problem) -> Problem:
    """An effect that didn't pay may still be real, so every one counts towards the uncertainty."""
    return replace(problem, free=problem.free | problem.unknowns.free_in(ALL_PHYSICS))


def _names(flags: Flags) -> tuple[str, ...]:
    return tuple(NAMES[index] for index in np.flatnonzero(flags))


def _study_name(prior: Prior, runs: Sequence[Run], seed: int) -> str:
    """The same for the same question, so that only that one is resumed."""
    twin = prior.twin
    digest = hashlib.sha256(f"{reeftwin.__version__} {twin.digest} {twin.made_by is None}".encode())
    for array in (prior.covariance, prior.free, prior.measured):
        digest.update(array.tobytes())
    for run in runs:
        digest.update(run.digest.encode())
    return f"twin-seed-{seed}-{digest.hexdigest()[:12]}"
