"""The runs to fit, cut into blocks: stretches long enough that their errors are independent.

A block is the unit of work for a thread, of cross-validation, and of the jackknife.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import Run
from reeftwin.datasets.quality import describe
from reeftwin.datasets.stretches import united
from reeftwin.identification.open_water import Shots
from reeftwin.identification.signals import Signals, attitude_of
from reeftwin.identification.windows import WARM_UP_SECONDS
from reeftwin.twin.dynamics import TIME_STEP
from reeftwin.twin.simulation import LONGEST_DELAY

FOLDS = 4
WARM_UP_STEPS = round(WARM_UP_SECONDS / TIME_STEP)
EARLIER_STEPS = WARM_UP_STEPS + math.ceil(LONGEST_DELAY / TIME_STEP) + 2
"""Of commands before each window."""

_BLOCKS = 48
_SHORTEST_BLOCK = 6.0
_SETTLING_SECONDS = 0.5  # After an unusable stretch, until the thrust follows the logged commands.
_AMPLE_SECONDS = 1500  # With less, overlapping windows get more out of the runs.


@dataclass(frozen=True)
class Cut:
    """How windows are cut from a kind of run."""

    seconds: float
    check_times: tuple[float, ...]
    most_overlap: int
    free_start: bool
    """Whether each window's starting state is estimated along with the parameters."""


LOGGED_START = Cut(2.0, (0.5, 1.0, 1.5, 2.0), 4, free_start=False)
FREE_START = Cut(3.0, tuple(np.arange(30) / 10), 2, free_start=True)


@dataclass(frozen=True, eq=False)
class Block:
    run: int
    """Its index among the fitting runs."""
    cut: Cut
    shots: Shots
    seconds: float
    """How much of the run it stands for."""

    def __len__(self) -> int:
        return len(self.shots.pwm)

    @cached_property
    def checks(self) -> int:
        return int(np.isfinite(self.shots.check_poses[..., 0]).sum())


def cut_blocks(runs: Sequence[Run], left_out: Sequence[dict[str, Floats]]) -> list[Block]:
    """`left_out` has each run's unusable spans, by cause."""
    spans = [_usable(run, causes) for run, causes in zip(runs, left_out, strict=True)]
    total = sum(float(np.diff(each).sum()) for each in spans)
    length = max(total / _BLOCKS, min(_SHORTEST_BLOCK, total / FOLDS), FREE_START.seconds)
    blocks = []
    for index, (run, usable) in enumerate(zip(runs, spans, strict=True)):
        signals = Signals(run)
        logged = np.mean(~np.isnan(signals.logged_velocity(signals.pose_times)[:, 0])) > 0.9
        cut = LOGGED_START if logged else FREE_START
        overlap = min(max(_AMPLE_SECONDS // max(total, 1), 1), cut.most_overlap)
        found = [
            block
            for pieces in _divided(usable[np.diff(usable)[:, 0] >= cut.seconds], length)
            if len(block := cut_block(signals, index, cut, pieces, overlap))
        ]
        if not found:
            causes = "; ".join(describe(left_out[index])) or f"it lasts only {run.duration:.1f} s"
            raise ReeftwinError(f"{run.name}: no usable stretch is long enough to fit: {causes}")
        blocks += found
    return blocks


def cut_block(signals: Signals, run: int, cut: Cut, pieces: Floats, overlap: float = 1) -> Block:
    """Windows that cover `pieces`, shaped (piece, 2), and start and are checked at real samples.

    Interpolated poses would be smoother than the motion, which a fit would take for lag.
    """
    spare = np.diff(pieces)[:, 0] - cut.seconds
    counts = np.where(spare < 0, 0, np.ceil(spare * overlap / cut.seconds + 0.7)).astype(int)
    wanted = np.concatenate(
        list(map(np.linspace, pieces[:, 0], pieces[:, 0] + spare, counts, strict=True))
    )
    times, ends = signals.pose_times, np.repeat(pieces[:, 1], counts)
    first = np.minimum(np.searchsorted(times, wanted - 1e-6), len(times) - 1)
    starts = times[first]

    index = _nearest(times, starts[:, None] + cut.check_times)
    since = times[index] - starts[:, None]
    steps = round(cut.seconds / TIME_STEP) + 3
    fresh = np.diff(index, prepend=first[:, None] - cut.free_start) > 0
    checked = fresh & (since <= steps * TIME_STEP - 1e-6) & (times[index] <= ends[:, None] + 1e-6)
    motion = (signals.velocity if cut.free_start else signals.logged_velocity)(starts)
    if cut.free_start:
        kept, motion = checked.sum(axis=1) >= 4, np.nan_to_num(motion)
    else:
        kept = checked.any(axis=1) & ~np.isnan(motion[:, 0])
    motion[:, :3] = attitude_of(signals.poses[first]).apply(motion[:, :3])

    edges = starts[kept, None] + TIME_STEP * np.arange(-EARLIER_STEPS, steps + 1)
    shots = Shots(
        steps,
        WARM_UP_STEPS,
        signals.mean_pwm(edges),
        signals.voltage(edges[:, :-1]).astype(np.float32),
        signals.poses[first[kept]],
        motion[kept],
        np.maximum.accumulate(np.where(checked, since, 0.0), axis=1)[kept] / TIME_STEP,
        np.where(checked[..., None], signals.poses[index], np.nan)[kept],
        signals.middle,
    )
    return Block(run, cut, shots, float(np.diff(pieces)[spare >= 0].sum()))


def folds_of(blocks: Sequence[Block]) -> list[list[Block]]:
    """Whole runs where they are many and even enough, and otherwise a part of each run."""
    runs = [list(group) for _, group in itertools.groupby(blocks, lambda block: block.run)]
    folds: list[list[Block]] = [[] for _ in range(FOLDS)]
    for run in sorted(runs, key=total_seconds, reverse=True):
        min(folds, key=total_seconds).extend(run)
    if len(runs) < 3 or max(map(total_seconds, folds)) > total_seconds(blocks) / 2:
        folds = [[] for _ in range(FOLDS)]
        for turn, run in enumerate(runs):
            for place, block in enumerate(run):
                folds[(turn + place * FOLDS // len(run)) % FOLDS].append(block)
    return [fold for fold in folds if fold]


def thinned(blocks: Sequence[Block], windows: int) -> list[Block]:
    """Blocks that stand for as much, and are about as much work as `windows` with logged starts."""
    every = math.ceil(sum(len(block) * (1 + block.cut.free_start) for block in blocks) / windows)
    return [replace(b, shots=b.shots.only(np.arange(0, len(b), every))) for b in blocks]


def total_seconds(blocks: Sequence[Block]) -> float:
    return sum(block.seconds for block in blocks)


def _usable(run: Run, left_out: dict[str, Floats]) -> Floats:
    edges = np.concatenate([[0.0], united(list(left_out.values())).ravel(), [run.duration]])
    spans = edges.reshape(-1, 2) + np.array([_SETTLING_SECONDS, 0.0])
    return spans[spans[:, 0] < spans[:, 1]]


def _divided(spans: Floats, length: float) -> list[Floats]:
    """`spans` in equal shares of at least `length`, each as its pieces."""
    if not len(spans):
        return []
    elapsed = np.append(0, np.cumsum(np.diff(spans)))
    shares = np.linspace(0, elapsed[-1], max(int(elapsed[-1] / length), 1) + 1)
    # A span that is short beside a share stays whole, or neither part might hold a window.
    nearest = elapsed[_nearest(elapsed, shares)]
    shares = np.where(np.abs(nearest - shares) < FREE_START.seconds, nearest, shares)
    bounds = np.column_stack([elapsed[:-1], elapsed[1:]])
    pieces = (spans + bounds.clip(*share) - bounds for share in itertools.pairwise(shares))
    return [each[each[:, 0] < each[:, 1]] for each in pieces if np.diff(each).max() > 0]


def _nearest(values: Floats, wanted: Floats) -> Ints:
    """The index of the nearest of the sorted `values`."""
    after = np.clip(np.searchsorted(values, wanted), 1, len(values) - 1)
    return after - (wanted - values[after - 1] < values[after] - wanted)
