"""Bounded, robust least squares on the windows of some blocks, by Levenberg and Marquardt's method.

An error e at a check costs log(1 + |e|² / s²), with s the median error: a Student t's loss, under
which outliers pull less the further out they are. Where a window's start is unknown, it is solved
for at every step and projected out of the Jacobian, so the unknowns don't grow with the data.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.core.workers import in_threads
from reeftwin.identification.blocks import Block, Cut, total_seconds
from reeftwin.identification.open_water import START_SIZE, Variants, pose_errors
from reeftwin.identification.unknowns import Unknowns
from reeftwin.twin.history import Structure
from reeftwin.twin.thrusters import MOUNTS

type Scales = dict[Cut, Floats]
"""The median size of the position and the attitude error at each check."""

SMALLEST_ERROR = 1e-4
"""In metres or radians: exact data must not divide by zero."""

_FIRST_WORTH = 1 / 6  # Until the jackknife has measured it.
_DIFFERENCE_STEP = 1e-6
_START_STEPS = (0.0, 1.0, 0.4, 0.1)
_LONGEST_STEP = 1.5  # In widths of the priors.
# Reweighting overstates the loss's curvature, because a weight falls as its error grows.
_CURVATURE = 0.75


@dataclass(frozen=True)
class Estimate:
    point: Floats
    corrections: Mapping[Block, Floats] = field(default_factory=dict)
    """(window, 12) to each measured start."""
    sizes: dict[Block, Floats] = field(default_factory=dict)
    """(window, check, 2) of the position and attitude errors, with NaN in spare places."""

    def scales(self, blocks: Sequence[Block]) -> Scales:
        scales = {}
        for cut in {block.cut for block in blocks}:
            sizes = np.concatenate([self.sizes[block] for block in blocks if block.cut == cut])
            # Errors grow from a measured start, and are alike throughout from a fitted one.
            sizes = sizes.reshape(-1, 1, 2) if cut.free_start else sizes
            sizes[:, np.isnan(sizes).all(axis=0)] = 1.0
            scales[cut] = np.maximum(np.nanmedian(sizes, axis=0), SMALLEST_ERROR)
        return scales

    def misfit(self, blocks: Sequence[Block]) -> float:
        """The mean logarithm of the errors' sizes, which compares fits whatever their scales."""
        means = [np.nanmean(np.log(self.sizes[block] + SMALLEST_ERROR)) for block in blocks]
        return float(np.average(means, weights=[block.seconds for block in blocks]))


class Slope(NamedTuple):
    """The Gauss-Newton model of one block's cost, over the unknowns in `columns`."""

    columns: Ints
    hessian: Floats
    gradient: Floats


class Linear(NamedTuple):
    """One block's weighted errors, as a linear function of the unknowns in `columns`."""

    columns: Ints
    weights: Floats
    errors: Floats
    jacobian: Floats
    """(unknown, error), less whatever a change of the free starts would make up for."""

    @property
    def slope(self) -> Slope:
        gradient = self.jacobian @ self.errors / _CURVATURE
        return Slope(self.columns, self.jacobian @ self.jacobian.T, gradient)


@dataclass(frozen=True)
class Problem:
    unknowns: Unknowns
    blocks: Sequence[Block]
    free: Flags
    parked: Floats
    """The values of the other unknowns."""
    worth: float
    """How many independent poses a second of the runs is worth."""
    workers: int | None = None

    @classmethod
    def of(
        cls,
        structure: Structure,
        unknowns: Unknowns,
        blocks: Sequence[Block],
        worth: float = _FIRST_WORTH,
        workers: int | None = None,
    ) -> Self:
        free, parked = unknowns.free_in(structure), unknowns.parked_in(structure)
        return cls(unknowns, blocks, free, parked, worth, workers)

    def with_structure(self, structure: Structure) -> Self:
        return self.of(structure, self.unknowns, self.blocks, self.worth, self.workers)

    def on(self, blocks: Sequence[Block]) -> Self:
        return replace(self, blocks=blocks)

    def start_at(self, point: Floats, earlier: Estimate | None = None) -> Estimate:
        """At `point`, with the free unknowns brought within their bounds, and the others parked."""
        point = np.where(self.free, point.clip(*self.unknowns.bounds), self.parked)
        return self.evaluated_at(point, earlier)

    def evaluated_at(self, point: Floats, earlier: Estimate | None = None) -> Estimate:
        """With each free start fitted to `point`, going on from an `earlier` one nearby."""
        if earlier:
            return self._moved(earlier, point, earlier.scales(self.blocks))
        unmoved = {block: np.zeros((len(block), START_SIZE)) for block in self.blocks}
        estimate = self._moved(Estimate(point, unmoved), point, None)
        for _ in range(3 * any(block.cut.free_start for block in self.blocks)):
            estimate = self._moved(estimate, point, estimate.scales(self.blocks))
        return estimate

    def solve(self, estimate: Estimate, iterations: int, tolerance: float = 3e-4) -> Estimate:
        """Descend until a step shrinks the errors by less than the share `tolerance`."""
        damping, free = 0.0, self.free
        for _ in range(iterations if free.any() else 0):
            scales = estimate.scales(self.blocks)
            cost = self._cost(estimate, scales)
            hessian, gradient = self.total(self.slopes(estimate), estimate.point)
            room = (self.unknowns.bounds - estimate.point)[:, free]
            least_damping = 1e-4 * float(np.median(np.diag(hessian))) + 0.3
            for _ in range(12):
                step = np.zeros(len(free))
                step[free] = bounded_step(hessian + damping * np.eye(free.sum()), gradient, room)
                if np.abs(step).max() <= _LONGEST_STEP:
                    moved = self._moved(estimate, estimate.point + step, scales)
                    if (gain := cost - self._cost(moved, scales)) > 0:
                        break
                damping = max(6 * damping, least_damping)
            else:
                break
            estimate, damping = moved, damping / 6
            if gain < tolerance * 6 * self.worth * total_seconds(self.blocks):
                break
        return estimate

    def cheapest(self, estimates: Sequence[Estimate]) -> Estimate:
        scales = estimates[0].scales(self.blocks)
        return min(estimates, key=lambda estimate: self._cost(estimate, scales))

    def slopes(self, estimate: Estimate) -> list[Slope]:
        scales = estimate.scales(self.blocks)
        return self.each(lambda block: self.linear_at(block, estimate, scales).slope)

    def total(self, slopes: Sequence[Slope], point: Floats) -> tuple[Floats, Floats]:
        """The Hessian and the gradient over the free unknowns, with the prior's."""
        hessian = self.unknowns.precision.copy()
        gradient = hessian @ (point - self.unknowns.centre)
        for slope in slopes:
            hessian[np.ix_(slope.columns, slope.columns)] += slope.hessian
            gradient[slope.columns] += slope.gradient
        hessian[np.diag_indices_from(hessian)] *= 1 + 1e-13  # Or rounding could make it indefinite.
        return hessian[np.ix_(self.free, self.free)], gradient[self.free]

    def each[Result](self, work: Callable[[Block], Result]) -> list[Result]:
        return in_threads(work, self.blocks, self.workers)

    def weights(self, block: Block, estimate: Estimate, scales: Scales) -> Floats:
        """(window, check, 2): the curvature of the cost in each error."""
        spread = scales[block.cut] ** 2 + estimate.sizes[block] ** 2
        return np.nan_to_num(6 * _CURVATURE * self._share(block) / spread)

    def errors(
        self, block: Block, points: Floats, corrections: Floats, weights: Floats | None = None
    ) -> Floats:
        """As `pose_errors` gives them, for `points` that hold the unknowns of the block's run.

        Given `weights`, they are scaled by their roots, and are zero in spare places.
        """
        unknowns = self.unknowns
        variants = Variants(
            unknowns.vehicles(points),
            unknowns.disturbances(points)[:, 0],
            corrections + np.zeros((len(points), 1, 1)),
        )
        errors = pose_errors(variants, MOUNTS[unknowns.prior.twin.frame], block.shots)
        if weights is not None:
            errors[:, np.isnan(block.shots.check_poses[..., 0])] = 0.0
            errors *= np.sqrt(weights)[..., None]
        return errors

    def linear_at(self, block: Block, estimate: Estimate, scales: Scales) -> Linear:
        weights = self.weights(block, estimate, scales)
        return self.linear(block, estimate.point, estimate.corrections[block], weights)

    def linear(self, block: Block, point: Floats, corrections: Floats, weights: Floats) -> Linear:
        own = self.unknowns.columns(block.run)
        columns = own[self.free[own]]
        errors, slopes, start_slopes = self._differences(
            block, point, corrections, weights, columns
        )
        if block.cut.free_start:
            slopes = slopes - _explained_by(start_slopes, slopes) @ start_slopes
        jacobian = slopes.transpose(1, 0, 2).reshape(len(columns), errors.size)
        return Linear(columns, weights, errors.ravel(), jacobian)

    def _differences(
        self, block: Block, point: Floats, corrections: Floats, weights: Floats, columns: Ints
    ) -> tuple[Floats, Floats, Floats]:
        """The weighted errors (window, error), and their slopes (window, unknown, error) in the
        unknowns at `columns` and in any free start."""
        own = self.unknowns.columns(block.run)
        count, starts = len(columns), START_SIZE * block.cut.free_start
        at_top = point[columns] + _DIFFERENCE_STEP > self.unknowns.bounds[1, columns]
        steps = np.append(np.where(at_top, -1, 1), np.ones(starts)) * _DIFFERENCE_STEP
        points = np.tile(point[own], (1 + count + starts, 1))
        points[1 + np.arange(count), np.searchsorted(own, columns)] += steps[:count]
        nudges = np.eye(len(points), START_SIZE, k=-1 - count) * _DIFFERENCE_STEP

        errors = self.errors(block, points, corrections + nudges[:, None], weights)
        errors = errors.reshape(len(points), len(block), -1)
        errors[1:] -= errors[0]
        errors[1:] /= steps[:, None, None]
        slopes = errors[1:].transpose(1, 0, 2)
        return errors[0], slopes[:, :count], slopes[:, count:]

    def _moved(self, estimate: Estimate, point: Floats, scales: Scales | None) -> Estimate:
        """At `point`. Given `scales`, each free start takes a Gauss-Newton step."""

        def sizes_with(block: Block, options: Floats) -> Floats:
            own = np.tile(point[self.unknowns.columns(block.run)], (len(options), 1))
            return np.linalg.norm(self.errors(block, own, options), axis=-1)

        def move(block: Block) -> tuple[Floats, Floats]:
            corrections = estimate.corrections[block]
            if scales is None or not block.cut.free_start:
                return corrections, sizes_with(block, corrections[None])[0]
            weights = self.weights(block, estimate, scales)
            errors, _, slopes = self._differences(block, point, corrections, weights, np.arange(0))
            step = -_explained_by(slopes, errors[:, None])[:, 0]
            # The last option begins again, for a start that was led astray by earlier parameters.
            options = np.array([*(corrections + share * step for share in _START_STEPS), 0 * step])
            sizes = sizes_with(block, options)
            best = _losses(sizes, scales[block.cut]).argmin(axis=0), np.arange(len(block))
            return options[best], sizes[best]

        corrections, sizes = zip(*self.each(move), strict=True)
        return Estimate(
            point, *(dict(zip(self.blocks, each, strict=True)) for each in (corrections, sizes))
        )

    def _cost(self, estimate: Estimate, scales: Scales) -> float:
        surprise = estimate.point - self.unknowns.centre
        return float(surprise @ self.unknowns.precision @ surprise / 2) + sum(
            3 * self._share(block) * float(_losses(estimate.sizes[block], scales[block.cut]).sum())
            for block in self.blocks
        )

    def _share(self, block: Block) -> float:
        """How much of an independent pose each of the block's checks is worth."""
        return self.worth * block.seconds / block.checks


def bounded_step(hessian: Floats, gradient: Floats, room: Floats) -> Floats:
    """The minimum of a quadratic, between the two rows of `room`."""
    root = cholesky(hessian)
    return bounded_solution(root, -solve_triangular(root, gradient, trans="T"), room)


def bounded_solution(root: Floats, target: Floats, room: Floats) -> Floats:
    return lsq_linear(root, target, bounds=tuple(room), method="bvls").x


def _losses(sizes: Floats, scales: Floats) -> Floats:
    """For each window."""
    return np.nansum(np.log1p((sizes / scales) ** 2), axis=(-2, -1))


def _explained_by(rows: Floats, targets: Floats) -> Floats:
    """In each window, the mix of `rows` that is nearest to each of `targets`."""
    gram = rows @ rows.mT
    ridge = 1e-9 * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-9
    return np.linalg.solve(gram + ridge * np.eye(START_SIZE), rows @ targets.mT).mT
