"""How far a flight strayed from the path that the same policy takes in its twin."""

import numpy as np

from reeftwin.core.arrays import Floats


def path_error(flown: Floats, intended: Floats) -> dict[str, float]:
    """The horizontal distance from each flown position to the nearest point of the path, in mm.

    Both are shaped (step, 2 or more), or for a team (step, agent, 2 or more).
    """
    points, paths = (
        np.atleast_2d((each[..., 0] + 1j * each[..., 1]).T) for each in (flown, intended)
    )
    distances = 1000 * np.concatenate(list(map(_distances, points, paths, strict=True)))
    median, p95, largest = np.percentile(distances, [50, 95, 100]).tolist()
    return {"median": median, "p95": p95, "max": largest}


def _distances(points: np.ndarray, path: np.ndarray) -> Floats:
    legs = np.diff(path, append=path[-1])
    offsets = points[:, None] - path
    along = (offsets * legs.conj()).real / np.maximum(np.abs(legs) ** 2, 1e-18)
    return np.abs(offsets - along.clip(0, 1) * legs).min(axis=1)
