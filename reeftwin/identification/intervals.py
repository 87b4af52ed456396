"""Intervals for statistics of windows, whose errors are correlated in time."""

import numpy as np

from reeftwin.core.arrays import Floats

_RESAMPLES = 1000
_FEWEST_WINDOWS = 10


def median_interval(errors: Floats) -> tuple[float, float] | None:
    """95%, by a circular block bootstrap of errors in their order. None for too few to tell."""
    count = len(errors)
    if count < _FEWEST_WINDOWS:
        return None
    block = round(count**0.5 / 1.5)
    rng = np.random.default_rng(0)
    medians = [
        np.median(errors.take(_blocks(rng, count, block), mode="wrap")) for _ in range(_RESAMPLES)
    ]
    low, high = np.quantile(medians, [0.025, 0.975]).tolist()
    return low, high


def _blocks(rng: np.random.Generator, count: int, length: int) -> np.ndarray:
    starts = rng.integers(count, size=-(-count // length))
    return (starts[:, None] + np.arange(length)).ravel()[:count]
