"""One module for each format, with `recognises(head)` and `read(path, hints)`."""

from collections.abc import Callable
from pathlib import Path

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.column_map import ColumnMap
from reeftwin.datasets.importers import delimited, parquet
from reeftwin.datasets.limits import check_size
from reeftwin.datasets.recording import Hints, Recording

# The first to recognise a file reads it. Delimited text has no signature, so it stays last.
_IMPORTERS = (parquet, delimited)
_HEAD_BYTES = 4096


def importer_for(path: Path) -> Callable[[Path, Hints], Recording]:
    """Choose by the file's content, never by its name."""
    if not path.is_file():
        raise ReeftwinError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    check_size(path, size=path.stat().st_size)
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise ReeftwinError(f"{path}: {error.strerror}") from None
    for importer in _IMPORTERS:
        if importer.recognises(head):
            return importer.read
    raise ReeftwinError(
        f"{path}: not a table that reeftwin reads; save it as CSV in UTF-8, or as Parquet"
    )
