"""Prediction windows: stretches of a run, with all that is needed to predict their motion."""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.datasets.stretches import LONGEST_GAP
from reeftwin.identification.signals import Signals, attitude_of, world_turn
from reeftwin.twin.dynamics import TIME_STEP
from reeftwin.twin.simulation import LONGEST_DELAY

WARM_UP_SECONDS = 1.0

_LEAD_SECONDS = 1.2  # With no logged velocity, the poses of this long before a window give it.
_LONGEST_LEAD = 2 * LONGEST_GAP + 1e-6
_LEAD_SAMPLES = 25
_LEAD_MEMORY = 0.5  # Seconds in which a pose's weight falls by e.
# The variance of a coordinate, its rate and its unexplained acceleration, over that of its noise.
_LEAD_PRIOR = np.diag([1e6, 1e5, 1e3])


class Lead(NamedTuple):
    """Poses up to each window's start, oldest first. Spare places repeat one, with no gain."""

    steps: Floats
    """(window, sample) in time steps from the window's start, so never positive."""
    poses: Floats
    gains: Floats
    """(window, sample, 3) of a fading-memory Kalman filter, for pose, motion and acceleration."""


class Windows(NamedTuple):
    """Poses and motions are the tracked body's, laid out as in `Simulation`."""

    time_step: float
    steps: int
    start: Floats
    """Seconds from the run's first sample."""
    pwm: Floats
    """(window, step, 8), for some steps before the window and then its own."""
    voltage: Floats
    """(window, step), NaN where the run has none."""
    start_pose: Floats
    start_motion: Floats
    """Logged, or else from the last two poses alone."""
    velocity_logged: Flags
    lead: Lead
    check_steps: Ints
    """The steps after which a prediction is compared. The last is the window's end."""
    check_poses: Floats
    """(window, check, 7), NaN where unmeasured, which the last never is."""

    @property
    def earlier_steps(self) -> int:
        return self.pwm.shape[1] - self.steps


def window_starts(duration: float, horizon: float) -> Floats:
    """Multiples of `horizon`, from the first on, whose windows end within the run."""
    return horizon * np.arange(1, math.floor((duration + 1e-6) / horizon))


def cut_windows(signals: Signals, starts: Floats, horizon: float, checks: int = 1) -> Windows:
    """The windows at `starts`, less those whose measurements are missing."""
    steps = math.ceil(horizon / TIME_STEP - 1e-9)
    time_step = horizon / steps
    lead_counts = np.diff(_lead_range(signals, starts), axis=0)[0]
    velocity_logged = ~np.isnan(signals.logged_velocity(starts)[:, 0])
    measured = (
        ~np.isnan(signals.pose(starts)[:, 0] + signals.pose(starts + horizon)[:, 0])
        & (velocity_logged | (lead_counts >= 2))
        & signals.commanded(starts, starts + horizon)
    )
    starts, velocity_logged = starts[measured], velocity_logged[measured]

    earlier = math.ceil((_LONGEST_LEAD + WARM_UP_SECONDS + LONGEST_DELAY) / time_step) + 3
    edges = starts[:, None] + time_step * np.arange(-earlier, steps + 1)
    check_steps = np.unique(np.ceil(steps * np.arange(1, checks + 1) / checks)).astype(np.int64)
    start_pose = signals.pose(starts)
    logged = signals.logged_velocity(starts)
    logged[:, :3] = attitude_of(start_pose).apply(logged[:, :3])
    return Windows(
        time_step,
        steps,
        starts,
        signals.mean_pwm(edges),
        signals.voltage(edges[:, :-1]).astype(np.float32),
        start_pose,
        np.where(velocity_logged[:, None], logged, _last_motion(signals, starts)),
        velocity_logged,
        _lead(signals, starts, time_step),
        check_steps,
        signals.pose(starts[:, None] + time_step * check_steps),
    )


def _lead_range(signals: Signals, starts: Floats) -> Ints:
    """For each start, the index of the lead's first pose, and that past its last."""
    earliest, first, past_last = np.searchsorted(
        signals.pose_times, [starts - _LONGEST_LEAD, starts - _LEAD_SECONDS, starts + 1e-6]
    )
    # Where poses are sparse, reach further back for the two that a velocity needs.
    return np.array([np.maximum(np.minimum(first, past_last - 2), earliest), past_last])


def _lead(signals: Signals, starts: Floats, time_step: float) -> Lead:
    first, past_last = _lead_range(signals, starts)
    last = np.maximum(past_last - 1, 0)[:, None]
    # Where there are too many poses, keep more of the recent ones, which weigh most.
    back = np.linspace(1, 0, _LEAD_SAMPLES) ** 1.5 * np.maximum(last - first[:, None], 0)
    index = last - np.round(back).astype(int)
    ages = np.minimum(signals.pose_times[index] - starts[:, None], 0.0)
    # Each coordinate has a value, a rate and an acceleration, and all share one covariance.
    covariance = np.tile(_LEAD_PRIOR, (len(starts), 1, 1))
    gains = np.zeros((*index.shape, 3))
    distinct = np.diff(index, prepend=-1) > 0
    for sample, interval in enumerate(np.diff(ages, prepend=ages[:, :1]).T):
        seconds = interval[:, None, None]
        advance = np.eye(3) + seconds * np.eye(3, k=1) + seconds**2 / 2 * np.eye(3, k=2)
        covariance = advance @ covariance @ advance.mT * np.exp(seconds / _LEAD_MEMORY)
        gain = distinct[:, sample, None] * covariance[:, 0] / (covariance[:, :1, 0] + 1.0)
        covariance -= gain[..., None] * covariance[:, :1]
        gains[:, sample] = gain
    return Lead(ages / time_step, signals.poses[index], gains)


def _last_motion(signals: Signals, starts: Floats) -> Floats:
    """The motion between the last pose before each start and one a little earlier."""
    times = signals.pose_times
    last = np.maximum(_lead_range(signals, starts)[1] - 1, 0)
    earlier = np.maximum(np.searchsorted(times, times[last] - 0.09) - 1, 0)
    before, after = signals.poses[earlier], signals.poses[last]
    turn = attitude_of(after).apply(world_turn(before, after), inverse=True)
    seconds = np.maximum(times[last] - times[earlier], 1e-3)
    return np.hstack([after[:, :3] - before[:, :3], turn]) / seconds[:, None]
