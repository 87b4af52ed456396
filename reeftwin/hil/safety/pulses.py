"""Gentle pulses on each axis, before the autopilot takes over.

At rest nothing shows how the marker body is turned, or that a motor is reversed or dead, and
either would make the autopilot run away.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from reeftwin.core.ardusub import FACTORS, STICKS, Frame
from reeftwin.core.arrays import Floats
from reeftwin.core.frames import NED
from reeftwin.datasets.alignment.turns import AttitudeTurns, GyroTurns
from reeftwin.datasets.run import COLUMNS
from reeftwin.hil.safety.limits import LONGEST_LATENCY
from reeftwin.hil.safety.stopping import Stopped

_STICK = 0.15
_SECONDS_EACH = 1.0
_ORDER = ("yaw", "forward", "roll", "lateral", "pitch", "up")
_TAIL = 0.3
SECONDS = len(_ORDER) * _SECONDS_EACH + _TAIL
_FREE_DRIFT, _HOLD_SECONDS, _HOLD_GAIN = 0.12, 1.5, 1.5  # m, s, and stick for each metre.

_STEP = 0.02
_LEAST_RESPONSE = 0.15  # In rad/s² at the pulses' size. A BlueROV2 gives about ten times this.
_FAULT_COST = 0.035  # How much better a fault must explain the response than unequal motors do.
_WORST_MISFIT = 0.1
_WORST_MISMATCH = 0.5


def pulse_sticks(seconds: float) -> Floats:
    """Out, back for twice as long, and out again, which leaves the vehicle at rest where it was."""
    sticks = np.zeros(len(STICKS))
    index, phase = divmod(seconds / _SECONDS_EACH, 1.0)
    if 0 <= index < len(_ORDER):
        sticks[STICKS.index(_ORDER[int(index)])] = -_STICK if 0.25 <= phase < 0.75 else _STICK
    return sticks


def holding_sticks(risen: float, rising: float) -> Floats:
    """What keeps a heavy or light vehicle near the height where it began. Height needs no markers'
    axes. It adds at most a pulse's strength, since the motors may yet prove reversed."""
    heading_for = risen + _HOLD_SECONDS * rising
    astray = heading_for - np.clip(heading_for, -_FREE_DRIFT, _FREE_DRIFT)
    return np.clip(-_HOLD_GAIN * astray, -_STICK, _STICK) * (np.array(STICKS) == "up")


@dataclass(frozen=True)
class Response:
    """What was sent and measured during the pulses. Each row starts with its time."""

    sticks: Floats
    inertial: Floats
    """The gyro, and the vertical in the vehicle's axes."""
    poses: Floats


def check_motors(response: Response, frame: Frame) -> None:
    """Raise if a motor is reversed or dead, naming it.

    With sound motors a stick turns the vehicle only about its own axis. A bad one couples the
    sticks of its group, with signs that tell which it is. Only the gyro is needed for that.
    """
    turning, factors = _turning_by_stick(response), FACTORS[frame]
    for motors in (np.arange(4), np.arange(4, len(factors))):
        sticks = np.flatnonzero(factors[motors].any(axis=0))
        axes = sticks[sticks >= STICKS.index("roll")]
        measured = turning[np.ix_(axes - STICKS.index("roll"), sticks)]
        group = f"motors {motors[0] + 1}-{motors[-1] + 1}"
        if np.abs(measured).max() < _LEAST_RESPONSE:
            raise Stopped(f"{group} barely turned the vehicle; check them, and that it is free")
        gains, misfit = _likeliest_gains(
            measured, factors[motors][:, axes], factors[motors][:, sticks]
        )
        if misfit > _WORST_MISFIT:
            raise Stopped(f"{group} don't answer the sticks as they should; check their directions")
        faults = [
            f"motor {motor + 1} is {'reversed' if gain else 'dead'}"
            for motor, gain in zip(motors, gains, strict=True)
            if gain != 1
        ]
        if faults:
            raise Stopped(" and ".join(faults))


def marker_rotation(response: Response, gyro_lag: float) -> Rotation:
    """From the marker body's axes to the vehicle's: both felt the same turns, and the same up."""
    inertial, poses = response.inertial, response.poses
    gyro = GyroTurns(pd.DataFrame(inertial[:, :4], columns=["time", *COLUMNS["imu"][:3]]), gyro_lag)
    tracker = AttitudeTurns(pd.DataFrame(poses, columns=["time", *COLUMNS["pose"]]))
    start = tracker.times
    end = start[np.searchsorted(start, start + 0.3).clip(max=len(start) - 1)]
    tracked, tracked_up = tracker.between(start, end), tracker.at(start).inv().apply([0, 0, 1.0])

    def attempt(delay: float) -> tuple[float, float, Rotation]:
        felt = gyro.between(start - delay, end - delay)
        known = ~np.isnan(felt[:, 0] + tracked[:, 0])
        up = np.column_stack(
            [np.interp(start - delay, inertial[:, 0], axis) for axis in inertial.T[4:]]
        )
        rotation, misfit = Rotation.align_vectors(
            np.vstack([felt[known], up[known]]), np.vstack([tracked[known], tracked_up[known]])
        )
        return misfit / np.linalg.norm(felt[known]), delay, rotation

    mismatch, delay, rotation = min(map(attempt, np.arange(-0.06, 0.3, 0.03)), key=lambda a: a[0])
    if not mismatch < _WORST_MISMATCH:
        raise Stopped(
            "the tracked body didn't turn as the vehicle did; check its name, and QTM's up axis"
        )
    if delay > LONGEST_LATENCY:
        raise Stopped(f"poses come {1000 * delay:.0f} ms late; turn off any filter in QTM")
    return rotation


def _turning_by_stick(response: Response) -> Floats:
    """(roll, pitch or yaw; stick) the angular acceleration for a pulse, in ArduSub's signs."""
    sent, inertial = response.sticks, response.inertial
    times = np.arange(sent[0, 0], sent[-1, 0], _STEP)
    felt = np.column_stack([np.interp(times, inertial[:, 0], axis) for axis in inertial.T[1:]])
    rates, up = NED.body_vector(felt[:, :3]), felt[:, 3:]

    def smooth(values: Floats, order: int = 0) -> Floats:
        return gaussian_filter1d(values, 3, axis=0, order=order, mode="nearest") / _STEP**order

    def regress(lag: float) -> tuple[float, Floats]:
        held = sent[np.maximum(np.searchsorted(sent[:, 0], times - lag) - 1, 0), 1:] / _STICK
        rows, misfit = [], 0.0
        for axis, lean in enumerate((up[:, 1], up[:, 0], 0 * times)):
            # Damping, the righting moment and any steady moment are fitted too, and thrown away.
            causes = smooth(np.column_stack([held, rates[:, axis], lean, np.ones_like(times)]))
            acceleration = smooth(rates[:, axis], order=1)
            effects = np.linalg.lstsq(causes, acceleration)[0]
            misfit += np.var(acceleration - causes @ effects)
            rows.append(effects[: len(STICKS)])
        return misfit, np.array(rows)

    # Under a quarter of the pulses' period, or a late answer could pass for a reversed one.
    return min(map(regress, np.arange(0.04, 0.25, 0.02)), key=lambda fit: fit[0])[1]


def _likeliest_gains(measured: Floats, axes: Floats, sticks: Floats) -> tuple[Floats, float]:
    """Each motor as 1, 0 or -1. Rows are compared by direction, since the inertias are unknown."""
    gains = np.array(list(itertools.product((1.0, 0.0, -1.0), repeat=len(axes))))
    expected = np.einsum("ma,gm,ms->gas", axes, gains, sticks)
    expected /= np.maximum(np.linalg.norm(expected, axis=2, keepdims=True), 1e-9)
    directions = measured / np.linalg.norm(measured, axis=1, keepdims=True)
    misfits = np.mean(1 - np.sum(expected * directions, axis=2), axis=1)
    best = np.argmin(misfits + _FAULT_COST * (gains != 1).sum(axis=1))
    return gains[best], float(misfits[best])
