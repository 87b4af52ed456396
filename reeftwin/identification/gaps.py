"""The gap: how far a twin's predictions end up from what was measured."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.pages import Section
from reeftwin.core.progress import Advance, progress
from reeftwin.core.shown import Shown
from reeftwin.datasets.run import COLUMNS, Run
from reeftwin.identification import breakdown
from reeftwin.identification.intervals import median_interval
from reeftwin.identification.prediction import (
    Prediction,
    constant_velocity_prediction,
    twin_prediction,
)
from reeftwin.identification.signals import Signals, world_turn
from reeftwin.identification.windows import Windows, cut_windows, window_starts
from reeftwin.twin import Twin

DEFAULT_HORIZON = 2.0
HORIZON_LIMITS = (0.1, 600.0)

_WINDOWS_AT_ONCE = 2048
_NEGLIGIBLE = (0.1, 0.01)  # In millimetres and degrees.
_AXES = COLUMNS["velocity"]


@dataclass(frozen=True)
class Gap(Shown):
    """A twin's errors on some runs, and the constant-velocity baseline's."""

    twin: Twin = field(repr=False)
    runs: Sequence[Run] = field(repr=False)
    horizon: float
    windows: pd.DataFrame = field(repr=False)
    """A row for each window: `run`, `start`, `end`, the predicted pose, and the errors."""
    left_out: int
    """Windows whose measurements are missing."""

    @property
    def position_mm(self) -> float:
        """The median position error."""
        return float(self.windows["position_error_mm"].median())

    @property
    def attitude_deg(self) -> float:
        """The median attitude error."""
        return float(self.windows["attitude_error_deg"].median())

    @property
    def simulated(self) -> bool:
        return any(run.info.simulated for run in self.runs)

    @property
    def fitted_runs(self) -> list[str]:
        """Those that the twin has seen, on which its gap flatters it."""
        return [run.name for run in self.runs if run.digest in self.twin.fitted_on]

    def relative_to(self, other: Gap) -> float:
        """Its errors over another twin's on the same windows, as a geometric mean."""
        columns = ["position_error_mm", "attitude_error_deg"]
        ours, theirs = (each.windows[columns].to_numpy() + _NEGLIGIBLE for each in (self, other))
        return float(np.exp(np.log(ours / theirs).mean()))

    def on(self, names: Collection[str]) -> Gap | None:
        """On some of its runs, or None if they have no windows."""
        runs = [run for run in self.runs if run.name in names]
        windows = self.windows[self.windows["run"].isin(names)]
        total = sum(len(window_starts(run.duration, self.horizon)) for run in runs)
        return (
            Gap(self.twin, runs, self.horizon, windows, total - len(windows))
            if len(windows)
            else None
        )

    def on_unseen_runs(self) -> Gap | None:
        return self.on({run.name for run in self.runs}.difference(self.fitted_runs))

    def summary(self) -> dict[str, Any]:
        return {
            "twin": self.twin.name,
            "horizon": self.horizon,
            "simulated": self.simulated,
            "windows": len(self.windows),
            "left_out": self.left_out,
            **_statistics(self.windows),
            "baseline": _statistics(self.windows, "baseline_"),
            "runs": {
                name: {
                    "windows": len(rows),
                    "fitted": name in self.fitted_runs,
                    **_statistics(rows),
                }
                for name, rows in self.windows.groupby("run", sort=False)
            },
        }

    def table(self) -> pd.DataFrame:
        """The twin beside the baseline, rounded for reading."""

        def column(statistics: dict[str, Any]) -> dict[str, str]:
            cells = {}
            for quantity, key, unit in (("position", "mm", "mm"), ("attitude", "deg", "°")):
                errors = statistics[f"{quantity}_{key}"]
                cells[f"{quantity} median ({unit})"] = f"{errors['median']:.1f}"
                if interval := errors["median_interval"]:
                    cells[f"its 95% interval ({unit})"] = "{:.1f} to {:.1f}".format(*interval)
                for name in ("rms", "p95"):
                    cells[f"{quantity} {name} ({unit})"] = f"{errors[name]:.1f}"
            for axis, rms in statistics["velocity_rms"].items():
                if rms is not None:
                    cells[f"{axis} rms ({'m/s' if axis in 'uvw' else 'rad/s'})"] = f"{rms:.3f}"
            return cells

        return pd.DataFrame(
            {
                "twin": column(_statistics(self.windows)),
                "constant velocity": column(_statistics(self.windows, "baseline_")),
            }
        )

    def run_table(self) -> pd.DataFrame:
        """Each run's median errors, rounded for reading."""

        def cell(errors: dict[str, Any]) -> str:
            interval = errors["median_interval"]
            return f"{errors['median']:.1f}" + (
                " ({:.1f} to {:.1f})".format(*interval) if interval else ""
            )

        rows = {
            name: {
                "windows": run["windows"],
                "position (mm)": cell(run["position_mm"]),
                "attitude (°)": cell(run["attitude_deg"]),
                "": "fitted to" if run["fitted"] else "unseen",
            }
            for name, run in self.summary()["runs"].items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def description(self) -> str:
        seen = self.fitted_runs
        named = self.twin.configuration
        others = [run.name for run in self.runs if named and run.info.configuration != named]
        return (
            f"Errors of the twin {self.twin.name!r} after {self.horizon:g} s, over "
            f"{len(self.windows)} windows. Left out for missing measurements: {self.left_out}."
            + (f" It was fitted to {', '.join(seen)}, which flatters it." if seen else "")
            + (f" Not of its configuration, {named!r}: {', '.join(others)}." if others else "")
            + (" These figures are simulated." if self.simulated else "")
        )

    def to_frame(self) -> pd.DataFrame:
        """`windows`, with each one's `speed`, its place, and its signed error along each axis."""
        return breakdown.in_context(self.windows, self.runs)

    def by_axis(self) -> Section:
        return self._labelled(breakdown.by_axis(self.to_frame()))

    def by_speed(self) -> Section:
        return self._labelled(breakdown.by_speed(self.to_frame()))

    def by_place(self) -> Section:
        tank = next((run.info.tank for run in reversed(self.runs) if run.info.tank), None)
        return self._labelled(breakdown.by_place(self.to_frame(), tank))

    # The report builds on this module, so these import it late.

    def worst(self, count: int = 5) -> Section:
        """The windows that are furthest off, and the motion around the very worst."""
        from reeftwin.identification.report.motion import worst_section

        return self._labelled(worst_section(self, breakdown.worst(self.to_frame(), count)))

    def advice(self) -> Section:
        """What to do next."""
        from reeftwin.identification.report.advice import next_steps

        return Section("What to do next", points=next_steps(self))

    def sections(self) -> list[Section]:
        from reeftwin.identification.report.sections import headline_sections

        return headline_sections(self, self)

    def _labelled(self, section: Section) -> Section:
        return replace(section, title=section.title + " (simulated)" * self.simulated)


def measure_gap(twin: Twin, runs: Sequence[Run], horizon: float = DEFAULT_HORIZON) -> Gap:
    if not HORIZON_LIMITS[0] <= horizon <= HORIZON_LIMITS[1]:
        raise ReeftwinError("the horizon must be from {:g} to {:g} s".format(*HORIZON_LIMITS))
    starts = [window_starts(run.duration, horizon) for run in runs]
    total = sum(map(len, starts))
    with progress("Predicting", total) as advance:
        tables = [
            table
            for run, run_starts in zip(runs, starts, strict=True)
            for table in _run_errors(twin, run, run_starts, horizon, advance)
        ]
    if not tables:
        names, longest = ", ".join(run.name for run in runs), max(run.duration for run in runs)
        if total:
            raise ReeftwinError(f"{names}: no window of {horizon:g} s has both poses and commands")
        raise ReeftwinError(
            f"{names}: lasts {longest:.1f} s, and a window needs twice the horizon of {horizon:g} s"
        )
    windows = pd.concat(tables, ignore_index=True)
    return Gap(twin, runs, horizon, windows, total - len(windows))


def require_same_frame(twin: Twin, run: Run) -> None:
    if run.info.frame != twin.frame:
        raise ReeftwinError(
            f"{run.name}: recorded on the {run.info.frame} frame, "
            f"but the twin {twin.name} has the {twin.frame} frame"
        )


def _run_errors(
    twin: Twin, run: Run, starts: Floats, horizon: float, advance: Advance
) -> Iterator[pd.DataFrame]:
    require_same_frame(twin, run)
    signals = Signals(run)
    for batch in np.split(starts, range(_WINDOWS_AT_ONCE, len(starts), _WINDOWS_AT_ONCE)):
        windows = cut_windows(signals, batch, horizon)
        if len(windows.start):
            ends = windows.start + horizon
            velocity = signals.velocity(ends)
            predicted = twin_prediction(twin, windows, run.info.tank)
            baseline = _errors(constant_velocity_prediction(windows), windows, velocity)
            columns = {
                "run": run.name,
                "start": windows.start,
                "end": ends,
                **dict(zip(COLUMNS["pose"], predicted.poses[:, -1].T, strict=True)),
                **_errors(predicted, windows, velocity),
                **{f"baseline_{name}": errors for name, errors in baseline.items()},
            }
            yield pd.DataFrame(columns)
        advance(len(batch))


def pose_errors_of(predicted: Floats, measured: Floats) -> dict[str, Floats]:
    return {
        "position_error_mm": 1000 * np.linalg.norm(predicted[..., :3] - measured[..., :3], axis=-1),
        "attitude_error_deg": np.degrees(np.linalg.norm(world_turn(measured, predicted), axis=-1)),
    }


def _errors(prediction: Prediction, windows: Windows, velocity: Floats) -> dict[str, Floats]:
    velocity_errors = prediction.velocities[:, -1] - velocity
    return {
        **pose_errors_of(prediction.poses[:, -1], windows.check_poses[:, -1]),
        **{f"{axis}_error": errors for axis, errors in zip(_AXES, velocity_errors.T, strict=True)},
    }


def _statistics(windows: pd.DataFrame, prefix: str = "") -> dict[str, Any]:
    def rms(name: str) -> float | None:
        errors = windows[prefix + name].dropna()
        return float(np.sqrt((errors**2).mean())) if len(errors) else None

    def spread(name: str) -> dict[str, Any]:
        median, p95 = windows[prefix + name].quantile([0.5, 0.95])
        interval = median_interval(windows[prefix + name].to_numpy())
        return {"median": median, "median_interval": interval, "rms": rms(name), "p95": p95}

    return {
        "position_mm": spread("position_error_mm"),
        "attitude_deg": spread("attitude_error_deg"),
        "velocity_rms": {axis: rms(f"{axis}_error") for axis in _AXES},
    }
