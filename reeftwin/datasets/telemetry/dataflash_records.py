"""Finding and decoding the records of an ArduPilot `.BIN`, many at once.

A record is two marker bytes, a type and a payload that an earlier FMT record describes. There is
no checksum, so a record counts only if the next marker, or the file's end, follows it.
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pymavlink.DFReader import FORMAT_TO_STRUCT

from reeftwin.core.arrays import Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.telemetry.fields import Fields, text
from reeftwin.datasets.telemetry.scanning import Block, Scanner, outermost

MARKER = b"\xa3\x95"
FMT_TYPE = 0x80
_HEADER_BYTES = 3
_FMT = struct.Struct("<BB4s16s64s")


@dataclass(frozen=True)
class _Format:
    name: str
    layout: np.dtype[Any]
    scales: dict[str, float | None]

    @classmethod
    def parse(cls, name: str, length: int, codes: str, columns: list[str]) -> Self | None:
        """None if the description contradicts itself, or uses a code unknown to pymavlink."""
        if not set(codes) <= FORMAT_TO_STRUCT.keys() or len(set(columns)) != len(columns):
            return None
        if len(codes) != len(columns) or not all(columns):
            return None
        packed, scales, _ = zip(*(FORMAT_TO_STRUCT[code] for code in codes), strict=True)
        formats = [f"S{code[:-1]}" if code.endswith("s") else f"<{code}" for code in packed]
        layout = np.dtype({"names": columns, "formats": formats})
        if layout.itemsize + _HEADER_BYTES != length:
            return None
        return cls(name, layout, dict(zip(columns, scales, strict=True)))

    def decode(self, block: Block, starts: Ints, wanted: Sequence[str]) -> Fields:
        records = block.rows(starts + _HEADER_BYTES, self.layout.itemsize).view(self.layout)[:, 0]
        fields: Fields = {"order": block.offset + starts}
        for name in self.scales.keys() & wanted:
            scale = self.scales[name]
            fields[name] = records[name] * scale if scale else records[name].copy()
        return fields


class DataflashScanner(Scanner):
    """Reads those of the `wanted` fields that the firmware wrote."""

    def __init__(self, path: Path, wanted: Mapping[str, Sequence[str]]) -> None:
        super().__init__(path)
        self.wanted = wanted
        self._lengths = np.zeros(256, dtype=int)
        self._lengths[FMT_TYPE] = _HEADER_BYTES + _FMT.size
        self._formats: dict[int, _Format] = {}

    def scan(self, block: Block) -> int:
        data = block.data
        starts: Ints = np.flatnonzero(data[: block.limit] == MARKER[0])
        starts = starts[data[starts + 1] == MARKER[1]]
        for start in self._whole(block, starts[data[starts + 2] == FMT_TYPE]):
            self._describe(*_FMT.unpack_from(data.data, start + _HEADER_BYTES))

        starts = self._whole(block, starts)
        starts = starts[outermost(starts, starts + self._lengths[data[starts + 2]])]
        types = data[starts + 2]
        for number, form in self._formats.items():
            if len(chosen := starts[types == number]):
                self.keep(form.name, form.decode(block, chosen, self.wanted[form.name]))

        lengths = self._lengths[types]
        end = int(starts[-1] + lengths[-1]) if len(starts) else 0
        done = max(end, block.limit)
        if block.last and end < block.size:
            marked = MARKER.startswith(data[end : min(end + 2, block.size)].tobytes())
            self.cut_off = marked and block.size - end < 256
        self.stray_bytes += (end if self.cut_off else done) - int(lengths.sum())
        return done

    def _whole(self, block: Block, starts: Ints) -> Ints:
        data = block.data
        ends = starts + self._lengths[data[starts + 2]]
        followed = (data[ends] == MARKER[0]) & (
            (data[ends + 1] == MARKER[1]) | (ends + 1 == block.size)
        )
        return starts[(ends > starts) & (followed | (ends == block.size))]

    def _describe(self, number: int, length: int, *texts: bytes) -> None:
        name, codes, columns = map(text, texts)
        if number == FMT_TYPE or length < _HEADER_BYTES or not name.isidentifier():
            return
        form = (
            _Format.parse(name, length, codes, columns.split(",")) if name in self.wanted else None
        )
        for known_number, known in self._formats.items():
            reused = known_number == number and known.name != name
            if reused or (form and known.name == name and known.layout != form.layout):
                raise ReeftwinError(
                    f"{self.path}: describes {known.name} records in two ways; it is damaged, "
                    "or joins logs that must be imported one by one"
                )
        if form:
            self._formats[number] = form
        if form or number not in self._formats:
            self._lengths[number] = length
