"""Tables as text, separated by commas, semicolons, tabs or bars, and perhaps gzipped."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.column_map import ColumnMap
from reeftwin.datasets.limits import check_size
from reeftwin.datasets.recording import Hints, Recording
from reeftwin.datasets.tables.cells import Source, read_cells
from reeftwin.datasets.tables.header import count_known, find_columns
from reeftwin.datasets.tables.streams import to_recording
from reeftwin.datasets.tables.text import GZIP, open_text

_SEPARATORS = ",;\t|"
_TEXT_BYTES = 32  # binary logs and UTF-16 have a zero byte sooner
_HEAD_CHARACTERS = 2**18
_HEAD_LINES = 200
_BLOCK_CHARACTERS = 2**22
_MOST_LINES_IN_A_CELL = 100


@dataclass(frozen=True)
class _Layout:
    separator: str
    header: list[str]
    header_line: int
    width: int
    """The cells in a row, which a trailing separator makes differ from the header's."""


def recognises(head: bytes) -> bool:
    return head.startswith(GZIP) or b"\0" not in head[:_TEXT_BYTES]


def read(path: Path, hints: Hints) -> Recording:
    column_map = hints.column_map
    try:
        layout = _find_layout(path, column_map)
        found = find_columns(path, layout.header, column_map)
        names = {quantity: layout.header[index].strip() for quantity, index in found.items()}
        source = Source(path, names, place=lambda row: f"line {_line_of(path, layout, row)}")
        cells = read_cells(source, _batches(path, layout, found))
    except (OSError, csv.Error, pa.ArrowException) as error:
        cause = str(error).splitlines()[0]
        raise ReeftwinError(f"{path}: damaged, or not a table: {cause}") from None
    return to_recording(cells, column_map)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator))


def _is_filler(line: str) -> bool:
    """An empty row or a comment."""
    content = line.strip().strip(_SEPARATORS + ' "\x1a')
    return not content or content.startswith("#")


def _find_layout(path: Path, column_map: ColumnMap) -> _Layout:
    """The header is the line that, split at one of the separators, names most of our columns."""
    with open_text(path) as text:
        lines = text.read(_HEAD_CHARACTERS).split("\n")[:_HEAD_LINES]
    if not any(line.strip() for line in lines):
        raise ReeftwinError(f"{path}: the file is empty")

    def known_columns(candidate: tuple[int, str]) -> int:
        return count_known(_split(lines[candidate[0]], candidate[1]), column_map)

    best = max(((i, mark) for i in range(len(lines)) for mark in _SEPARATORS), key=known_columns)
    if not known_columns(best):
        raise ReeftwinError(
            f"{path}: no header names a known column (time, x, qw, pwm1, ...) between commas, "
            "semicolons or tabs; name the columns with --map"
        )
    index, separator = best
    header = _split(lines[index], separator)
    while not header[-1].strip():
        header.pop()
    first_row = next((line for line in lines[index + 1 :] if not _is_filler(line)), None)
    if first_row is None and len(lines) < _HEAD_LINES:
        raise ReeftwinError(f"{path}: no rows under the header")
    cells = _split(first_row or lines[index], separator)
    padded = len(cells) > len(header) and not "".join(cells[len(header) :]).strip()
    return _Layout(separator, header, index + 1, len(cells) if padded else len(header))


def _blocks(path: Path, layout: _Layout) -> Iterator[bytes]:
    """The text under the header, in pieces that end with a row."""
    with open_text(path) as text:
        for _ in range(layout.header_line):
            text.readline()
        while block := text.read(_BLOCK_CHARACTERS) + text.readline():
            quotes = block.count('"')
            for _ in range(_MOST_LINES_IN_A_CELL):
                if quotes % 2 == 0:
                    break
                line = text.readline()
                block, quotes = block + line, quotes + line.count('"')
            yield block.encode()


def _batches(path: Path, layout: _Layout, found: dict[str, int]) -> Iterator[pa.RecordBatch]:
    """The wanted columns as text, by quantity."""
    quantities = {index: quantity for quantity, index in found.items()}
    read_options = pyarrow.csv.ReadOptions(
        column_names=[quantities.get(index, str(index)) for index in range(layout.width)],
        block_size=2 * _BLOCK_CHARACTERS,
        use_threads=False,
    )
    parse_options = pyarrow.csv.ParseOptions(
        delimiter=layout.separator,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "skip" if _is_filler(row.text) else "error",
    )
    convert_options = pyarrow.csv.ConvertOptions(
        include_columns=list(found),
        column_types=dict.fromkeys(found, pa.string()),
        strings_can_be_null=True,
    )
    rows = 0
    for block in _blocks(path, layout):
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block), read_options, parse_options, convert_options
            )
        except pa.ArrowInvalid:
            raise _misfit_error(path, layout) from None
        rows += table.num_rows
        check_size(path, rows=rows)
        yield from table.to_batches()


def _rows(path: Path, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row with its first line's number. Arrow counts no lines, so errors read them again."""
    with open_text(path) as text:
        reader = csv.reader(islice(text, layout.header_line, None), delimiter=layout.separator)
        lines_read = 0
        for cells in reader:
            yield layout.header_line + lines_read + 1, cells
            lines_read = reader.line_num


def _line_of(path: Path, layout: _Layout, row: int) -> int:
    lines = (line for line, cells in _rows(path, layout) if len(cells) == layout.width)
    return next(islice(lines, row, None), layout.header_line + row + 1)


def _misfit_error(path: Path, layout: _Layout) -> ReeftwinError:
    for line, cells in _rows(path, layout):
        if len(cells) != layout.width and not _is_filler("".join(cells)):
            cause = f"expected {layout.width} cells, found {len(cells)}"
            if len(cells) > layout.width and layout.separator == ",":
                cause += "; with decimal commas, separate the cells with semicolons"
            return ReeftwinError(f"{path}: line {line}: {cause}")
    return ReeftwinError(f"{path}: its rows differ in their number of cells")
