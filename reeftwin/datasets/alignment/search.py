"""Finding the clock offset roughly, by sliding one record of turning along the other."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import oaconvolve

from reeftwin.core.arrays import Floats
from reeftwin.datasets.alignment.turns import Turns

STEP = 0.1
LEAST_OVERLAP = 8.0

_SPAN = 0.4
_PIECE = 2400  # Steps: short enough that drift doesn't blur the match.
_MOST_PIECES = 8
_PEAKS = 40
_PEAK_WIDTH = 11


class Match(NamedTuple):
    offset: float
    """The tracker's time less the vehicle's."""
    around: float
    """The tracker's time at the middle of the stretch that matched."""
    unexplained: float
    """The share of the turning on which the two disagree."""
    evidence: float
    seconds: float


class Rates(NamedTuple):
    start: float
    values: Floats
    """(step, 3), NaN where unknown."""


def rates_of(turns: Turns) -> Rates:
    times = np.arange(turns.times[0], turns.times[-1], STEP)
    values = turns.between(times - _SPAN / 2, times + _SPAN / 2) / _SPAN
    return Rates(times[0], values)


def matches(vehicle: Rates, tracker: Rates) -> Iterator[list[Match]]:
    """For each of the liveliest pieces of the shorter record, its matches, the best first."""
    vehicle_is_shorter = len(vehicle.values) < len(tracker.values)
    shorter = vehicle if vehicle_is_shorter else tracker
    count = -(-len(shorter.values) // _PIECE)
    edges = np.linspace(0, len(shorter.values), count + 1).astype(int)
    pieces = [
        Rates(shorter.start + first * STEP, shorter.values[first:last])
        for first, last in pairwise(edges)
    ]
    pieces.sort(key=lambda piece: -np.nansum(np.abs(piece.values)))
    for piece in pieces[:_MOST_PIECES]:
        yield _slide(piece, tracker) if vehicle_is_shorter else _slide(vehicle, piece)


def _slide(vehicle: Rates, tracker: Rates) -> list[Match]:
    def correlate(of_vehicle: Floats, of_tracker: Floats) -> Floats:
        return oaconvolve(of_tracker, of_vehicle[::-1])

    ours, theirs = np.nan_to_num(vehicle.values), np.nan_to_num(tracker.values)
    ours_known, theirs_known = (1.0 - np.isnan(each.values[:, 0]) for each in (vehicle, tracker))
    seconds = correlate(ours_known, theirs_known) * STEP
    energy = correlate((ours**2).sum(1), theirs_known) + correlate(ours_known, (theirs**2).sum(1))
    products = np.array([[correlate(a, b) for b in theirs.T] for a in ours.T]).transpose(2, 0, 1)

    # The Frobenius norm ignores the markers' rotation too, and is cheap enough for every lag.
    usable = (seconds >= LEAST_OVERLAP) & (energy > 1e-6)
    likeness = np.where(usable, np.linalg.norm(products, axis=(1, 2)) / np.maximum(energy, 1e-6), 0)
    peaks = np.flatnonzero(usable & (likeness == maximum_filter1d(likeness, _PEAK_WIDTH)))
    peaks = peaks[np.argsort(-(likeness**2 * np.sqrt(np.abs(seconds)))[peaks])[:_PEAKS]]

    # Kabsch: the best rotation explains the sum of the singular values, the last one signed.
    singular = np.linalg.svd(products[peaks], compute_uv=False)
    singular[:, 2] *= np.sign(np.linalg.det(products[peaks]))
    unexplained = np.maximum(1 - 2 * singular.sum(1) / energy[peaks], 1e-4)
    found = []
    for peak, share in zip(peaks, unexplained, strict=True):
        lag = int(peak) - (len(ours) - 1)
        middle = (max(lag, 0) + min(lag + len(ours), len(theirs))) / 2
        offset = tracker.start + lag * STEP - vehicle.start
        evidence = -np.log(share) * np.sqrt(seconds[peak])
        found.append(Match(offset, tracker.start + middle * STEP, share, evidence, seconds[peak]))
    return sorted(found, key=lambda match: -match.evidence)
