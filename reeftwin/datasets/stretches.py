"""The stretches of a run that a fit shouldn't use, and why."""

import numpy as np
import scipy  # It loads `ndimage` on first use, which an import is spared.
from scipy.spatial.transform import Rotation

from reeftwin.core.ardusub import MANUAL
from reeftwin.core.arrays import Flags, Floats
from reeftwin.datasets.run import Run

LONGEST_GAP = 1.0
"""Measurements are interpolated across gaps of up to this many seconds."""
SUBMERGED_DEPTH = 0.2
"""Shallower than this, the hull breaks the surface."""
SLOWEST_COMMANDS = 4.0
"""Samples a second. ArduSub sends PWM at 2 unless it is asked for more."""

_ROUNDING = 1e-6
# How far one step may differ from its neighbours: an allowance for noise, and one for each second.
_POSITION_JUMP = (0.03, 1.5)
_ATTITUDE_JUMP = (0.09, 4.0)


def unusable(run: Run) -> dict[str, Floats]:
    """For each cause that applies, its spans: (start, end) in seconds from the first sample."""
    status_times, status = run.samples("status")
    depth_times, depth = run.samples("depth")
    pwm_times = run.samples("pwm")[0]
    command_times = pwm_times if len(pwm_times) else run.samples("sticks")[0]
    # Outside MANUAL the sticks go through ArduSub's controllers, so only PWM tells the thrust.
    assisted = (status[:, 1] != MANUAL) & (not len(pwm_times))
    spans = {
        "no poses": gaps(run.samples("pose")[0], run.duration, LONGEST_GAP),
        "no commands": gaps(command_times, run.duration, command_gap(command_times)),
        "PWM logged too slowly": _slow(pwm_times, run),
        "unknown marker rotation": np.array([[0.0, run.duration]] * run.info.markers_unknown),
        "pose jumps": jumps(run),
        "disarmed": spans_where(status_times, status[:, 0] == 0, run.duration),
        "at the surface": spans_where(depth_times, depth[:, 0] < SUBMERGED_DEPTH, run.duration),
        "something may be held": _laden(run),
        "sticks outside MANUAL": spans_where(status_times, assisted, run.duration),
    }
    return {cause: each for cause, each in spans.items() if len(each)}


def command_gap(times: Floats) -> float:
    """The longest that a command is taken to hold."""
    return max(LONGEST_GAP, 5 * float(np.median(np.diff(times)))) if len(times) > 1 else LONGEST_GAP


def gaps(times: Floats, duration: float, longest: float) -> Floats:
    edges = np.concatenate([[0.0], times, [duration]])
    first = np.flatnonzero(np.diff(edges) > (longest + _ROUNDING if len(times) else 0))
    return np.column_stack([edges[first], edges[first + 1]])


def spans_where(times: Floats, flags: Flags, duration: float) -> Floats:
    """Each sample's flag holds until the next sample."""
    changes = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return np.concatenate([[0.0], times[1:], [duration]])[changes].reshape(-1, 2)


def jumps(run: Run) -> Floats:
    """The steps between poses that no motion of a vehicle explains."""
    times, poses = run.samples("pose")
    if len(times) < 6:
        return np.empty((0, 2))
    seconds = np.maximum(np.diff(times), 1e-3)[:, None]
    attitudes = Rotation.from_quat(poses[:, 3:].copy(), scalar_first=True)
    moves, turns = np.diff(poses[:, :3], axis=0), (attitudes[1:] * attitudes[:-1].inv()).as_rotvec()
    jumped = np.zeros(len(seconds), dtype=bool)
    for steps, (noise, per_second) in ((moves, _POSITION_JUMP), (turns, _ATTITUDE_JUMP)):
        usual = np.column_stack(
            [scipy.ndimage.median_filter(axis, 5, mode="mirror") for axis in (steps / seconds).T]
        )
        surprise = np.linalg.norm(steps - usual * seconds, axis=1)
        jumped |= surprise > noise + per_second * seconds[:, 0]
    first = np.flatnonzero(jumped & (seconds[:, 0] <= LONGEST_GAP))
    return united([np.column_stack([times[first], times[first + 1]])])


def united(spans: list[Floats]) -> Floats:
    """Spans in order, with those that touch joined."""
    every = np.concatenate([np.empty((0, 2)), *spans])
    start, end = every[np.argsort(every[:, 0])].T
    reached = np.maximum.accumulate(end)
    first = start > np.append(-np.inf, reached)[:-1]
    return np.column_stack([start[first], reached[np.roll(first, -1)]])


def seconds_in(spans: Floats) -> float:
    return float(np.sum(spans[:, 1] - spans[:, 0]))


def clear_of(spans: Floats, start: Floats, end: Floats) -> Flags:
    """Whether each interval avoids all of the united `spans`."""
    return np.searchsorted(spans[:, 0], end) == np.searchsorted(spans[:, 1], start, side="right")


def _laden(run: Run) -> Floats:
    """From each closing of the gripper until it is told to open."""
    times, grips = run.samples("gripper")
    commanded = grips[:, 0] != 0
    return spans_where(
        np.append(0.0, times[commanded]), np.append(False, grips[commanded, 0] > 0), run.duration
    )


def _slow(times: Floats, run: Run) -> Floats:
    """Only telemetry samples PWM. A table's rows are the commands themselves, at any rate."""
    if len(times) < 2 or "status" not in run.streams:
        return np.empty((0, 2))
    intervals = scipy.ndimage.median_filter(np.diff(times), 9, mode="nearest")
    return spans_where(
        times, np.append(intervals, intervals[-1]) > 1 / SLOWEST_COMMANDS, run.duration
    )
