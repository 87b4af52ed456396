"""Fitting the clock and the markers' rotation exactly, from a rough offset."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats
from reeftwin.datasets.alignment.turns import AttitudeTurns, GyroTurns, Turns

_SPAN = 0.5
_MOST_PAIRS = 2000
_FEWEST_PAIRS = 10
_FIRST_REACH = 120.0
_USUAL_DRIFT = 1e-4  # A poor crystal's. As a prior, it keeps brief turning from inventing drift.
_USUAL_GYRO_BIAS = 0.02
_CORRELATED = 2.0  # Neighbouring turns share samples, so the plain uncertainty is too small.


@dataclass(frozen=True)
class Clock:
    """The tracker's time less the vehicle's is `offset + drift * (tracker's time - around)`."""

    offset: float
    around: float
    drift: float = 0.0

    def offset_at(self, tracker_time: Floats | float) -> Floats | float:
        return self.offset + self.drift * (tracker_time - self.around)

    def to_vehicle(self, tracker_time: Floats) -> Floats:
        return tracker_time - self.offset_at(tracker_time)


@dataclass(frozen=True)
class Refined:
    clock: Clock
    markers_to_vehicle: Rotation
    offset_deviation: float
    rotation_deviation: float
    """In radians, about the axis that is fixed worst."""
    mismatch: float
    """The typical disagreement, over the typical turn, while the vehicle turns."""


def refine(
    vehicle: Sequence[Turns], tracker: AttitudeTurns, clock: Clock, fit_clock: bool
) -> Refined | None:
    """None if too few samples overlap. The reach grows, so that drift never outruns the fit."""
    reach = _FIRST_REACH if fit_clock else np.inf
    while True:
        refined = _refine_within(vehicle, tracker, clock, reach, fit_clock)
        if refined is None or reach > np.abs(tracker.times[[0, -1]] - clock.around).max():
            return refined
        clock, reach = refined.clock, 5 * reach


def _refine_within(
    vehicle: Sequence[Turns], tracker: AttitudeTurns, clock: Clock, reach: float, fit_clock: bool
) -> Refined | None:
    start, end = _pairs(vehicle, tracker, clock, reach)
    if len(start) < _FEWEST_PAIRS:
        return None
    tracked = tracker.between(start, end)

    def felt(source: Turns, clock: Clock) -> Floats:
        return np.nan_to_num(source.between(clock.to_vehicle(start), clock.to_vehicle(end)))

    # A rotation keeps a turn's size, so sizes that differ mark outliers before it is known.
    first = felt(vehicle[0], clock)
    differences = np.abs(np.linalg.norm(first, axis=1) - np.linalg.norm(tracked, axis=1))
    sound = differences <= 5 * np.median(differences) + 1e-3
    rotation = _kabsch(first[sound].T @ tracked[sound])

    def unpack(unknowns: Floats) -> tuple[Clock, Rotation]:
        shift, drift = unknowns[:2] * (1.0, _USUAL_DRIFT) * fit_clock
        moved = replace(clock, offset=clock.offset + shift, drift=clock.drift + drift)
        return moved, Rotation.from_rotvec(unknowns[2:5]) * rotation

    def misses(unknowns: Floats) -> Floats:
        moved, turned = unpack(unknowns)
        bias = _USUAL_GYRO_BIAS * unknowns[5:] * (end - start)[:, None]
        turns = [felt(each, moved) - bias * isinstance(each, GyroTurns) for each in vehicle]
        return np.array(turns) - turned.apply(tracked)

    unknowns = np.zeros(8)
    for _ in range(2):
        noise = 1.5 * np.median(np.abs(misses(unknowns)), axis=(1, 2), keepdims=True) + 1e-4
        fit = least_squares(
            lambda x, noise=noise: np.append(misses(x) / noise, [1e-3 * x[0], x[1], *x[5:]]),
            unknowns,
            loss="cauchy",
            f_scale=3.0,
            x_scale="jac",
            ftol=1e-6,
            max_nfev=20,
        )
        unknowns = fit.x

    clock, rotation = unpack(unknowns)
    turns, miss = felt(vehicle[0], clock), np.linalg.norm(misses(unknowns)[0], axis=1)
    sizes = np.maximum(np.linalg.norm(turns, axis=1), np.linalg.norm(tracked, axis=1))
    lively = sizes >= np.quantile(sizes, 0.8)
    # From products of the two records: either's noise alone would pass for motion.
    sound = miss <= 5 * np.median(miss) + 1e-4
    products = turns[sound].T @ rotation.apply(tracked[sound])
    weakest = np.linalg.eigvalsh(np.trace(products) * np.eye(3) - (products + products.T) / 2)[0]
    return Refined(
        clock,
        rotation,
        _CORRELATED * float(np.sqrt(np.linalg.pinv(fit.jac.T @ fit.jac)[0, 0])) * fit_clock,
        _CORRELATED * float(noise.flat[0] / np.sqrt(max(weakest, 1e-18))),
        float(np.median(miss[lively] / np.maximum(sizes[lively], 1e-9))),
    )


def _pairs(
    vehicle: Sequence[Turns], tracker: AttitudeTurns, clock: Clock, reach: float
) -> tuple[Floats, Floats]:
    """Times of tracked frames about `_SPAN` apart, which the vehicle's records cover too."""
    times = tracker.times
    low = clock.offset + max(source.times[0] for source in vehicle)
    high = clock.offset + min(source.times[-1] for source in vehicle)
    low, high = max(low, times[0], clock.around - reach), min(high, times[-1], clock.around + reach)
    wanted = np.arange(low, high, max((high - low) / _MOST_PAIRS, _SPAN / 4))
    start = np.unique(times[np.searchsorted(times, wanted)])
    end = times[np.minimum(np.searchsorted(times, start + _SPAN - 1e-3), len(times) - 1)]
    usable = (end > start) & (end - start < 2 * _SPAN)
    start, end = start[usable], end[usable]
    if not len(start):
        return start, end
    known = ~np.isnan(tracker.between(start, end)[:, 0])
    for source in vehicle:  # With room either side for the offset to move.
        turns = source.between(clock.to_vehicle(start) - 0.2, clock.to_vehicle(end) + 0.2)
        known &= ~np.isnan(turns[:, 0])
    return start[known], end[known]


def _kabsch(products: Floats) -> Rotation:
    """As `Rotation.align_vectors`, which warns of the lack of motion that is judged here."""
    left, _, right = np.linalg.svd(products)
    left[:, 2] *= np.linalg.det(left @ right)
    return Rotation.from_matrix(left @ right)
