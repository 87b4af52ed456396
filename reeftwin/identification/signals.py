"""A run's measurements at any time."""

from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.ardusub import MOTORS, PWM_NEUTRAL
from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.mixer import mix
from reeftwin.datasets import Run
from reeftwin.datasets.stretches import LONGEST_GAP, command_gap

_SAME_TIME = 1e-6
_DIFFERENCE_SPAN = 0.2


def attitude_of(poses: Floats) -> Rotation:
    """The rotations in poses shaped (..., 7), with no rotation where a pose is missing."""
    quaternions = np.where(np.isnan(poses[..., 3:]), (1.0, 0.0, 0.0, 0.0), poses[..., 3:])
    return Rotation.from_quat(quaternions, scalar_first=True)


def world_turn(start: Floats, end: Floats) -> Floats:
    """The rotation vector from one pose to another, in the world's axes."""
    turn = (attitude_of(end) * attitude_of(start).inv()).as_rotvec()
    return np.where(np.isnan(start[..., 3:4] + end[..., 3:4]), np.nan, turn)


class Signals:
    """Times count from the run's first sample. What wasn't measured is NaN."""

    def __init__(self, run: Run) -> None:
        self.pose_times, self.poses = run.samples("pose")
        self._velocity = run.samples("velocity")
        self._voltage = run.samples("battery")
        self.command_times, self.pwm = run.samples("pwm")
        if not len(self.pwm):
            self.command_times, sticks = run.samples("sticks")
            self.pwm = mix(sticks, run.info.frame)
        if len(self.poses) < 2:
            raise ReeftwinError(f"{run.name}: has no poses, so there is no motion to predict")
        if len(self.pwm) < 2:
            raise ReeftwinError(f"{run.name}: has neither PWM nor sticks to drive a twin with")

    @cached_property
    def middle(self) -> Floats:
        return self.poses[:, :3].mean(axis=0)

    def pose(self, times: Floats) -> Floats:
        before, after, share = _neighbours(self.pose_times, times)
        first, second = self.poses[before], self.poses[after]
        position = first[..., :3] + share * (second[..., :3] - first[..., :3])
        turn = Rotation.from_rotvec(np.nan_to_num(share) * world_turn(first, second))
        attitude = (turn * attitude_of(first)).as_quat(scalar_first=True)
        return np.where(np.isnan(share), np.nan, np.concatenate([position, attitude], axis=-1))

    def logged_velocity(self, times: Floats) -> Floats:
        """u, v, w, p, q and r."""
        return _interpolate(*self._velocity, times)

    def velocity(self, times: Floats) -> Floats:
        """Logged, or else from poses on both sides: to judge predictions by, never to start one."""
        before, after = (self.pose(times + side * _DIFFERENCE_SPAN / 2) for side in (-1, 1))
        to_body = attitude_of(self.pose(times)).inv()
        changes = after[..., :3] - before[..., :3], world_turn(before, after)
        derived = np.concatenate([to_body.apply(change) for change in changes], axis=-1)
        logged = self.logged_velocity(times)
        return np.where(np.isnan(logged), derived / _DIFFERENCE_SPAN, logged)

    def voltage(self, times: Floats) -> Floats:
        sample_times, volts = self._voltage
        if not len(volts):
            return np.full(times.shape, np.nan)
        return np.interp(times, sample_times, volts[:, 0])

    def mean_pwm(self, edges: Floats) -> Floats:
        """The mean between neighbouring `edges`, with each command held until the next."""
        times, totals = self._pwm_integral
        means = np.empty((*edges.shape[:-1], edges.shape[-1] - 1, MOTORS), dtype=np.float32)
        for motor in range(MOTORS):
            change = np.diff(np.interp(edges, times, totals[motor]))
            means[..., motor] = PWM_NEUTRAL + change / np.diff(edges)
        return means

    @cached_property
    def _pwm_integral(self) -> tuple[Floats, Floats]:
        times = np.append(self.command_times, self.command_times[-1] + 2 * LONGEST_GAP)
        held = (self.pwm.T - PWM_NEUTRAL) * np.diff(times)
        return times, np.ascontiguousarray(np.pad(np.cumsum(held, axis=1), ((0, 0), (1, 0))))

    def commanded(self, start: Floats, end: Floats) -> Flags:
        """Whether the commands were logged throughout each span."""
        times = self.command_times
        longest = command_gap(times) + _SAME_TIME
        holes_before = np.append(0, np.cumsum(np.diff(times, append=times[-1]) > longest))
        first = np.searchsorted(times, start + _SAME_TIME) - 1
        past_last = np.searchsorted(times, end - _SAME_TIME)
        no_hole = holes_before[past_last] == holes_before[first]
        return (first >= 0) & (end <= times[-1] + LONGEST_GAP) & no_hole


def _interpolate(sample_times: Floats, values: Floats, times: Floats) -> Floats:
    if not len(values):
        return np.full((*times.shape, values.shape[1]), np.nan)
    before, after, share = _neighbours(sample_times, times)
    return values[before] + share * (values[after] - values[before])


def _neighbours(sample_times: Floats, times: Floats) -> tuple[Ints, Ints, Floats]:
    """The samples either side of each time, and how far between them it lies: NaN in a gap."""
    before = np.maximum(np.searchsorted(sample_times, times + _SAME_TIME) - 1, 0)
    since = times - sample_times[before]
    on_sample = np.abs(since) <= _SAME_TIME
    after = np.where(on_sample, before, np.minimum(before + 1, len(sample_times) - 1))
    span = sample_times[after] - sample_times[before]
    bridged = (since > 0) & (span > 0) & (span <= LONGEST_GAP + _SAME_TIME)
    share = np.divide(since, span, out=np.where(on_sample, 0.0, np.nan), where=bridged)
    return before, after, share[..., None]
