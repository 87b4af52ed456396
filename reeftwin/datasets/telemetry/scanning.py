"""Reading a file of binary records a block at a time."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from reeftwin.core.arrays import Flags, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.progress import progress
from reeftwin.datasets.limits import check_size
from reeftwin.datasets.telemetry.fields import Fields, count, join

type Bytes = NDArray[np.uint8]

BLOCK_BYTES = 4 * 2**20
# More than the longest record of either format, with the header of the next.
_MARGIN = 320


@dataclass(frozen=True)
class Block:
    data: Bytes
    """Followed by zeros, so that a record can be read before it is known to be whole."""
    size: int
    offset: int
    """Of the first byte, in the file."""
    last: bool

    @property
    def limit(self) -> int:
        """Records that start from here on are left to the next block."""
        return self.size if self.last else max(self.size - _MARGIN, 0)

    def rows(self, starts: Ints, width: int) -> Bytes:
        return sliding_window_view(self.data, width)[starts]


class Scanner:
    """Collects a file's messages, and counts what had to be skipped."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stray_bytes = 0
        self.cut_off = False
        self._parts: dict[str, list[Fields]] = defaultdict(list)
        self._rows: dict[str, int] = defaultdict(int)

    def scan(self, block: Block) -> int:
        """`keep` the block's messages, and return how many of its bytes are dealt with."""
        raise NotImplementedError

    def keep(self, name: str, fields: Fields) -> None:
        self._rows[name] += count(fields)
        check_size(self.path, rows=self._rows[name])
        self._parts[name].append(fields)

    def read(self) -> dict[str, Fields]:
        try:
            size = self.path.stat().st_size
            check_size(self.path, size=size)
            with self.path.open("rb") as file, progress(f"Reading {self.path.name}", size) as step:
                rest, offset, last = b"", 0, False
                while not last:
                    fresh = file.read(BLOCK_BYTES)
                    last = len(fresh) < BLOCK_BYTES
                    data = rest + fresh
                    padded = np.frombuffer(data + bytes(_MARGIN), np.uint8)
                    done = self.scan(Block(padded, len(data), offset, last))
                    rest, offset = data[done:], offset + done
                    step(len(fresh))
        except OSError as error:
            raise ReeftwinError(f"{self.path}: {error.strerror}") from None
        return {name: join(self._parts.pop(name)) for name in list(self._parts)}

    def notes(self) -> list[str]:
        notes = []
        if self.stray_bytes:
            notes.append(f"Skipped {counted(self.stray_bytes, 'byte')} outside any whole record.")
        if self.cut_off:
            notes.append("The last record is cut off, and was skipped.")
        return notes


def outermost(starts: Ints, ends: Ints) -> Flags:
    """Which of these records, sorted by start, don't begin inside one that is kept."""
    kept = np.ones(len(starts), dtype=bool)
    for index in np.flatnonzero(ends[:-1] > starts[1:]):
        if kept[index]:
            kept[index + 1 : np.searchsorted(starts, ends[index])] = False
    return kept


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
