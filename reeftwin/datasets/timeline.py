"""A run as plots: its timeline, and its path from above."""

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from reeftwin.core.ardusub import STICKS
from reeftwin.core.arrays import Floats
from reeftwin.core.pages import Section
from reeftwin.datasets.quality import Quality
from reeftwin.datasets.run import Run

_MOST_POINTS = 5000
_GAP = 1.0


def run_sections(quality: Quality) -> list[Section]:
    run = quality.run
    title = f"The run {run.name}" + " (simulated)" * run.info.simulated
    figure, points = timeline_figure(quality), quality.findings()[1:]
    sections = [Section(title, table=quality.table(), figure=figure, points=points)]
    if len(run.samples("pose")[0]):
        sections.append(Section("From above", figure=_path_figure(run)))
    return sections


def _path_figure(run: Run) -> Figure:
    times, poses = _drawable(*run.samples("pose"))
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(
        axes.scatter(poses[:, 0], poses[:, 1], c=times, s=3, linewidths=0), label="time (s)"
    )
    axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    if tank := run.info.tank:
        axes.set(xlim=tank.x, ylim=tank.y)
    return figure


def timeline_figure(quality: Quality) -> Figure:
    run = quality.run
    pose_times, poses = run.samples("pose")
    attitude_times, quaternions = (
        (pose_times, poses[:, 3:]) if len(poses) else run.samples("attitude")
    )
    angles = Rotation.from_quat(quaternions.copy(), scalar_first=True).as_euler(
        "xyz", degrees=True, suppress_warnings=True
    )
    panels = [
        ("position (m)", pose_times, poses[:, :3], "xyz"),
        ("depth (m)", *run.samples("depth"), ()),
        ("attitude (°)", attitude_times, angles, ("roll", "pitch", "yaw")),
        ("demand", *quality.demands, STICKS),
    ]
    panels = [panel for panel in panels if len(panel[1])]
    figure = Figure(figsize=(11, 1.8 + 1.7 * len(panels)), layout="constrained")
    *rows, causes = figure.subplots(len(panels) + 1, squeeze=False, sharex=True)[:, 0]
    for axes, (label, times, values, names) in zip(rows, panels, strict=True):
        lines = axes.plot(*_drawable(times, values), linewidth=0.9)
        axes.set_ylabel(label)
        if names:
            axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    for row, spans in enumerate(quality.left_out.values()):
        bars = [(start, end - start) for start, end in spans]
        causes.broken_barh(bars, (row - 0.4, 0.8), color="tab:red", linewidth=1)
    causes.set_yticks(range(len(quality.left_out)), list(quality.left_out))
    causes.set(xlabel="time (s)", ylabel="left out", xlim=(0, max(run.duration, 1e-3)))
    figure.suptitle(f"{run.name}. {quality.findings()[0]}", parse_math=False)
    return figure


def _drawable(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Few enough points to draw quickly, with the line broken at gaps."""
    every = -(-len(times) // _MOST_POINTS)
    times, values = times[::every], values[::every]
    intervals = np.diff(times)
    gaps = 1 + np.flatnonzero(intervals > max(_GAP, 3 * (times[-1] - times[0]) / len(times)))
    return np.insert(times, gaps, np.nan), np.insert(values, gaps, np.nan, axis=0)
