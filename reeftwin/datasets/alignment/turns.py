"""How a body turned between two times, about its own axes.

Turns are all that alignment compares: they don't depend on the world's frame, on the vehicle's
drifting heading, or on where the markers sit.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import binary_dilation
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Flags, Floats
from reeftwin.datasets.run import COLUMNS

_LONGEST_GAP = 0.6
_FASTEST = 10.0  # In rad/s. Anything faster is a marker flip, or a reset of the heading.
_GYRO_STEPS = 8


class Turns(Protocol):
    times: Floats

    def between(self, start: Floats, end: Floats) -> Floats:
        """Rotation vectors, NaN where there are no samples."""


class AttitudeTurns:
    """From the quaternions of a pose or an attitude stream."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.times, self._quaternions = _samples(table, COLUMNS["attitude"])
        cosines = np.einsum("ij,ij->i", self._quaternions[1:], self._quaternions[:-1])
        self._quaternions[1:] *= np.cumprod(np.where(cosines < 0, -1.0, 1.0))[:, None]
        jumped = 2 * np.arccos(np.abs(cosines).clip(max=1)) > 0.1 + _FASTEST * np.diff(self.times)
        # The curve through the samples feels a jump from one step further off.
        self._spoilt_before = np.cumsum(np.append(0, binary_dilation(jumped)))

    @cached_property
    def _curve(self) -> CubicHermiteSpline:
        slopes = np.gradient(self._quaternions, self.times, axis=0)
        return CubicHermiteSpline(self.times, self._quaternions, slopes)

    def at(self, times: Floats) -> Rotation:
        inside = np.clip(times, *self.times[[0, -1]])
        return Rotation.from_quat(self._curve(inside), scalar_first=True)

    def between(self, start: Floats, end: Floats) -> Floats:
        turns = (self.at(start).inv() * self.at(end)).as_rotvec()
        spoilt = np.diff(np.interp([start, end], self.times, self._spoilt_before), axis=0)[0] > 0
        turns[spoilt | ~(covered(self.times, start) & covered(self.times, end))] = np.nan
        return turns


class GyroTurns:
    """From the IMU stream, whose low-pass filter makes it late."""

    def __init__(self, table: pd.DataFrame, lag: float) -> None:
        times, self._rates = _samples(table, COLUMNS["imu"][:3])
        self.times = times - lag

    def between(self, start: Floats, end: Floats) -> Floats:
        step = (end - start) / _GYRO_STEPS
        total, known = Rotation.identity(len(start)), np.ones(len(start), dtype=bool)
        for index in range(_GYRO_STEPS):
            middle = start + (index + 0.5) * step
            rates = np.column_stack([np.interp(middle, self.times, axis) for axis in self._rates.T])
            total = total * Rotation.from_rotvec(rates * step[:, None])
            known &= covered(self.times, middle)
        return np.where(known[:, None], total.as_rotvec(), np.nan)


def gyro_lag(parameters: Mapping[str, float]) -> float:
    """The delay of ArduPilot's second-order Butterworth filter: 11 ms at its default of 20 Hz."""
    cutoff_hz = parameters.get("INS_GYRO_FILTER", 20.0)
    return float(np.sqrt(2) / (2 * np.pi * cutoff_hz)) if cutoff_hz > 0 else 0.0


def covered(sample_times: Floats, times: Floats) -> Flags:
    after = np.clip(np.searchsorted(sample_times, times), 1, len(sample_times) - 1)
    first, second = sample_times[after - 1], sample_times[after]
    return (first <= times) & (times <= second) & (second - first <= _LONGEST_GAP)


def _samples(table: pd.DataFrame, columns: tuple[str, ...]) -> tuple[Floats, Floats]:
    rows = table[["time", *columns]].dropna().drop_duplicates("time").to_numpy(dtype=float)
    return rows[:, 0].copy(), np.array(rows[:, 1:], order="F")
