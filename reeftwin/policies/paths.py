"""Paths through the tank, seen from above."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats
from reeftwin.core.tank import load_tank
from reeftwin.twin.models import BUCKET_RADIUS, GRIPPER
from reeftwin.twin.plant import Layout
from reeftwin.twin.scene import Scene

_COLOURS = {"healthy_coral": "tab:orange", "unhealthy_coral": "white", "bucket": "lightsteelblue"}
_LINES: tuple[dict[str, Any], ...] = (
    {"color": "tab:blue"},
    {"color": "dimgrey", "linestyle": "--", "linewidth": 1},
)


def paths_figure(scene: Scene, layout: Layout, paths: dict[str, list[Floats]]) -> Figure:
    """A panel for each episode, with the gripper's path under each of two named drivers."""
    episodes = len(next(iter(paths.values())))
    columns = min(episodes, 2)
    rows = -(-episodes // columns)
    figure = Figure(figsize=(11, 0.8 + 5.6 * rows / columns), layout="constrained")
    for episode in range(episodes):
        axes = figure.add_subplot(rows, columns, episode + 1)
        _draw_floor(axes, scene, layout.objects[episode])
        for (name, driven), style in zip(paths.items(), _LINES, strict=True):
            pose = driven[episode]
            arm = Rotation.from_quat(pose[..., 3:], scalar_first=True).apply(GRIPPER)
            x, y, _ = np.moveaxis(pose[..., :3] + arm, -1, 0)
            axes.plot(x, y, **style)[0].set_label(f"gripper, {name}")
        axes.plot(x[0], y[0], "k>", label="start")
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles.keys(), loc="outside upper center", ncols=len(handles))
    return figure


def _draw_floor(axes: Axes, scene: Scene, objects: Floats) -> None:
    tank = load_tank(scene.tank)
    axes.set(xlim=tank.x, ylim=tank.y, aspect="equal", xlabel="x (m)", ylabel="y (m)")
    axes.set_facecolor("#eef6fa")
    for box in tank.obstacles:
        axes.add_patch(Rectangle(box.low[:2], np.ptp(box.x), np.ptp(box.y), color="grey"))
    for kind, (x, y, _) in zip(scene.objects, objects, strict=True):
        if not np.isnan(x):
            disc = Circle((x, y), BUCKET_RADIUS, edgecolor="grey", facecolor=_COLOURS[kind])
            axes.add_patch(disc).set_label(kind.replace("_", " "))
