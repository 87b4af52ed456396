"""Refusing values that can't be what their column claims. They are in SI units by now."""

import numpy as np

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import SECONDS
from reeftwin.datasets.column_map import QUATERNION, ColumnMap
from reeftwin.datasets.tables.cells import Source, first
from reeftwin.datasets.tables.clock import Clock

# The lowest and highest value, and what to say of one outside them.
RANGES = {
    "pwm": (1000.0, 2000.0, "out of range: PWM is 1000 to 2000 µs"),
    "sticks": (-1.000001, 1.000001, "out of range: a stick is -1 to 1"),
    "battery": (
        1.0,
        60.0,
        'out of range: voltage is 1 to 60 V; set units.voltage or ignore = ["battery"] in a --map',
    ),
}
NORM_TOLERANCE = 0.01  # allows for rounding to two decimals
_SHORTEST_POSE_STEP, _LONGEST_POSE_STEP = 2e-4, 2.0  # s
_FASTEST_TYPICAL_SPEED = 10.0  # m/s


def check_range(source: Source, stream: str, columns: dict[str, Floats]) -> None:
    if stream not in RANGES:
        return
    low, high, cause = RANGES[stream]
    for quantity, values in columns.items():
        if (row := first((values < low) | (values > high))) is not None:
            raise source.cell_error(row, quantity, values[row], cause)


def check_commands_whole(source: Source, columns: dict[str, Floats], filled: Ints) -> None:
    for quantity, values in columns.items():
        if (index := first(np.isnan(values[filled]))) is not None:
            cause = f"{source.names[quantity]} is empty, but the row has other commands"
            raise source.error(filled[index], cause)


def check_unit_norm(source: Source, norm: Floats) -> None:
    if (row := first(np.abs(norm - 1) > NORM_TOLERANCE)) is not None:
        columns = " ".join(source.names[name] for name in QUATERNION)
        cause = f"the quaternion ({columns}) is not unit: its norm is {norm[row]:.4g}"
        raise source.error(row, cause + ("; leave a lost pose empty" if norm[row] == 0 else ""))


def check_radians(source: Source, columns: dict[str, Floats]) -> None:
    """Yaw is exempt, as it may count whole turns."""
    for quantity in ("roll", "pitch"):
        if (row := first(np.abs(columns[quantity]) > 2 * np.pi + 0.01)) is not None:
            cause = 'evidently not in radians; set units.angle = "deg" in the map'
            raise source.cell_error(row, quantity, columns[quantity][row], cause)


def check_time_advances(source: Source, clock: Clock, rows: Ints) -> None:
    steps = np.diff(clock.seconds[rows])
    if (index := first(steps < 0)) is not None:
        before, after = clock.stamps[rows[index]], clock.stamps[rows[index + 1]]
        raise source.error(rows[index + 1], f"time runs backwards, from {before} to {after}")
    if len(steps) and np.median(steps) == 0:
        raise ReeftwinError(
            f"{source.path}: most rows repeat the time of the row before; "
            "save the time with more digits, or give a fixed rate with --map"
        )


def check_pose_units(source: Source, time: Floats, position: Floats, column_map: ColumnMap) -> None:
    """Catch milliseconds, a spreadsheet's days and millimetres, unless the map states the unit."""
    tracked = ~np.isnan(position[:, 0])
    if tracked.sum() < 2:
        return
    step = np.median(np.diff(time))
    plausible = _SHORTEST_POSE_STEP <= step <= _LONGEST_POSE_STEP
    if not (plausible or column_map.rate or column_map.units.states("time")):
        raise ReeftwinError(
            f"{source.path}: {source.names['time']} is evidently not in seconds, as poses are "
            f"{step:.6g} apart; set units.time in a --map, to one of {', '.join(SECONDS)}"
        )
    # Over a second, so that noise doesn't count as speed.
    stride = max(1, round(1 / step))
    time, position = time[tracked][::stride], position[tracked][::stride]
    if len(time) < 2 or column_map.units.states("position"):
        return
    distance = np.linalg.norm(np.diff(position, axis=0), axis=1)
    speed = np.median(distance / np.maximum(np.diff(time), step))
    if speed > _FASTEST_TYPICAL_SPEED:
        raise ReeftwinError(
            f"{source.path}: the position is evidently not in metres, as it typically changes by "
            f'{speed:.4g} a second; set units.position to "mm", "cm" or "m" in a --map'
        )
