"""The gap taken apart: by axis, by speed and by place, and its worst windows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from reeftwin.core.pages import Section
from reeftwin.core.tank import Tank
from reeftwin.datasets.run import COLUMNS, Run
from reeftwin.identification.signals import Signals, attitude_of, world_turn
from reeftwin.twin.parameters import ANGULAR, LINEAR

ERRORS = {"position_error_mm": "position error (mm)", "attitude_error_deg": "attitude error (°)"}

_AXES = {f"{axis}_error_mm": axis for axis in LINEAR}, {f"{a}_error_deg": a for a in ANGULAR}
_SAMPLES = 9
_MOST_BINS, _FEWEST_IN_A_BIN = 6, 4
_CELLS = 12  # Along the longer side.


def in_context(windows: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """With where each window was, how fast, and its signed errors in the vehicle's own axes."""
    tables = []
    for run in runs:
        if not len(own := windows[windows["run"] == run.name]):
            continue
        times = np.linspace(own["start"], own["end"], _SAMPLES, axis=1)
        poses, predicted = Signals(run).pose(times), own[list(COLUMNS["pose"])].to_numpy()
        to_body, end = attitude_of(poses[:, -1]).inv(), poses[:, -1]
        off = 1000 * to_body.apply(predicted[:, :3] - end[:, :3])
        turned = np.degrees(to_body.apply(world_turn(end, predicted)))
        steps = np.linalg.norm(np.diff(poses[..., :3], axis=1), axis=-1) / np.diff(times)
        place = np.nanmean(poses[..., :3], axis=1)
        tables.append(
            own.assign(
                speed=pd.DataFrame(steps).mean(axis=1).to_numpy(),
                **dict(zip(("place_x", "place_y", "place_z"), place.T, strict=True)),
                **dict(zip([*_AXES[0], *_AXES[1]], np.hstack([off, turned]).T, strict=True)),
            )
        )
    return pd.concat(tables)


def by_axis(table: pd.DataFrame) -> Section:
    figure, rows = Figure(figsize=(10, 3.2), layout="constrained"), {}
    for axes, columns, unit in zip(figure.subplots(1, 2), _AXES, ("mm", "°"), strict=True):
        axes.axhline(0, color="black", linewidth=0.6)
        axes.boxplot(table[list(columns)], tick_labels=list(columns.values()), showfliers=False)
        axes.set_ylabel(f"predicted less measured ({unit})")
        for column, axis in columns.items():
            typical, p95 = table[column].abs().quantile([0.5, 0.95])
            bias = table[column].median()
            rows[f"{axis} ({unit})"] = {"bias": bias, "typical size": typical, "p95": p95}
    data = pd.DataFrame.from_dict(rows, orient="index")
    text = (
        "At each window's end, in the vehicle's axes. A bias, which is the median, points to a "
        "steady force or moment, such as buoyancy, trim or the tether."
    )
    return Section("The gap by axis", text, data.map("{:.1f}".format), figure, data=data)


def by_speed(table: pd.DataFrame) -> Section:
    count = int(np.clip(len(table) // _FEWEST_IN_A_BIN, 1, _MOST_BINS))
    groups = table.groupby((table["speed"].rank(method="first") - 1) * count // len(table))
    data = groups[["speed", *ERRORS]].median().assign(windows=groups.size()).set_index("speed")
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, (column, label) in zip(figure.subplots(1, 2), ERRORS.items(), strict=True):
        axes.scatter(table["speed"], table[column], s=10, color="grey", alpha=0.5, linewidths=0)
        axes.plot(data[column], "o-", color="tab:orange")
        axes.set(xlabel="mean speed (m/s)", ylabel=label, xlim=(0, None), ylim=(0, None))
        axes.grid(alpha=0.3)
    text = "Each window, and the medians of equal groups. A steep rise points to drag or thrust."
    return Section("The gap by speed", text, figure=figure, data=data)


def by_place(table: pd.DataFrame, tank: Tank | None) -> Section:
    places = table[["place_x", "place_y"]].to_numpy()
    low, high = places.min(axis=0), places.max(axis=0)
    if tank:
        low, high = np.minimum(low, tank.water.low[:2]), np.maximum(high, tank.water.high[:2])
    size = max((high - low).max() / _CELLS, 0.05)
    x, y = (low + size * ((places - low) // size + 0.5)).round(3).T
    groups = table.assign(x=x, y=y).groupby(["x", "y"])
    data = groups[list(ERRORS)].median().assign(windows=groups.size())
    cells = np.floor((np.array(data.index.tolist()) - low) / size).astype(int)

    figure = Figure(figsize=(10, 3.4), layout="constrained")
    shape = np.maximum(np.ceil((high - low) / size - 1e-6).astype(int), cells.max(axis=0) + 1)
    edges = [start + size * np.arange(count + 1) for start, count in zip(low, shape, strict=True)]
    for axes, (column, label) in zip(figure.subplots(1, 2), ERRORS.items(), strict=True):
        grid = np.full(shape, np.nan)
        grid[tuple(cells.T)] = data[column]
        mesh = axes.pcolormesh(*edges, grid.T, cmap="YlOrRd", vmin=0)
        figure.colorbar(mesh, label=f"median {label}", location="top", shrink=0.7)
        axes.plot(*places.T, "k.", markersize=2)
        for box in (tank.water, *tank.obstacles) if tank else ():
            axes.add_patch(Rectangle(box.low[:2], np.ptp(box.x), np.ptp(box.y), fill=False))
        axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    text = (
        "From above, with a dot for each window. Errors along the walls point to wash, and in one "
        "spot to the tracking or the tether."
    )
    return Section("The gap by place", text, figure=figure, data=data)


def worst(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """By the larger of a window's two errors, each over its median."""
    errors = table[list(ERRORS)]
    order = (errors / (errors.median() + 1e-9)).max(axis=1).nlargest(count).index
    return table.loc[order].reset_index(drop=True)
