"""Finding damage in the timestamps that no checksum covers."""

import numpy as np

from reeftwin.core.arrays import Floats, Ints

_NEAR = 2.0  # Seconds.
_WINDOW = 15
_MOST_ALIKE = 2  # More stamps than this that agree are a pause, or a clock that was set.


def stray_stamps(seconds: Floats) -> tuple[Ints, Floats]:
    """The stamps that are alone among neighbours that agree, and the time of those neighbours."""
    steps = np.flatnonzero(np.abs(np.diff(seconds)) > _NEAR)
    suspects = np.union1d(steps, steps + 1)
    if len(seconds) < _WINDOW:
        suspects = suspects[:0]
    first = np.clip(suspects - _WINDOW // 2, 0, len(seconds) - _WINDOW)
    windows = seconds[first[:, None] + np.arange(_WINDOW)]

    agreeing = np.zeros(windows.shape, dtype=np.int8)
    for neighbour in windows.T:
        agreeing += np.abs(windows - neighbour[:, None]) <= _NEAR
    rows = np.arange(len(suspects))
    stray = (agreeing[rows, suspects - first] <= _MOST_ALIKE) & (agreeing.max(1) > _WINDOW // 3)
    distance = np.abs(np.arange(_WINDOW) - (suspects - first)[:, None])
    nearest_sound = np.where(agreeing > _WINDOW // 3, distance, _WINDOW).argmin(axis=1)
    return suspects[stray], windows[rows, nearest_sound][stray]
