"""Finding our quantities among a table's column names."""

import re
from collections.abc import Sequence
from pathlib import Path

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.column_map import EULER, QUATERNION, ColumnMap

_NAMES_SHOWN = 24


def count_known(header: Sequence[str], column_map: ColumnMap) -> int:
    quantities = ["time", *(name for names in column_map.streams.values() for name in names)]
    known = {_plain(column_map.column(quantity)) for quantity in quantities}
    return len(known.intersection(map(_plain, header)))


def find_columns(path: Path, header: Sequence[str], column_map: ColumnMap) -> dict[str, int]:
    """The index of each quantity's column. A stream has all of its columns or none."""
    groups = ({} if column_map.rate else {"time": ("time",)}) | column_map.streams
    wanted = {name: column_map.column(name) for names in groups.values() for name in names}
    # Exact names go first, so that a `V` mapped to the voltage is not taken for `v` too.
    unclaimed = {i: name for i, name in enumerate(header) if name.strip() not in wanted.values()}
    found = {}
    for quantity, column in wanted.items():
        matches = [i for i, name in enumerate(header) if name.strip() == column]
        matches = matches or [i for i, name in unclaimed.items() if _plain(name) == _plain(column)]
        if len(matches) > 1:
            raise ReeftwinError(
                f"{path}: duplicate column {column}, at positions {matches[0] + 1} and "
                f"{matches[1] + 1}; remove or rename one"
            )
        if matches:
            found[quantity] = matches[0]
            unclaimed.pop(matches[0], None)

    for group, quantities in groups.items():
        missing = [quantity for quantity in quantities if quantity not in found]
        if missing and (group == "time" or len(missing) < len(quantities)):
            raise ReeftwinError(
                f"{path}: missing column {', '.join(wanted[name] for name in missing)}; "
                + _remedy(group, missing, header)
            )
    if not found.keys() - {"time"}:
        shown = ", ".join(repr(name.strip()) for name in header[:_NAMES_SHOWN])
        raise ReeftwinError(
            f"{path}: no pose, commands or voltage among its columns ({shown}"
            f"{', ...' if len(header) > _NAMES_SHOWN else ''}); name them with --map"
        )
    return found


def _plain(name: str) -> str:
    """`Stick Forward` is `stick_forward`. NumPy and ROS start a header with `#` or `%`."""
    return re.sub(r"""^\s*[#%]|[\s_"'\ufeff-]""", "", name).casefold()


def _remedy(group: str, missing: list[str], header: Sequence[str]) -> str:
    if group == "time":
        return "name it, or give a fixed rate, with --map"
    if tuple(missing) == QUATERNION and set(map(_plain, header)).issuperset(EULER):
        return 'to use roll, pitch and yaw, give a --map with euler = "ZYX"'
    if missing == ["pwm7", "pwm8"]:
        return 'for a vehicle with six thrusters, give a --map with frame = "standard"'
    if group == "velocity":
        return 'name it with --map, or leave all six out with ignore = ["velocity"]'
    return "if it has another name, give that with --map"
