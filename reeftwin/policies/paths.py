"""Paths through the tank, seen from above."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch, Polygon, Rectangle
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats
from reeftwin.core.tank import load_tank
from reeftwin.policies.tasks.task import Chart, Task
from reeftwin.twin.models import BUCKET_RADIUS
from reeftwin.twin.plant import Layout
from reeftwin.twin.scene import Scene

_COLOURS = {
    "healthy_coral": "tab:orange",
    "unhealthy_coral": "white",
    "bucket": "lightsteelblue",
    "station": "yellowgreen",
    "obstacle": "grey",
    "bottle": "seagreen",
    "can": "tab:red",
    "bag": "khaki",
    "equipment": "black",
}
_LINES: tuple[dict[str, Any], ...] = (
    {"color": "tab:blue"},
    {"color": "dimgrey", "linestyle": "--", "linewidth": 1},
)
_VEHICLES = ("tab:blue", "tab:purple", "tab:green", "tab:brown", "tab:pink", "tab:cyan")
_EPISODES_SIDE_BY_SIDE = 2


class Track(NamedTuple):
    """One episode."""

    poses: Floats
    """(step, agent, 7)"""
    chart: Chart | None = None


def paths_figure(task: Task, layout: Layout, tracks: Mapping[str, Sequence[Track]]) -> Figure:
    """The episodes of two named drivers: in one panel each, or for a team or a map side by side."""
    first = next(iter(tracks.values()))
    apart = task.scene.agents > 1 or first[0].chart is not None
    panels = [(episode, list(tracks)) for episode in range(len(first))]
    if apart:
        panels = [(at, [name]) for at, _ in panels[:_EPISODES_SIDE_BY_SIDE] for name in tracks]
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(11, 0.8 + (5.6 + 1.2 * apart) * rows / columns), layout="constrained")
    traced, legend = "gripper, " * any(task.TRACED), dict[str, Any]()
    for number, (episode, names) in enumerate(panels, 1):
        axes, chart = figure.add_subplot(rows, columns, number), tracks[names[0]][episode].chart
        _draw_tank(axes, task.scene)
        if chart:
            legend |= _draw_chart(axes, chart)
        elif task.scene.objects:
            _draw_objects(axes, task.scene, layout.objects[episode])
        for name, style in zip(names, _LINES, strict=False):
            pose = tracks[name][episode].poses
            arm = Rotation.from_quat(pose[..., 3:], scalar_first=True).apply(task.TRACED)
            x, y, _ = np.moveaxis(pose[..., :3] + arm, -1, 0)
            if math.isfinite(task.TRAIL_SECONDS):
                x, y = (each[-task.steps_in(task.TRAIL_SECONDS) :] for each in (x, y))
                axes.plot(x, y, color="tab:blue", linewidth=0.6)
                axes.plot(x[-1], y[-1], "k.", markersize=3, label="a fish, after its trail")
                axes.set_title(f"{name}, the last {task.TRAIL_SECONDS:g} s", fontsize=10)
            elif apart:
                axes.set_prop_cycle(color=_VEHICLES)
                axes.plot(x, y, linewidth=1)
                axes.set_title(f"{name}, {(len(x) - 1) * task.STEP_SECONDS:.0f} s", fontsize=10)
            else:
                axes.plot(x, y, label=traced + name, **style)
        if not task.scene.cage:
            axes.plot(x[0], y[0], "k>", label="start")
        legend |= dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=len(legend))
    return figure


def _draw_tank(axes: Axes, scene: Scene) -> None:
    tank = load_tank(scene.tank)
    axes.set(xlim=tank.x, ylim=tank.y, aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.set_facecolor("#eef6fa")
    if tank.seabed:
        style: dict[str, Any] = {"colors": "tan", "linewidths": 0.6, "zorder": 0.5}
        contours = axes.contour(tank.seabed.grid(), extent=(*tank.x, *tank.y), **style)
        axes.clabel(contours, fmt="%g m", fontsize=6, zorder=0.5)
    if scene.cage:
        axes.add_patch(Polygon(scene.cage.corners, fill=False, edgecolor="grey"))
    for box in tank.obstacles:
        axes.add_patch(Rectangle(box.low[:2], np.ptp(box.x), np.ptp(box.y), color="grey"))


def _draw_objects(axes: Axes, scene: Scene, objects: Floats) -> None:
    for kind, (x, y, _) in zip(scene.objects, objects, strict=True):
        if not np.isnan(x):
            disc = Circle((x, y), BUCKET_RADIUS, edgecolor="grey", facecolor=_COLOURS[kind])
            axes.add_patch(disc).set_label(kind.replace("_", " "))


def _draw_chart(axes: Axes, chart: Chart) -> dict[str, Patch]:
    (left, right, bottom, top), (rows, columns) = chart.extent, chart.codes.shape
    axes.pcolormesh(
        np.linspace(left, right, columns + 1),
        np.linspace(bottom, top, rows + 1),
        np.ma.masked_less(chart.codes, 0),
        cmap=ListedColormap(list(chart.legend.values())),
        clim=(-0.5, len(chart.legend) - 0.5),
        edgecolors="white",
        linewidth=0.3,
        zorder=0,
    )
    return {label: Patch(color=colour) for label, colour in chart.legend.items()}
