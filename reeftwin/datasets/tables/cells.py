"""A table's cells as numbers, and errors that point to one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.errors import ReeftwinError

_EMPTY = pa.array(["", "-", "--", "na", "n/a", "#n/a", "nan", "nat", "none", "null"])
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_CHARACTERS_SHOWN = 40


@dataclass(frozen=True)
class Source:
    """A table as its user knows it."""

    path: Path
    names: dict[str, str]
    """The table's name for each quantity that it holds."""
    place: Callable[[int], str]
    """Where to find a row, such as `line 12`."""

    def error(self, row: int, cause: str) -> ReeftwinError:
        return ReeftwinError(f"{self.path}: {self.place(row)}: {cause}")

    def cell_error(self, row: int, quantity: str, value: str | float, cause: str) -> ReeftwinError:
        shown = repr(value[:_CHARACTERS_SHOWN]) if isinstance(value, str) else f"{value:.10g}"
        return self.error(row, f"{self.names[quantity]} is {shown}, {cause}")


@dataclass(frozen=True)
class Cells:
    source: Source
    numbers: dict[str, Floats]
    """By quantity, with NaN for an empty cell. The time is here unless it is written as dates."""
    dates: pa.ChunkedArray | None


def first(flags: Flags) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def read_cells(source: Source, batches: Iterable[pa.RecordBatch]) -> Cells:
    """Convert a batch at a time, so that a long table's text is never all in memory."""
    parser = _NumberParser(source)
    parts: dict[str, list[Floats]] = {quantity: [] for quantity in source.names}
    stamps, rows = [], 0
    for batch in batches:
        for quantity in parts:
            if quantity == "time":
                stamps.append(batch[quantity])
            else:
                parts[quantity].append(parser.parse(batch[quantity], quantity, rows))
        rows += batch.num_rows
    if not rows:
        raise ReeftwinError(f"{source.path}: the table has no rows")

    dates = None
    if stamps:
        time = pa.chunked_array(stamps)
        if _holds_dates(time):
            dates = tidy(time) if _is_text(time) else time
            del parts["time"]
        else:
            parts["time"].append(parser.parse(time, "time", 0))
    numbers = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    pa.default_memory_pool().release_unused()
    return Cells(source, numbers, dates)


def tidy(text: pa.Array) -> pa.Array:
    """Without stray spaces and quotes, and null where a cell stands for no value."""
    text = pc.utf8_trim(pc.utf8_trim_whitespace(text.cast(pa.string())), "\"'")
    return pc.if_else(pc.is_in(pc.ascii_lower(text), _EMPTY), None, text)


def _is_text(column: pa.Array) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _holds_dates(column: pa.Array) -> bool:
    if not _is_text(column):
        return pa.types.is_temporal(column.type)
    filled = tidy(column).drop_null()
    return len(filled) > 0 and ":" in filled[0].as_py()


class _NumberParser:
    """Takes decimal points or decimal commas, but not both: one could then mark thousands."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._first_with_mark: dict[str, tuple[int, str, str]] = {}

    def parse(self, column: pa.Array, quantity: str, first_row: int) -> Floats:
        if _is_text(column):
            numbers = self._from_text(column.cast(pa.string()), quantity, first_row)
        else:
            numbers = self._from_typed(column, quantity)
        values = numbers.to_numpy(zero_copy_only=False)
        if (row := first(np.isinf(values))) is not None:
            raise self._source.cell_error(first_row + row, quantity, values[row], "not finite")
        return values

    def _from_typed(self, column: pa.Array, quantity: str) -> pa.Array:
        kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
        if not any(is_kind(column.type) for is_kind in kinds):
            raise ReeftwinError(
                f"{self._source.path}: column {self._source.names[quantity]} holds "
                f"{column.type}, not numbers"
            )
        return column.cast(pa.float64(), safe=False)

    def _from_text(self, text: pa.Array, quantity: str, first_row: int) -> pa.Array:
        try:
            numbers = text.cast(pa.float64())
        except pa.ArrowInvalid:
            text = tidy(text)
            plain = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
            try:
                numbers = plain.cast(pa.float64())
            except pa.ArrowInvalid:
                row = max(pc.index(pc.match_substring_regex(plain, _NUMBER), False).as_py(), 0)
                value = text[row].as_py() or ""
                cause = "not a number"
                if value.count(",") + value.count(".") > 1:
                    cause += "; write it without thousands separators"
                raise self._source.cell_error(first_row + row, quantity, value, cause) from None
            self._note_mark(",", text, quantity, first_row)
        self._note_mark(".", text, quantity, first_row)
        return numbers

    def _note_mark(self, mark: str, text: pa.Array, quantity: str, first_row: int) -> None:
        if mark in self._first_with_mark:
            return
        row = pc.index(pc.match_substring(text, mark), True).as_py()
        if row >= 0:
            self._first_with_mark[mark] = (first_row + row, quantity, text[row].as_py())
        if len(self._first_with_mark) == 2:
            other = self._first_with_mark["."][2]
            raise self._source.cell_error(
                *self._first_with_mark[","],
                f"but another cell is {other!r}; use one decimal mark and no thousands separators",
            )
