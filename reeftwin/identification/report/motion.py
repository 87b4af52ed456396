"""Predicted against measured motion."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.arrays import Floats
from reeftwin.core.pages import Section
from reeftwin.datasets import Run
from reeftwin.identification.breakdown import ERRORS
from reeftwin.identification.gaps import Gap
from reeftwin.identification.prediction import twin_prediction
from reeftwin.identification.signals import Signals, attitude_of
from reeftwin.identification.windows import cut_windows

PLOTTED_WINDOWS = 30
_LABELS = ("x (m)", "y (m)", "z (m)", "roll (°)", "pitch (°)", "yaw (°)")


def worst_section(gap: Gap, rows: pd.DataFrame) -> Section:
    run, start = next(r for r in gap.runs if r.name == rows["run"].iloc[0]), rows["start"].iloc[0]
    labels = {"start": "start (s)", "speed": "speed (m/s)", "place_x": "x (m)", "place_y": "y (m)"}
    table = rows[["run", *labels, *ERRORS]].round(2).rename(columns=labels | ERRORS)
    text = (
        f"The plot shows the first of them, from {start:g} s in {run.name}, among its neighbours."
    )
    return Section("The worst windows", text, table, motion_figure(gap, run, start), data=rows)


def motion_figure(gap: Gap, run: Run, around: float | None = None) -> Figure:
    """Of the run's first windows, or of those `around` the one that starts then."""
    signals = Signals(run)
    starts = gap.windows.loc[gap.windows["run"] == run.name, "start"].to_numpy()
    if around is not None:
        starts = starts[np.abs(starts - around) < 2.5 * gap.horizon]
    starts = starts[:PLOTTED_WINDOWS]
    windows = cut_windows(signals, starts, gap.horizon, checks=20)
    poses = twin_prediction(gap.twin, windows, run.info.tank).poses
    predicted = _coordinates(np.concatenate([windows.start_pose[:, None], poses], axis=1))
    predicted_times = windows.start[:, None] + windows.time_step * np.append(0, windows.check_steps)
    times = np.linspace(starts[0], starts[-1] + gap.horizon, 1500)
    measured = _coordinates(signals.pose(times))
    # Angles are unwrapped, so put each prediction on the same turn as the measurement.
    at_start = measured[np.searchsorted(times, windows.start + 1e-9) - 1, 3:]
    predicted[..., 3:] += (
        360 * np.nan_to_num(np.round((at_start - predicted[:, 0, 3:]) / 360))[:, None]
    )

    figure = Figure(figsize=(10, 6), layout="constrained")
    for index, axes in enumerate(figure.subplots(3, 2, sharex=True).T.flat):
        (truth,) = axes.plot(times, measured[:, index], color="black", linewidth=1)
        lines = axes.plot(
            predicted_times.T, predicted[..., index].T, color="tab:orange", linewidth=1.2
        )
        axes.plot(predicted_times[:, -1], predicted[:, -1, index], ".", color="tab:orange")
        axes.set_ylabel(_LABELS[index])
        if around is not None:
            axes.axvspan(around, around + gap.horizon, color="0.92", zorder=0)
    figure.supxlabel("time (s)", fontsize="medium")
    figure.legend([truth, lines[0]], ["measured", "predicted"], loc="outside upper center", ncols=2)
    return figure


def _coordinates(poses: Floats) -> Floats:
    """Position, and Euler angles unwrapped along the time axis."""
    angles = attitude_of(poses).as_euler("xyz", degrees=True, suppress_warnings=True)
    coordinates = np.concatenate([poses[..., :3], np.unwrap(angles, period=360, axis=-2)], axis=-1)
    return np.where(np.isnan(poses[..., :1]), np.nan, coordinates)
