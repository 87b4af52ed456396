"""Splitting a table into streams, in our frames and units."""

import numpy as np
import pandas as pd

from reeftwin.core import frames
from reeftwin.core.ardusub import PWM_NEUTRAL
from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.column_map import EULER, POSITION, QUATERNION, ColumnMap
from reeftwin.datasets.recording import Recording
from reeftwin.datasets.run import COLUMNS
from reeftwin.datasets.tables import checks
from reeftwin.datasets.tables.cells import Cells, Source, first
from reeftwin.datasets.tables.clock import read_clock

_LINEAR, _ANGULAR = COLUMNS["velocity"][:3], COLUMNS["velocity"][3:]
_MEASURED = ("pose", "velocity")


def to_recording(cells: Cells, column_map: ColumnMap) -> Recording:
    source = cells.source
    filled = _filled_rows(cells, column_map)
    any_filled = np.logical_or.reduce(list(filled.values()))
    if column_map.rate and filled.keys() <= set(_MEASURED):
        _require_no_empty_rows(source, any_filled)
    clock = read_clock(cells, column_map, any_filled)
    timed = ~np.isnan(clock.seconds)

    streams = {}
    for stream in filled:
        rows = np.flatnonzero(_sample_rows(stream, filled, timed))
        checks.check_time_advances(source, clock, rows)
        columns = {name: _in_si(cells, name, column_map) for name in column_map.streams[stream]}
        checks.check_range(source, stream, columns)
        if stream == "pose":
            values = _pose(source, columns, column_map)[rows]
            checks.check_pose_units(source, clock.seconds[rows], values[:, :3], column_map)
        elif stream == "velocity":
            values = _velocity(cells, columns, column_map)[rows]
        else:
            checks.check_commands_whole(source, columns, rows)
            values = _stack(columns, tuple(columns))[rows]
            if absent_motors := len(COLUMNS[stream]) - len(columns):
                values = np.pad(values, [(0, 0), (0, absent_motors)], constant_values=PWM_NEUTRAL)
        if np.isnan(values[:, 0]).all():
            names = ", ".join(source.names[name] for name in columns)
            raise ReeftwinError(f"{source.path}: no row has a whole {stream} ({names})")
        table = pd.DataFrame(values, columns=list(COLUMNS[stream]), copy=False)
        table.insert(0, "time", clock.seconds[rows])
        table["raw_time"] = clock.stamps.array[rows]
        streams[stream] = table
    return Recording(source.path, clock.origin, streams, frame=column_map.frame)


def _filled_rows(cells: Cells, column_map: ColumnMap) -> dict[str, Flags]:
    """For each stream that the table holds, the rows that have any of its values."""
    filled = {}
    for stream, quantities in column_map.streams.items():
        if quantities[0] in cells.numbers:
            empty = np.logical_and.reduce([np.isnan(cells.numbers[name]) for name in quantities])
            if not empty.all():
                filled[stream] = ~empty
    if not filled:
        raise ReeftwinError(f"{cells.source.path}: the table holds no values")
    return filled


def _require_no_empty_rows(source: Source, filled: Flags) -> None:
    rows = np.flatnonzero(filled)
    if (index := first(np.diff(rows) > 1)) is not None:
        raise source.error(
            rows[index] + 1,
            "an empty row, at a fixed rate, could be a lost pose or no sample; add a time column",
        )


def _sample_rows(stream: str, filled: dict[str, Flags], timed: Flags) -> Flags:
    """The rows that are samples of a stream, with the pose's lost ones.

    An empty pose is lost, unless the row is there for a stream that has another rate.
    """
    if stream != "pose":
        return filled[stream]
    samples = filled["pose"] | (timed & ~np.logical_or.reduce(list(filled.values())))
    tracked = np.flatnonzero(filled["pose"])
    if len(tracked) > 1 and np.median(np.diff(tracked)) == 1:
        for rows in filled.values():
            if rows[tracked].all():
                samples |= rows
    return samples


def _in_si(cells: Cells, quantity: str, column_map: ColumnMap) -> Floats:
    values = cells.numbers[quantity]
    if quantity in (f"pwm{motor}" for motor in column_map.reversed_motors):
        checks.check_range(cells.source, "pwm", {quantity: values})
        return 2 * PWM_NEUTRAL - values
    units = column_map.units
    scales = {
        **dict.fromkeys(POSITION, frames.METRES[units.position]),
        **dict.fromkeys(EULER, frames.RADIANS[units.angle]),
        **dict.fromkeys(_LINEAR, frames.METRES[units.velocity.removesuffix("/s")]),
        **dict.fromkeys(_ANGULAR, frames.RADIANS[units.angular_velocity.removesuffix("/s")]),
        "voltage": frames.VOLTS[units.voltage],
    }
    scale = scales.get(quantity, 1.0) * (-1 if quantity in column_map.negate else 1)
    return values if scale == 1 else values * scale


def _stack(columns: dict[str, Floats], quantities: tuple[str, ...]) -> Floats:
    # Adding zero turns -0.0 into 0.0, so that equal runs have equal digests.
    return np.stack([columns[quantity] for quantity in quantities]).T + 0.0


def _whole_or_lost(*parts: Floats) -> Floats:
    values = np.hstack(parts)
    values[np.isnan(values).any(axis=1)] = np.nan
    return values


def _attitude(source: Source, columns: dict[str, Floats], column_map: ColumnMap) -> Floats:
    """Unit quaternions, still in the table's frames."""
    if column_map.euler:
        if not column_map.units.states("angle"):
            checks.check_radians(source, columns)
        return frames.quaternion_from_euler(_stack(columns, EULER), column_map.euler)
    quaternion = _stack(columns, QUATERNION)
    with np.errstate(over="ignore"):
        norm = np.linalg.norm(quaternion, axis=1)
    checks.check_unit_norm(source, norm)
    return quaternion / norm[:, None]


def _pose(source: Source, columns: dict[str, Floats], column_map: ColumnMap) -> Floats:
    return _whole_or_lost(
        column_map.axes.world_vector(_stack(columns, POSITION)),
        column_map.axes.attitude(_attitude(source, columns, column_map)),
    )


def _velocity(cells: Cells, columns: dict[str, Floats], column_map: ColumnMap) -> Floats:
    linear = _stack(columns, _LINEAR)
    if column_map.velocity_frame == "world":
        if "x" not in cells.numbers:
            raise ReeftwinError(
                f"{cells.source.path}: a velocity in the world frame needs the pose in its table"
            )
        pose = {name: _in_si(cells, name, column_map) for name in column_map.streams["pose"]}
        linear = frames.world_to_body(_attitude(cells.source, pose, column_map), linear)
    axes = column_map.axes
    return _whole_or_lost(axes.body_vector(linear), axes.body_vector(_stack(columns, _ANGULAR)))
