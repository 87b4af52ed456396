"""The frames of a QTM export as numbers, a block of text at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import pose_from_qtm
from reeftwin.datasets.importers.qtm_layout import (
    BODY_CELLS,
    NUMBER,
    POSITION_CELLS,
    ROTATION_CELLS,
    Layout,
)
from reeftwin.datasets.tables.cells import first

_BLOCK_CHARACTERS = 2**22
_ROTATION_TOLERANCE = 0.03  # allows for rounding to two decimals
_CHARACTERS_SHOWN = 40


@dataclass(frozen=True)
class Block:
    lines: Ints
    """Each frame's line in the file."""
    clock: Floats
    """(frame, clock cell)"""
    poses: Floats
    """(frame, body, 7)"""
    characters: int
    cut_off: bool
    """The file ends within a frame, which is left out."""


def read_blocks(text: TextIO, layout: Layout) -> Iterator[Block]:
    lines_read = sum(1 for _ in islice(text, layout.header_lines))
    while characters := text.read(_BLOCK_CHARACTERS) + text.readline():
        *lines, last = characters.split("\n")
        # Without a line ending, only the empty cell after the last body shows a row to be whole.
        if last.count(layout.separator) >= layout.cell(len(layout.bodies)) - 1:
            lines, last = [*lines, last], ""
        rows = _Rows(pa.array(lines, pa.string()), lines_read + 1, layout)
        clock = rows.numbers(range(layout.clock_cells))
        poses = np.stack([_poses(rows, layout, body) for body in range(len(layout.bodies))], axis=1)
        yield Block(rows.lines, clock, poses, len(characters), bool(last.strip("\x1a \t")))
        lines_read += len(lines)


class _Rows:
    """Arrow's CSV reader needs rows of one width, and spreadsheets drop trailing empty cells."""

    def __init__(self, lines: pa.Array, first_line: int, layout: Layout) -> None:
        # With no clock cells, a row of empty cells is a lost frame.
        filler = f' "\x1a{layout.separator if layout.clock_cells else ""}'
        skipped = pc.match_substring_regex(lines, f"^[{filler}]*($|#|EVENT)")
        kept = np.flatnonzero(~skipped.to_numpy(zero_copy_only=False))
        cells = pc.split_pattern(lines.take(kept), layout.separator)
        self.lines = kept + first_line
        self._cells, self._starts = cells.values, cells.offsets.to_numpy()
        self._require_aligned(layout)

    def error(self, row: int, cause: str) -> ReeftwinError:
        return ReeftwinError(f"line {self.lines[row]}: {cause}")

    def numbers(self, columns: range) -> Floats:
        """NaN where a cell is absent, empty, or the text that QTM was told to write when lost."""
        text = self._text(columns)
        try:
            numbers = text.cast(pa.float64())
        except pa.ArrowInvalid:
            text = pc.replace_substring(pc.utf8_trim(text, ' "\xa0'), "−", "-")
            numeric = pc.match_substring_regex(text, f"^{NUMBER}$")
            self._require_no_garbled_number(pc.if_else(numeric, None, text), len(columns))
            plain = pc.replace_substring(pc.if_else(numeric, text, None), ",", ".")
            numbers = plain.cast(pa.float64())
        return numbers.to_numpy(zero_copy_only=False).reshape(len(self.lines), len(columns))

    def _text(self, columns: range) -> pa.Array:
        index = self._starts[:-1, None] + np.array(columns, dtype=int)
        absent = index >= self._starts[1:, None]
        text = self._cells.take(pa.array(index.ravel(), mask=absent.ravel()))
        return pc.if_else(pc.equal(text, ""), None, text)

    def _require_no_garbled_number(self, words: pa.Array, width: int) -> None:
        # Windows writes NaN as 1.#QNAN or -1.#IND.
        index = pc.index(pc.match_substring_regex(words, r"^\W*\d[^#]*$"), True).as_py()
        if index >= 0:
            word = words[index].as_py()[:_CHARACTERS_SHOWN]
            cause = f"{word!r} is not a number; a spreadsheet may have changed it, so export again"
            raise self.error(index // width, cause)

    def _require_aligned(self, layout: Layout) -> None:
        """A value between two bodies, or after the last, means that cells have shifted."""
        end = layout.cell(len(layout.bodies))
        gaps = range(layout.cell(1) - 1, end, BODY_CELLS)
        for columns in (gaps, range(end, end + 1)):
            if (row := first(np.isfinite(self.numbers(columns)).sum(axis=1) > 0)) is not None:
                cause = f"the cells don't fit {len(layout.bodies)} × 16 values of rigid bodies"
                raise self.error(row, cause)


def _poses(rows: _Rows, layout: Layout, body: int) -> Floats:
    position, rotation = (
        rows.numbers(range(layout.cell(body, cells.start), layout.cell(body, cells.stop)))
        for cells in (POSITION_CELLS, ROTATION_CELLS)
    )
    x, y, z = rotation[:, :3], rotation[:, 3:6], rotation[:, 6:]
    with np.errstate(over="ignore", invalid="ignore"):
        misfit = np.abs(np.cross(x, y) - z).max(axis=1)
        for axis in (x, y, z):
            misfit = np.maximum(misfit, np.abs(np.linalg.norm(axis, axis=1) - 1))
    given = np.isfinite(rotation).all(axis=1) & (rotation != rotation[:, :1]).any(axis=1)
    if (row := first(given & ~(misfit <= _ROTATION_TOLERANCE))) is not None:
        cause = f"Rot[0] to Rot[8] of {layout.bodies[body]!r} are not a rotation; export again"
        raise rows.error(row, cause)
    return pose_from_qtm(position, rotation)
