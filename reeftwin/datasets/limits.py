"""How much one file may hold. A day at 100 Hz is 8.64 million rows, or about 3 GiB of text."""

from pathlib import Path

from reeftwin.core.errors import ReeftwinError

MAX_BYTES = 16 * 2**30
MAX_ROWS = 50_000_000


def check_size(path: Path, *, size: int = 0, rows: int = 0) -> None:
    if size > MAX_BYTES:
        raise ReeftwinError(f"{path}: over the limit of {MAX_BYTES / 2**30:g} GiB; split it")
    if rows > MAX_ROWS:
        raise ReeftwinError(f"{path}: over the limit of {MAX_ROWS:,} rows; split it")
