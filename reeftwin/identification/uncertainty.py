"""How far a fit can be trusted, given that its errors are correlated in time.

The Jacobian alone would take every pose for independent, and give intervals far too narrow. A
jackknife, which leaves out one block at a time, shows how far the fit really moves with the data.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from reeftwin.core.arrays import Flags, Floats
from reeftwin.identification.blocks import total_seconds
from reeftwin.identification.fit import Estimate, Problem, bounded_step
from reeftwin.identification.unknowns import PARAMETER_COUNT
from reeftwin.twin.parameters import unstandardise

DETERMINED = 0.5
"""The runs determine a parameter if they narrow its declared prior to this share, or less."""

_UNINFORMED = 0.7  # Any wider, and the runs say less about a parameter than its prior does.
_SURPRISING = 3.5  # Standard deviations.
_FEWEST_BLOCKS = 3
_LEAST_VARIANCE = 1e-10


@dataclass(frozen=True)
class Spread:
    """A fit's uncertainty, over the `free` unknowns of its problem."""

    free: Flags
    covariance: Floats
    to_optimum: Floats
    """The step to the best fit with all of those free."""
    inflation: float
    """The jackknife's variance over the Jacobian's."""
    degrees_of_freedom: int

    @property
    def mean_squared_error(self) -> Floats:
        """With the bias of holding some unknowns still."""
        return self.covariance + np.outer(self.to_optimum, self.to_optimum)

    @property
    def deviations(self) -> Floats:
        """Of each parameter, and zero for a fixed one."""
        deviations = np.zeros(len(self.free))
        deviations[self.free] = np.sqrt(np.diag(self.mean_squared_error))
        return deviations[:PARAMETER_COUNT]

    def intervals(self, point: Floats) -> Floats:
        """(parameter, 2): 95%, in the parameters' units."""
        reach = stdtrit(self.degrees_of_freedom, 0.975) * self.deviations
        ends = unstandardise(point[:PARAMETER_COUNT] + np.outer((-1, 1), reach))
        return ends.T


def spread_of(problem: Problem, estimate: Estimate) -> Spread:
    free, slopes = problem.free, problem.slopes(estimate)
    hessian, gradient = problem.total(slopes, estimate.point)
    step = np.zeros(len(free))
    step[free] = bounded_step(
        hessian, gradient, (problem.unknowns.bounds - estimate.point)[:, free]
    )
    inverse = np.linalg.inv(hessian)
    from_prior = inverse @ problem.unknowns.precision[np.ix_(free, free)] @ inverse
    from_data, inflation, count = inverse - from_prior, 1.0, len(slopes)

    if count >= _FEWEST_BLOCKS:
        moves, place = np.empty((count, free.sum())), np.cumsum(free) - 1
        for move, slope in zip(moves, slopes, strict=True):
            without, pull, own = hessian.copy(), np.zeros(len(move)), place[slope.columns]
            without[np.ix_(own, own)] -= slope.hessian
            pull[own] = slope.gradient + slope.hessian @ step[slope.columns]
            move[:] = np.linalg.solve(without, pull)
        jackknife = (count - 1) * np.cov(moves.T, ddof=0)
        informed = np.diag(from_data) > 1e-9 * np.diag(inverse)
        if informed.any():
            inflation = float(
                np.median(np.diag(jackknife)[informed] / np.diag(from_data)[informed])
            )
        # There are fewer blocks than unknowns, so the Jacobian fills in the other directions.
        from_data = (jackknife + inflation * from_data) / 2
    # Nearly exact data would leave some variances to rounding, and even below zero.
    variances, axes = np.linalg.eigh(from_data + from_prior)
    covariance = axes * np.maximum(variances, _LEAST_VARIANCE) @ axes.T
    return Spread(free, covariance, step[free], inflation, 2 * max(count, 2))


def calibrated(problem: Problem, estimate: Estimate) -> Problem:
    """With the runs weighed against the priors by what the jackknife finds them to be worth."""
    checks = sum(block.checks for block in problem.blocks)
    worth = problem.worth / max(spread_of(problem, estimate).inflation, 1e-3)
    return replace(problem, worth=min(worth, checks / total_seconds(problem.blocks)))


def equivalent_noise(problem: Problem, estimate: Estimate) -> tuple[float, float]:
    """The white noise on 10 Hz positions and attitudes that would weigh as the fit's errors do."""
    scales = estimate.scales(problem.blocks)
    total = sum(problem.weights(b, estimate, scales).sum(axis=(0, 1)) for b in problem.blocks)
    position, attitude = np.sqrt(10 * total_seconds(problem.blocks) / total).tolist()
    return position, attitude


def uninformed(problem: Problem, estimate: Estimate) -> Flags:
    """The free parameters that the runs say too little about to move from their priors.

    They are held one at a time, since holding one can determine another: motion shows only the sum
    of the rigid body's inertia and the water's.
    """
    spread, unknowns = spread_of(problem, estimate), problem.unknowns
    covariance, index = spread.covariance.copy(), np.flatnonzero(problem.free)
    moved = (estimate.point - unknowns.centre)[index] + spread.to_optimum
    prior_variance = np.diag(np.linalg.inv(unknowns.precision[np.ix_(index, index)]))
    held = np.zeros(len(problem.free), dtype=bool)
    for _ in index:
        variance = np.diag(covariance)
        harmless = (moved**2 < variance) & (index < PARAMETER_COUNT) & ~held[index]
        shares = np.where(harmless, variance / prior_variance, 0.0)
        if shares[widest := shares.argmax()] < _UNINFORMED**2:
            break
        held[index[widest]] = True
        gain = covariance[widest] / variance[widest]
        moved, covariance = (
            moved - gain * moved[widest],
            covariance - np.outer(gain, covariance[widest]),
        )
    return held


def contradicted(problem: Problem, estimate: Estimate, earlier: Floats) -> Flags:
    """The parameters in which a fit under wide priors disagrees with their centre, given the
    covariance of the `earlier` fit that gave it. None do, if the vehicle may be the same."""
    spread, free = spread_of(problem, estimate), problem.free[:PARAMETER_COUNT]
    count = int(free.sum())
    moved = ((estimate.point - problem.unknowns.centre)[problem.free] + spread.to_optimum)[:count]
    covariance = spread.covariance[:count, :count] + earlier[np.ix_(free, free)]
    surprise = np.zeros(PARAMETER_COUNT)
    surprise[free] = np.abs(moved) / np.sqrt(np.diag(covariance))
    # A change may also show only in a combination, and then the most surprising one is named.
    jointly = moved @ np.linalg.solve(covariance, moved) > 2 * count + _SURPRISING**2
    return (surprise > _SURPRISING) | (jointly & (surprise == surprise.max()))
