"""Where things are in QTM's 6DOF export, of which the header, titles and times are each optional.

A row is `Frame` and `Time`, then for each body X, Y, Z, three angles, the residual, `Rot[0]` to
`Rot[8]` and an empty cell. Titles and the angles' order vary, so cells are found by position.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from reeftwin.core.errors import ReeftwinError

BODY_CELLS = 17
POSITION_CELLS, ROTATION_CELLS = range(3), range(7, 16)
NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?"

_KEYS = "NO_OF_FRAMES|NO_OF_BODIES|NO_OF_MARKERS|DATA_INCLUDED|BODY_NAMES|MARKER_NAMES"
_SIGNATURE = re.compile(rf'(?:^[ "]*(?:{_KEYS})|Rot\[0\])[ "]*([\t;,])', re.I | re.M)
_MOST_HEADER_LINES = 10_000  # each event has one
_EXPORT_6D = "in QTM, export as TSV with the data type 6D"


@dataclass(frozen=True)
class Layout:
    separator: str
    header: dict[str, list[str]]
    header_lines: int
    """Everything above the first frame, titles included."""
    clock_cells: int
    """How many of `Frame` and `Time` start each row."""
    titles: list[str]
    bodies: list[str]

    def cell(self, body: int, offset: int = 0) -> int:
        return self.clock_cells + body * BODY_CELLS + offset

    def number(self, key: str) -> float | None:
        value = next(iter(self.header.get(key, [])), "")
        return float(value.replace(",", ".")) if re.fullmatch(NUMBER, value) else None


def is_export(head: str) -> bool:
    lines = head.splitlines()
    if _SIGNATURE.search("\n".join(lines)):
        return True
    # With neither header nor titles, there are only wide rows of numbers.
    rows = [_split(line, "\t") for line in lines[:-1] if line and not line.startswith("EVENT")]
    return bool(rows) and all(len(row) >= BODY_CELLS - 1 and _is_frame(row) for row in rows)


def find_layout(text: Iterator[str]) -> Layout:
    """Read as far as the first whole pose."""
    lines = list(islice(text, _MOST_HEADER_LINES))
    signature = next(filter(None, map(_SIGNATURE.search, lines)), None)
    separator = signature[1] if signature else "\t"

    header: dict[str, list[str]] = {}
    titles: list[str] = []
    header_lines = 0
    for number, line in enumerate(lines, start=1):
        cells = _split(line, separator)
        if any(cells) and not _is_frame(cells):
            header_lines = number
            if "rot[0]" in map(str.casefold, cells):
                titles = cells
            else:
                header[cells[0].upper()] = _trimmed(cells[1:])
        elif any(re.fullmatch(NUMBER, cell) for cell in cells):
            break
    _require_rigid_bodies(header)

    rows = (_split(line, separator) for line in chain(lines[header_lines:], text))
    clock_cells, bodies_in_row = _measure_row(rows)
    bodies = _body_names(header, titles[clock_cells:], bodies_in_row)
    return Layout(separator, header, header_lines, clock_cells, titles, bodies)


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def _is_frame(cells: list[str]) -> bool:
    """It starts with a number, or with a lost position, which is the same text three times."""
    return bool(re.fullmatch(NUMBER, cells[0])) or cells[:3] == [cells[0]] * 3


def _require_rigid_bodies(header: dict[str, list[str]]) -> None:
    included = " ".join(header.get("DATA_INCLUDED", []))
    if header.get("BODY_NAMES"):
        return
    if header.keys() & {"NO_OF_MARKERS", "MARKER_NAMES"}:
        raise ReeftwinError(
            "a QTM export of markers only, with no rigid body and so no attitude; "
            f"define the vehicle as a rigid body, then, {_EXPORT_6D}"
        )
    if header.get("NO_OF_BODIES") == ["0"] or (included and "6D" not in included.upper()):
        raise ReeftwinError(f"a QTM export with no rigid body; define one, then, {_EXPORT_6D}")


def _measure_row(rows: Iterable[list[str]]) -> tuple[int, int]:
    """The cells before the first body, and the bodies. Only a row that ends in a matrix tells."""
    frames = 0
    for cells in rows:
        filled = _trimmed(cells)
        frames += bool(cells)
        if len(filled) >= BODY_CELLS - 1 and all(filled[-len(ROTATION_CELLS) :]):
            clock_cells = (len(filled) + 1) % BODY_CELLS
            if clock_cells > 2:
                raise ReeftwinError(
                    f"a row has {len(filled)} cells, not Frame, Time and 16 for each rigid body "
                    f"with an empty one between; it is cut off or edited, or not 6D: {_EXPORT_6D}"
                )
            return clock_cells, (len(cells) + 1 - clock_cells) // BODY_CELLS
    raise ReeftwinError("no frame has a rigid body's pose" if frames else "it holds no frames")


def _body_names(header: dict[str, list[str]], titles: list[str], bodies_in_row: int) -> list[str]:
    names = header.get("BODY_NAMES")
    if not names:
        titled = [title[:-1].strip() for title in _trimmed(titles)[::BODY_CELLS]]
        names = titled + [""] * (bodies_in_row - len(titled))
    names = [name or f"body{number}" for number, name in enumerate(names, start=1)]
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[index] = f"{name} ({seen[name]})"
    return names
