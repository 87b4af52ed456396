"""How far a flight strayed from the path that the same policy takes in its twin."""

import numpy as np

from reeftwin.core.arrays import Floats


def path_error(flown: Floats, intended: Floats) -> dict[str, float]:
    """The horizontal distance from each flown position to the nearest point of the path, in mm."""
    points, path = (each[:, 0] + 1j * each[:, 1] for each in (flown, intended))
    legs = np.diff(path, append=path[-1])
    offsets = points[:, None] - path
    along = (offsets * legs.conj()).real / np.maximum(np.abs(legs) ** 2, 1e-18)
    distances = 1000 * np.abs(offsets - along.clip(0, 1) * legs).min(axis=1)
    median, p95, largest = np.percentile(distances, [50, 95, 100]).tolist()
    return {"median": median, "p95": p95, "max": largest}
