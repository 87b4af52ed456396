"""Intervals for statistics of windows, whose errors are correlated in time."""

import numpy as np

from reeftwin.core.arrays import Floats

_RESAMPLES = 1000
_BATCHES = 10
_FEWEST_WINDOWS = 10


def median_interval(errors: Floats) -> tuple[float, float] | None:
    """95%, by a circular block bootstrap of errors in their order. None for too few to tell."""
    count = len(errors)
    if count < _FEWEST_WINDOWS:
        return None
    block = round(count**0.5 / 1.5)
    starts = np.random.default_rng(0).integers(count, size=(_RESAMPLES, -(-count // block), 1))
    medians = [
        np.median(
            errors.take((some + np.arange(block)).reshape(len(some), -1)[:, :count], mode="wrap"), 1
        )
        for some in np.split(starts, _BATCHES)
    ]
    low, high = np.quantile(medians, [0.025, 0.975]).tolist()
    return low, high
