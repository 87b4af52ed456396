"""Time to reach the same loss: the fit's solver beside Optuna's CMA-ES alone.

    python benchmarks/fit_speed.py RUN... [--limit SECONDS] [--sigma WIDTHS...] [--identify]

Both start at the published twin, with the same unknowns, bounds, priors, windows, kernel and
threads. The runs must log velocities, or CMA-ES would have to find every window's start as well.
"""

import argparse
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import optuna
from threadpoolctl import threadpool_limits

from reeftwin.core.lanes import LANES
from reeftwin.core.workers import core_count
from reeftwin.datasets import check
from reeftwin.datasets.run import load_runs
from reeftwin.identification import Known, identify
from reeftwin.identification.blocks import cut_blocks, thinned
from reeftwin.identification.fit import Problem
from reeftwin.identification.unknowns import DISTURBANCES, Unknowns
from reeftwin.twin import load_twin
from reeftwin.twin.history import PHYSICAL_TERMS, Structure

WINDOWS = 1400  # As many as the search over models uses.
SHARES_OF_THE_FALL = (0.5, 0.75, 0.9, 0.95, 0.99, 0.999)


class Progress(NamedTuple):
    seconds: np.ndarray
    losses: np.ndarray

    def time_to(self, loss):
        """Infinite if it never got there."""
        return self.seconds[self.losses <= loss].min(initial=np.inf)


@dataclass(frozen=True)
class Watched(Problem):
    """Notes when each iteration begins, and where."""

    visits: list = field(default_factory=list)

    def slopes(self, estimate):
        self.visits.append((time.perf_counter(), estimate.point))
        return super().slopes(estimate)


def solved(problem):
    """The solver's estimate from the priors' centre, and the times and points on its way there."""
    watched = Watched(**vars(problem))
    began = time.perf_counter()
    estimate = watched.solve(watched.start_at(problem.unknowns.centre), 100, tolerance=3e-5)
    times, points = zip(*watched.visits, (time.perf_counter(), estimate.point), strict=True)
    return estimate, np.array(times) - began, np.array(points)


def losses(problem, points, scales):
    """The solver's own cost, for many points in one pass of the kernel."""

    def of_block(block):
        own = points[:, problem.unknowns.columns(block.run)]
        errors = problem.errors(block, own, np.zeros((len(block), 12)))
        squares = np.einsum("...i,...i", errors, errors) / scales[block.cut] ** 2
        share = problem.worth * block.seconds / block.checks
        return 3 * share * np.nansum(np.log1p(squares), axis=(1, 2, 3))

    surprises = points - problem.unknowns.centre
    priors = (surprises @ problem.unknowns.precision * surprises).sum(axis=1) / 2
    return priors + sum(problem.each(of_block))


def cma_es(problem, start, scales, sigma, limit, seed):
    """Each generation's best loss: by the clock, and by the time spent on losses alone."""
    free = problem.free
    lower, upper = problem.unknowns.bounds[:, free] - start[free]
    # Optuna scales every range to one, so only equal ranges keep the standardised coordinates.
    reach = max(-lower.min(), upper.max())
    space = {
        f"x{index:03}": optuna.distributions.FloatDistribution(-reach, reach)
        for index in range(free.sum())
    }
    sampler = optuna.samplers.CmaEsSampler(
        x0=dict.fromkeys(space, 0.0), sigma0=sigma / (2 * reach), popsize=LANES, seed=seed
    )
    study = optuna.create_study(sampler=sampler)
    # The sampler learns the search space from a finished trial, and is random until it has one.
    first = float(losses(problem, start[None], scales)[0])
    study.add_trial(
        optuna.trial.create_trial(
            params=dict.fromkeys(space, 0.0), distributions=space, value=first
        )
    )

    rows, evaluating, began = [], 0.0, time.perf_counter()
    while time.perf_counter() - began < limit:
        trials = [study.ask(space) for _ in range(LANES)]
        asked = np.array([list(map(trial.params.get, space)) for trial in trials])
        allowed = asked.clip(lower, upper)
        points = np.tile(start, (LANES, 1))
        points[:, free] += allowed
        before = time.perf_counter()
        values = losses(problem, points, scales)
        evaluating += time.perf_counter() - before
        rows.append((time.perf_counter() - began, evaluating, values.min()))
        # Beyond a bound the loss is flat, so a penalty leads back.
        for trial, value in zip(trials, values + ((asked - allowed) ** 2).sum(1), strict=True):
            study.tell(trial, value)
    clock, evaluation, best = np.transpose(rows)
    return Progress(clock, best), Progress(evaluation, best)


def as_time(seconds):
    return f"{seconds:.3g} s" if np.isfinite(seconds) else "never"


def as_ratio(ours, theirs, given):
    """A bound, where the other side didn't get there in the time that it was `given`."""
    if not np.isfinite(ours):
        return "-"
    return f"{ours / theirs:.2g}" if np.isfinite(theirs) else f"< {ours / given:.2g}"


def print_race(ours, clock, evaluation):
    first, last, reached = ours.losses[0], ours.losses.min(), clock.losses.min()
    print(
        f"  {len(clock.losses)} generations in {clock.seconds[-1]:.0f} s, "
        f"{evaluation.seconds[-1]:.0f} s of it on losses; its best, {reached:.1f}, "
        f"after {as_time(clock.time_to(reached))}"
    )
    if reached > last:
        print(f"  It never reached the solver's {last:.1f}.")
    levels = [(first - share * (first - last), f"{share:.1%}") for share in SHARES_OF_THE_FALL]
    levels += [(last, "solver's best"), (reached, "CMA-ES's best")]
    row = "  {:>13} {:>8} {:>9} {:>9} {:>9}   {:>12} {:>9}".format
    print(row("of the fall", "loss", "solver", "CMA-ES", "ratio", "losses alone", "ratio"))
    for loss, name in sorted(levels, reverse=True):
        cells = [as_time(ours.time_to(loss))]
        for theirs in (clock, evaluation):
            seconds = theirs.time_to(loss)
            cells += [as_time(seconds), as_ratio(ours.time_to(loss), seconds, theirs.seconds[-1])]
        print(row(name, f"{loss:.1f}", *cells), flush=True)


def race(runs, disturbance, sigmas, limit, seed):
    blocks = thinned(cut_blocks(runs, [check(run).left_out for run in runs]), WINDOWS)
    if any(block.cut.free_start for block in blocks):
        raise SystemExit("Every run must log its velocities.")
    prior = Known().applied_to(load_twin(frame=runs[0].info.frame))
    structure = Structure(terms=PHYSICAL_TERMS, disturbance=disturbance)
    problem = Problem.of(structure, Unknowns(prior, len(runs), velocity_logged=True), blocks)
    print(
        f"{problem.free.sum()} unknowns, {sum(map(len, blocks))} windows, {core_count()} threads",
        flush=True,
    )

    # The solver rescales its loss as the errors shrink. CMA-ES needs one that stays put, so both
    # are judged with the last scales. Finding them also compiles the kernel.
    estimate = solved(problem)[0]
    scales = estimate.scales(blocks)
    _, seconds, points = solved(problem)
    ours = Progress(seconds, losses(problem, points, scales))
    np.testing.assert_allclose(ours.losses[-1], problem._cost(estimate, scales))
    print(
        f"Solver: from {ours.losses[0]:.1f} to {ours.losses.min():.1f} "
        f"in {len(points) - 1} iterations, {as_time(seconds[-1])}"
    )
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # Optuna means to drop both, but without them CMA-ES would start far worse off.
    warnings.filterwarnings("ignore", "`(x0|sigma0)` has been deprecated")
    for sigma in sigmas:
        print(f"CMA-ES with σ = {sigma:g} of the priors' widths:", flush=True)
        print_race(ours, *cma_es(problem, points[0], scales, sigma, limit, seed))


def time_identify(runs):
    identify(runs[0], trials=1)  # Compiles the other kernels.
    began = time.perf_counter()
    identify(runs)
    print(f"The whole default identify: {as_time(time.perf_counter() - began)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    parser.add_argument("--limit", type=float, default=120, help="seconds for each CMA-ES study")
    parser.add_argument(
        "--sigma", type=float, nargs="*", default=[0.5], help="in priors' widths; a study for each"
    )
    parser.add_argument("--disturbance", choices=DISTURBANCES, default="none", help="in each run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--identify", action="store_true", help="also time the whole identify")
    options = parser.parse_args()
    runs = load_runs(options.runs)
    with threadpool_limits(1):  # As in `identify`.
        race(runs, options.disturbance, options.sigma, options.limit, options.seed)
    if options.identify:
        time_identify(runs)


if __name__ == "__main__":
    main()
