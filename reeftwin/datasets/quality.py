"""`check`: whether a run is worth fitting."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from reeftwin.core.ardusub import FACTORS, PWM_NEUTRAL, PWM_SPAN, STICKS
from reeftwin.core.arrays import Floats
from reeftwin.core.files import PathLike
from reeftwin.core.shown import Shown
from reeftwin.datasets.run import Run, load_run
from reeftwin.datasets.stretches import (
    SUBMERGED_DEPTH,
    clear_of,
    seconds_in,
    spans_where,
    united,
    unusable,
)

if TYPE_CHECKING:
    from reeftwin.core.pages import Section

_PUSHED = 0.1  # A stick beyond the thrusters' dead band.
_ENOUGH_PUSHING = 3.0
_ENOUGH_SECONDS = 20.0
_RATE_FOR_DYNAMICS = 20.0
_MANY_LOST = 0.1


@dataclass(frozen=True)
class Quality(Shown):
    run: Run
    left_out: dict[str, Floats] = field(repr=False)
    """As `stretches.unusable` gives them."""

    @property
    def usable_seconds(self) -> float:
        return max(self.run.duration - seconds_in(self._unusable), 0.0)

    @cached_property
    def demands(self) -> tuple[Floats, Floats]:
        """Times, and the push on each axis as the stick that would give it in MANUAL."""
        times, pwm = self.run.samples("pwm")
        if not len(times):
            return self.run.samples("sticks")
        factors = FACTORS[self.run.info.frame]
        return times, (pwm[:, : len(factors)] - PWM_NEUTRAL) / PWM_SPAN @ np.linalg.pinv(factors).T

    @cached_property
    def excited_seconds(self) -> dict[str, float]:
        """How long each axis was pushed, within the usable stretches if there are any."""
        times, demands = self.demands
        held = np.diff(times, append=times[-1:])
        if self.usable_seconds > 0:
            held *= clear_of(self._unusable, times, times + held)
        seconds = dict(zip(STICKS, (held @ (np.abs(demands) > _PUSHED)).tolist(), strict=True))
        driven = np.abs(FACTORS[self.run.info.frame]).sum(axis=0)
        return {
            axis: seconds[axis]
            for axis, has_motors in zip(STICKS, driven, strict=True)
            if has_motors
        }

    @cached_property
    def streams(self) -> dict[str, dict[str, Any]]:
        return {name: _timing(name, table) for name, table in self.run.streams.items()}

    @property
    def worth_fitting(self) -> bool:
        pushed = max(self.excited_seconds.values()) >= _ENOUGH_PUSHING
        return pushed and self.usable_seconds >= _ENOUGH_SECONDS

    def findings(self) -> list[str]:
        """The verdict, then what weakens the run, in plain words."""
        verdict = "Worth fitting" if self.worth_fitting else "Not worth fitting"
        found = [f"{verdict}: {self.usable_seconds:.0f} s of {self.run.duration:.0f} s are usable."]
        if self.usable_seconds < _ENOUGH_SECONDS:
            found.append(f"A run should have over {_ENOUGH_SECONDS:g} s that are usable.")
        found += [f"Left out: {line}." for line in describe(self.left_out)]
        if "pose" not in self.streams:
            found.append("A fit needs poses: import the motion-capture file with this log.")
        quiet = [
            axis for axis, seconds in self.excited_seconds.items() if seconds < _ENOUGH_PUSHING
        ]
        if quiet:
            found.append(f"Barely excited, so a fit learns little of: {', '.join(quiet)}.")
        if (rate := self.streams.get("pwm", {}).get("rate")) and rate < _RATE_FOR_DYNAMICS:
            found.append(
                f"PWM at {rate:.3g} Hz is too slow to show the thrusters' delay and lag; "
                "record a .tlog with SERVO_OUTPUT_RAW at 50 Hz."
            )
        if (pose := self.streams.get("pose")) and pose["lost"] > _MANY_LOST * pose["samples"]:
            found.append(f"{pose['lost'] / pose['samples']:.0%} of the poses are lost.")
        return found + list(self.run.info.notes)

    def summary(self) -> dict[str, Any]:
        run, alignment = self.run, self.run.info.alignment
        pose = self.streams.get("pose", {"samples": 0, "lost": 0})
        return {
            "duration": run.duration,
            "pose_samples": pose["samples"],
            "pose_lost": pose["lost"],
            "clock_offset": alignment and alignment.clock_offset,
            "clock_drift_ppm": alignment and alignment.clock_drift_ppm,
            "marker_rotation": alignment and alignment.marker_rotation,
            "frame": run.info.frame,
            "simulated": run.info.simulated,
            "streams": self.streams,
            "jumps": len(self.left_out.get("pose jumps", ())),
            "armed_seconds": self._seconds_above("status", 0.5),
            "submerged_seconds": self._seconds_above("depth", SUBMERGED_DEPTH),
            "excited_seconds": self.excited_seconds,
            "usable_seconds": self.usable_seconds,
            "left_out": {cause: spans.tolist() for cause, spans in self.left_out.items()},
            "worth_fitting": self.worth_fitting,
            "findings": self.findings(),
        }

    def table(self) -> pd.DataFrame:
        """Each stream's timing, rounded for reading."""
        table = pd.DataFrame.from_dict(self.streams, orient="index")
        table = table.astype({"rate": float, "longest_gap": float}).round(
            {"rate": 1, "longest_gap": 2}
        )
        return table.rename(columns={"rate": "rate (Hz)", "longest_gap": "longest gap (s)"})

    def sections(self) -> list[Section]:
        from reeftwin.datasets.timeline import run_sections

        return run_sections(self)

    @cached_property
    def _unusable(self) -> Floats:
        return united(list(self.left_out.values()))

    def _seconds_above(self, stream: str, level: float) -> float | None:
        times, values = self.run.samples(stream)
        if not len(times):
            return None
        return seconds_in(
            np.clip(spans_where(times, values[:, 0] >= level, np.inf), *times[[0, -1]])
        )


def check(run: Run | PathLike, *, plot: PathLike | None = None, force: bool = False) -> Quality:
    """Judge a run by its rates, gaps, jumps, time armed and under water, and what was excited.

    `plot` names a picture of its timeline.
    """
    opened = load_run(run)
    quality = Quality(opened, unusable(opened))
    if plot is not None:  # Matplotlib is slow to load, and `import` has no use for it.
        from reeftwin.core.pages import check_figure_output, save_figure
        from reeftwin.datasets.timeline import timeline_figure

        check_figure_output(plot, force)
        save_figure(timeline_figure(quality), plot, force)
    return quality


def describe(left_out: dict[str, Floats]) -> list[str]:
    lines = []
    for cause, spans in left_out.items():
        shown = [f"{start:.1f}-{end:.1f}" for start, end in spans[:3]]
        more = f" and {len(spans) - 3} more" if len(spans) > 3 else ""
        lines.append(f"{cause}, {seconds_in(spans):.1f} s in all (at {', '.join(shown)} s{more})")
    return lines


def _timing(stream: str, table: pd.DataFrame) -> dict[str, Any]:
    lost = table.isna().any(axis=1).to_numpy()
    # A status holds until the next one, and a dataflash log has only its changes.
    times = table["time"].to_numpy()[: 0 if stream == "status" else None]
    intervals, between_good = np.diff(np.unique(times)), np.diff(times[~lost[: len(times)]])
    return {
        "samples": len(table),
        "lost": int(lost.sum()),
        "rate": 1 / float(np.median(intervals)) if len(intervals) else None,
        "longest_gap": float(between_good.max()) if len(between_good) else None,
    }
