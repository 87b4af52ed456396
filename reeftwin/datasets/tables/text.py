"""Opening a text file that may be gzipped."""

import io
import zlib
from pathlib import Path

import pyarrow as pa

GZIP = b"\x1f\x8b"
_HEAD_BYTES = 2**16


def open_text(path: Path) -> io.TextIOWrapper:
    with path.open("rb") as file:
        gzipped = file.read(len(GZIP)) == GZIP
    stream = pa.input_stream(path, compression="gzip" if gzipped else None)
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")


def head_text(head: bytes) -> str:
    """What `open_text` would give of a file's first bytes."""
    if head.startswith(GZIP):
        try:
            head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
        except zlib.error:
            return ""
    return head.decode("utf-8-sig", errors="replace")
