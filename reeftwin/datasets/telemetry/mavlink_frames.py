"""Finding and decoding the MAVLink frames of a `.tlog`, many at once.

A record is the recorder's time, as big-endian microseconds, and one frame. Every place that could
start one is tried, and the checksum decides, so damage costs only the records that it touches.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as dialect

from reeftwin.core.arrays import Flags, Ints
from reeftwin.datasets.telemetry.fields import Fields
from reeftwin.datasets.telemetry.scanning import Block, Scanner, counted, outermost
from reeftwin.datasets.telemetry.stray_stamps import stray_stamps

_STAMP_BYTES, _CHECKSUM_BYTES = 8, 2
_MARKERS = (dialect.PROTOCOL_MARKER_V1, dialect.PROTOCOL_MARKER_V2)
_TYPES = {message.msgname: message for message in dialect.mavlink_map.values()}


@dataclass(frozen=True)
class _Frames:
    """Possible records. Positions are bytes into the block."""

    start: Ints
    payload: Ints
    length: Ints
    end: Ints
    message: Ints

    @classmethod
    def find(cls, block: Block) -> Self:
        data = block.data
        markers = data[_STAMP_BYTES : block.limit + _STAMP_BYTES]
        start = np.flatnonzero((markers == _MARKERS[0]) | (markers == _MARKERS[1]))
        start = start[data[start] == 0]  # True of any date before the year 4000.
        header = block.rows(start + _STAMP_BYTES, dialect.HEADER_LEN_V2).T.astype(np.int32)
        marker, length, flags = header[:3]
        v2 = marker == dialect.PROTOCOL_MARKER_V2
        payload = start + _STAMP_BYTES + np.where(v2, dialect.HEADER_LEN_V2, dialect.HEADER_LEN_V1)
        signed = v2 & (flags & dialect.MAVLINK_IFLAG_SIGNED != 0)
        end = payload + length + _CHECKSUM_BYTES + signed * dialect.MAVLINK_SIGNATURE_BLOCK_LEN
        message = np.where(v2, header[7] | header[8] << 8 | header[9] << 16, header[5])
        return cls(start, payload, length, end, message)

    def __getitem__(self, rows: Flags | Ints) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    @property
    def crc_extra(self) -> Ints:
        """Each message's seed for its checksum, or -1 if pymavlink doesn't know the message."""
        return _crc_extras().take(self.message, mode="clip")

    def intact(self, block: Block) -> Flags:
        after_marker = self.start + _STAMP_BYTES + 1
        extra = self.crc_extra
        widths = self.payload + self.length - after_marker
        widths[(extra < 0) | (self.end > block.size)] = 0
        intact = np.zeros(len(widths), dtype=bool)
        by_width = np.argsort(widths.astype(np.uint16), kind="stable")
        for rows in np.split(by_width, np.flatnonzero(np.diff(widths[by_width])) + 1):
            if len(rows) and (width := int(widths[rows[0]])):
                covered = block.rows(after_marker[rows], width + _CHECKSUM_BYTES)
                stated = covered[:, width:].copy().view("<u2")[:, 0]
                covered[:, width] = extra[rows]
                intact[rows] = checksums(covered[:, : width + 1]) == stated
        return intact


class TlogScanner(Scanner):
    """Reads the `wanted` fields of every sender's messages, and adds `system` and `component`."""

    def __init__(self, path: Path, wanted: Mapping[str, Sequence[str]]) -> None:
        super().__init__(path)
        self.wanted = wanted
        self.bad_checksums = 0

    def scan(self, block: Block) -> int:
        possible = _Frames.find(block)
        frames = possible[possible.intact(block)]
        # A payload can carry whole records, as when a log is downloaded.
        frames = frames[outermost(frames.start, frames.payload + frames.length)]
        received = block.rows(frames.start, _STAMP_BYTES).view(">u8")[:, 0] / 1e6
        damaged, repaired = stray_stamps(received)
        received[damaged] = repaired
        for name, fields in self.wanted.items():
            rows = np.flatnonzero(frames.message == _TYPES[name].id)
            if len(rows):
                decoded = _decode(block, frames[rows], name, fields)
                self.keep(name, decoded | {"received": received[rows]})

        gap_starts, gap_ends = np.append(0, frames.end), np.append(frames.start, block.limit)
        done = int(gap_starts[-1])
        extra = possible.crc_extra
        for gap in np.flatnonzero(gap_starts < gap_ends):
            tail = gap == len(frames.start)
            position, end = int(gap_starts[gap]), int(gap_ends[gap])
            # Whole records with a bad checksum, or of a kind unknown to pymavlink.
            while position < end:
                index = possible.start.searchsorted(position)
                if index == len(possible.start) or possible.start[index] != position:
                    break
                if possible.end[index] > (block.size if tail else end):
                    break
                self.bad_checksums += int(extra[index] >= 0)
                position = int(possible.end[index])
            if tail and block.last and position < end and _is_cut(block, position):
                self.cut_off = True
            else:
                self.stray_bytes += max(end - position, 0)
            done = max(done, position, end)
        return done

    def notes(self) -> list[str]:
        skipped = f"Skipped {counted(self.bad_checksums, 'message')} with a bad checksum."
        return [skipped] * bool(self.bad_checksums) + super().notes()


def holds_record(head: bytes) -> bool:
    """Whether these bytes start with a record, or have one with a good checksum further on."""
    block = Block(np.frombuffer(head + bytes(len(head) + 320), np.uint8), len(head), 0, last=True)
    frames = _Frames.find(block)
    return bool(frames.intact(block).any() or (frames.start[frames.crc_extra >= 0] == 0).any())


def _is_cut(block: Block, position: int) -> bool:
    marker = position + _STAMP_BYTES
    return marker >= block.size or block.data[marker] in _MARKERS


def _decode(block: Block, frames: _Frames, name: str, wanted: Sequence[str]) -> Fields:
    layout = _layout(name)
    payloads = block.rows(frames.payload, layout.itemsize)
    # MAVLink 2 leaves out trailing zeros, and MAVLink 1 the extension fields.
    payloads *= np.arange(layout.itemsize) < frames.length[:, None]
    records = payloads.view(layout)[:, 0]
    v2 = block.data[frames.start + _STAMP_BYTES] == dialect.PROTOCOL_MARKER_V2
    sender = frames.payload - np.where(v2, 5, 3)
    return {field: records[field].copy() for field in wanted} | {
        "order": block.offset + frames.start,
        "system": block.data[sender],
        "component": block.data[sender + 1],
    }


@cache
def _layout(name: str) -> np.dtype[Any]:
    message = _TYPES[name]
    codes = re.findall(r"(\d*)(\w)", message.unpacker.format)
    formats = [f"S{length}" if code == "s" else f"{length}<{code}" for length, code in codes]
    return np.dtype({"names": message.ordered_fieldnames, "formats": formats})


@cache
def _crc_extras() -> Ints:
    extras = np.full(max(dialect.mavlink_map) + 2, -1, dtype=np.int16)
    for number, message in dialect.mavlink_map.items():
        extras[number] = message.crc_extra
    return extras


@cache
def _crc_steps() -> tuple[Ints, Ints]:
    """What one zero byte, and two, do to each state of CRC-16/MCRF4XX."""
    state = np.arange(2**16, dtype=np.uint16)
    for _ in range(8):
        state = (state >> 1) ^ (state & 1) * np.uint16(0x8408)
    return state, state[state]


def checksums(rows: Ints) -> Ints:
    """MAVLink's checksum of each row of bytes."""
    one_byte, two_bytes = _crc_steps()
    even = rows.shape[1] // 2 * 2
    state: Ints = np.full(len(rows), 0xFFFF, dtype=np.uint16)
    for word in rows[:, :even].view("<u2").T:
        state = two_bytes.take(state ^ word)
    return state if even == rows.shape[1] else one_byte.take(state ^ rows[:, -1])
