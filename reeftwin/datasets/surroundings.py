"""What one run shows of the tank: the water's surface, and where tracked bodies stand."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats
from reeftwin.datasets.run import COLUMNS, Run
from reeftwin.datasets.stretches import SUBMERGED_DEPTH, clear_of, gaps

STILL = 0.03
"""Metres. A body that stays within this from one second to the next is at rest."""

_LONGEST_POSE_GAP = 0.5
_MOST_SCATTER = 0.05  # Metres. Beyond it, the depth isn't following the vehicle.
_SECONDS_AVERAGED = 5
_LEAST_SEEN = 0.25  # Of the frames in a good second.


class Rest(NamedTuple):
    pose: Floats
    """Where a body last stood still."""
    places: Floats
    """(second, 3) everywhere that it did."""


def surface_height(run: Run, marker_offset: ArrayLike = (0, 0, 0)) -> float | None:
    """The height of the centre of gravity plus its depth, or None if the run doesn't show it."""
    times, poses = run.samples("pose")
    depth_times, depth = run.samples("depth")
    if len(times) < 2:
        return None
    usable = (
        (depth[:, 0] > SUBMERGED_DEPTH) & (times[0] <= depth_times) & (depth_times <= times[-1])
    )
    usable &= clear_of(gaps(times, run.duration, _LONGEST_POSE_GAP), depth_times, depth_times)
    if not usable.any():
        return None
    attitude = Rotation.from_quat(poses[:, 3:], scalar_first=True)
    centre = poses[:, 2] - attitude.apply(np.array(marker_offset, dtype=float))[:, 2]
    heights = np.interp(depth_times[usable], times, centre) + depth[usable, 0]
    height = float(np.median(heights))
    return height if np.median(np.abs(heights - height)) <= _MOST_SCATTER else None


def resting_bodies(run: Run) -> dict[str, Rest | None]:
    """Each tracked body but the vehicle, by name: None if it was never seen standing still."""
    if "objects" not in run.streams:
        return {}
    bodies = run.streams["objects"].groupby("name", sort=False)
    return {str(name): _rest(rows[["time", *COLUMNS["objects"]]].dropna()) for name, rows in bodies}


def _rest(rows: pd.DataFrame) -> Rest | None:
    if rows.empty:
        return None
    # Medians over each second pass over stray frames.
    seconds = np.floor(rows["time"] - rows["time"].iloc[0])
    positions = rows[["x", "y", "z"]].groupby(seconds)
    # While a body is hidden, the few frames that claim to see it are of other markers.
    medians = positions.median()[positions.size() >= _LEAST_SEEN * positions.size().quantile(0.9)]
    steps = np.linalg.norm(np.diff(medians.to_numpy(), axis=0), axis=1)
    still = medians[np.append(len(medians) == 1, steps < STILL)]
    if still.empty:
        return None
    recent = still.tail(_SECONDS_AVERAGED)
    recent = recent[np.linalg.norm(recent - recent.iloc[-1], axis=1) < STILL]
    poses = rows.loc[seconds.isin(recent.index), list(COLUMNS["objects"])].to_numpy(
        float, copy=True
    )
    # q and −q are one attitude, so they must take one side before any median.
    quaternions = poses[:, 3:]
    usual = np.linalg.eigh(quaternions.T @ quaternions).eigenvectors[:, -1]
    quaternions[quaternions @ usual * np.copysign(1, usual[0]) < 0] *= -1
    pose = np.median(poses, axis=0)
    pose[3:] /= np.linalg.norm(pose[3:])
    return Rest(pose, still.to_numpy())
