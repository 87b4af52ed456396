"""Prediction windows: stretches of a run, with all that is needed to predict their motion."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.identification.signals import Signals, attitude_of, world_turn
from reeftwin.twin.dynamics import TIME_STEP
from reeftwin.twin.simulation import LONGEST_DELAY

LEAD_SECONDS = 1.2
"""With no logged velocity, the poses of this long before a window give its starting velocity."""
WARM_UP_SECONDS = 1.0

_LEAD_SAMPLES = 25
_LEAD_MEMORY = 0.25  # Seconds in which a pose's weight falls by e.
# Keeps the slope and the curvature of the fitted parabola finite when poses are few.
_LEAD_RIDGE = np.diag([1e-12, 1e-7, 1e-4])


class Lead(NamedTuple):
    """Poses up to each window's start, oldest first. Spare places repeat one, with no weight."""

    steps: Floats
    """(window, sample) in time steps from the window's start, so never positive."""
    poses: Floats
    slope_weights: Floats
    """Weights that turn values at these times into their slope at the window's start."""
    first_motion: Floats
    """(window, 6) a rough velocity and rate at the oldest pose."""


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
    """Logged, or else from the lead's poses alone."""
    velocity_logged: Flags
    lead: Lead
    check_steps: Ints
    """The steps after which a prediction is compared. The last is the window's end."""
    check_poses: Floats
    """(window, check, 7), NaN where unmeasured, which the last never is."""

    @property
    def earlier_steps(self) -> int:
        return self.pwm.shape[1] - self.steps


def window_starts(duration: float, horizon: float, stride: float) -> Floats:
    """Multiples of `stride`, from the first on, whose windows end within the run."""
    count = math.floor((duration - horizon + 1e-6) / stride)
    return stride * np.arange(1, count + 1)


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

    earlier = math.ceil((LEAD_SECONDS + WARM_UP_SECONDS + LONGEST_DELAY) / time_step) + 3
    edges = starts[:, None] + time_step * np.arange(-earlier, steps + 1)
    check_steps = np.unique(np.ceil(steps * np.arange(1, checks + 1) / checks)).astype(np.int64)
    start_pose = signals.pose(starts)
    lead, lead_motion = _lead(signals, starts, time_step)
    logged = signals.logged_velocity(starts)
    logged[:, :3] = attitude_of(start_pose).apply(logged[:, :3])
    return Windows(
        time_step,
        steps,
        starts,
        signals.mean_pwm(edges),
        signals.voltage(edges[:, :-1]).astype(np.float32),
        start_pose,
        np.where(velocity_logged[:, None], logged, lead_motion),
        velocity_logged,
        lead,
        check_steps,
        signals.pose(starts[:, None] + time_step * check_steps),
    )


def join_windows(parts: Sequence[Windows], every: int = 1) -> Windows:
    """Windows of one horizon from several runs as one set, or one in `every` of them."""

    def join(arrays: Sequence[Floats]) -> Any:
        return np.ascontiguousarray(np.concatenate(arrays)[::every])

    shared = ("time_step", "steps", "check_steps", "lead")
    joined = {
        name: join([getattr(part, name) for part in parts])
        for name in Windows._fields
        if name not in shared
    }
    leads = zip(*(part.lead for part in parts), strict=True)
    return parts[0]._replace(lead=Lead(*map(join, leads)), **joined)


def _lead_range(signals: Signals, starts: Floats) -> Ints:
    """For each start, the index of the lead's first pose, and that past its last."""
    return np.searchsorted(signals.pose_times, [starts - LEAD_SECONDS, starts + 1e-6])


def _lead(signals: Signals, starts: Floats, time_step: float) -> tuple[Lead, Floats]:
    """The poses before each start, and the motion at the start that they alone suggest."""
    first, past_last = _lead_range(signals, starts)
    last = np.maximum(past_last - 1, 0)[:, None]
    # Where there are too many poses, keep more of the recent ones, which weigh most.
    back = np.linspace(1, 0, _LEAD_SAMPLES) ** 1.5 * np.maximum(last - first[:, None], 0)
    index = last - np.round(back).astype(int)
    ages = np.minimum(signals.pose_times[index] - starts[:, None], 0.0)
    distinct = np.diff(index, prepend=-1) > 0
    poses = signals.poses[index]
    turns = world_turn(np.concatenate([poses[:, :1], poses[:, :-1]], axis=1), poses)
    path = np.concatenate([poses[..., :3] - poses[:, :1, :3], np.cumsum(turns, axis=1)], axis=2)

    def motion_at(times: Floats, pose: Floats) -> Floats:
        motion = np.einsum("ws,wsc->wc", _slope_weights(times, distinct), path)
        motion[:, 3:] = attitude_of(pose).apply(motion[:, 3:], inverse=True)
        return motion

    first_motion = motion_at(ages - ages[:, :1], poses[:, 0])
    lead = Lead(ages / time_step, poses, _slope_weights(ages, distinct), first_motion)
    return lead, motion_at(ages, poses[:, -1])


def _slope_weights(times: Floats, used: Flags) -> Floats:
    """Weights that give the slope at time zero of a parabola fitted to values at `times`."""
    basis = np.stack([np.ones_like(times), times, times**2 / 2], axis=1)
    weighted = basis * (used * np.exp(-np.abs(times) / _LEAD_MEMORY))[:, None]
    return np.linalg.solve(weighted @ basis.mT + _LEAD_RIDGE, weighted)[:, 1].copy()
