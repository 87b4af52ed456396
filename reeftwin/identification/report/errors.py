"""A twin's errors: their distribution, their growth with the horizon, and what they go with."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from reeftwin.datasets import Run
from reeftwin.identification.breakdown import ERRORS
from reeftwin.identification.gaps import Gap, pose_errors_of
from reeftwin.identification.intervals import median_interval
from reeftwin.identification.prediction import constant_velocity_prediction, twin_prediction
from reeftwin.identification.signals import Signals
from reeftwin.identification.windows import Windows, cut_windows
from reeftwin.twin import load_twin
from reeftwin.twin.parameters import ANGULAR, AXES
from reeftwin.twin.thrusters import MOUNTS, installed_thrust

RESIDUAL_SECONDS = 0.5

_COLOURS = ("tab:orange", "grey", "tab:blue")
_MOST_WINDOWS = 600
_CHECKS = 8
_BINS = 9


def distribution_figure(gap: Gap) -> Figure:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, (column, label) in zip(figure.subplots(1, 2), ERRORS.items(), strict=True):
        axes.ecdf(gap.windows[column], color=_COLOURS[0], label="twin")
        axes.ecdf(gap.windows[f"baseline_{column}"], color=_COLOURS[1], label="constant velocity")
        axes.set(xlabel=label, ylabel="share of windows below")
        axes.set_xlim(0, gap.windows[[column, f"baseline_{column}"]].quantile(0.97).max() + 1e-6)
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def growth(gap: Gap) -> pd.DataFrame:
    """The median errors and their intervals, by model and horizon, up to twice the gap's."""
    published = load_twin(frame=gap.twin.frame)
    twins = {"twin": gap.twin} | (
        {} if published.digest == gap.twin.digest else {published.name: published}
    )
    parts = list(_windows(gap, 2 * gap.horizon, _CHECKS)) or list(
        _windows(gap, gap.horizon, _CHECKS)
    )
    horizons = parts[0][2].check_steps * parts[0][2].time_step
    rows = []
    for model in ["twin", "constant velocity", *list(twins)[1:]]:
        errors = [
            pose_errors_of(
                twin_prediction(twins[model], windows, run.info.tank).poses
                if model in twins
                else constant_velocity_prediction(windows).poses,
                windows.check_poses,
            )
            for run, _, windows in parts
        ]
        for name in ERRORS:
            for horizon, column in zip(
                horizons, np.vstack([e[name] for e in errors]).T, strict=True
            ):
                if len(known := column[~np.isnan(column)]):
                    low, high = median_interval(known) or (math.nan, math.nan)
                    rows.append((model, name, horizon, np.median(known), low, high))
    return pd.DataFrame(rows, columns=["model", "error", "horizon", "median", "low", "high"])


def growth_figure(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, (name, label) in zip(figure.subplots(1, 2), ERRORS.items(), strict=True):
        models = table[table["error"] == name].groupby("model", sort=False)
        for (model, rows), colour in zip(models, _COLOURS, strict=False):
            axes.plot(rows["horizon"], rows["median"], ".-", color=colour, label=model)
            axes.fill_between(
                rows["horizon"], rows["low"], rows["high"], color=colour, alpha=0.2, lw=0
            )
        axes.set(xlabel="horizon (s)", ylabel=f"median {label}", xlim=(0, None))
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def residuals(gap: Gap) -> pd.DataFrame:
    """By axis and short window: the speed, the thrust, and the acceleration unexplained."""
    mounts, tables = MOUNTS[gap.twin.frame], []
    for run, signals, windows in _windows(gap, RESIDUAL_SECONDS, 1):
        predicted = twin_prediction(gap.twin, windows, run.info.tank).velocities[:, -1]
        measured = signals.velocity(windows.start + RESIDUAL_SECONDS)
        thrusts = installed_thrust(gap.twin.vector, windows.pwm[:, -windows.steps :]).mean(axis=1)
        columns = {
            "speed": signals.velocity(windows.start + RESIDUAL_SECONDS / 2),
            "thrust": thrusts @ np.hstack([mounts["direction"], mounts["lever"]]),
            "residual": (measured - predicted) / RESIDUAL_SECONDS,
        }
        for index, axis in enumerate(AXES):
            values = {name: column[:, index] for name, column in columns.items()}
            tables.append(
                pd.DataFrame({"run": run.name, "start": windows.start, "axis": axis} | values)
            )
    return pd.concat(tables, ignore_index=True).dropna() if tables else pd.DataFrame()


def residual_figure(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 8), layout="constrained")
    grid = figure.subplots(4, 3)
    for index, axis in enumerate(AXES):
        rows, turning = table[table["axis"] == axis], axis in ANGULAR
        units = {"speed": "rad/s", "thrust": "N·m"} if turning else {"speed": "m/s", "thrust": "N"}
        reach = np.nan_to_num(rows["residual"].abs().quantile(0.97)) + 1e-6
        for axes, (cause, unit) in zip(grid[2 * turning :, index % 3], units.items(), strict=False):
            axes.axhline(0, color="black", linewidth=0.6)
            axes.scatter(rows[cause], rows["residual"], s=5, color="grey", alpha=0.35, linewidths=0)
            bins = rows[cause].rank(method="first") * _BINS // (len(rows) + 1)
            medians = rows[[cause, "residual"]].groupby(bins).median()
            axes.plot(medians[cause], medians["residual"], ".-", color=_COLOURS[0])
            axes.set(xlabel=f"{axis} {cause} ({unit})", ylim=(-reach, reach))
            if index % 3 == 0:
                axes.set_ylabel(f"residual ({'rad' if turning else 'm'}/s²)")
    return figure


def _windows(gap: Gap, horizon: float, checks: int) -> Iterator[tuple[Run, Signals, Windows]]:
    """Of another length than the gap's, spread evenly over its runs."""
    stride = max(min(horizon, gap.horizon), sum(run.duration for run in gap.runs) / _MOST_WINDOWS)
    for run in gap.runs:
        starts = np.arange(gap.horizon, run.duration - horizon + 1e-6, stride)
        if len(starts):
            signals = Signals(run)
            if len((windows := cut_windows(signals, starts, horizon, checks)).start):
                yield run, signals, windows
