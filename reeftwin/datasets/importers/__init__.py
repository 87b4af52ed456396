"""One module for each format, with `recognises(head)` and `read(path, hints)`."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.limits import check_size
from reeftwin.datasets.recording import Hints, Recording

# The first to recognise a file reads it. Delimited text has no signature, so it stays last.
# Each is loaded only if those before it turn the file down.
_IMPORTERS = ("parquet", "rosbag", "dataflash", "tlog", "qtm", "delimited")
_HEAD_BYTES = 4096
_BAG_INDEX = "metadata.yaml"


def is_bag(folder: Path) -> bool:
    return (folder / _BAG_INDEX).is_file()


def files_of(path: Path) -> list[Path]:
    """The file itself, or those in a ROS 2 bag's folder."""
    return sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]


def importer_for(path: Path) -> Callable[[Path, Hints], Recording]:
    """Choose by the file's content, never by its name."""
    first = path / _BAG_INDEX if path.is_dir() else path
    if not first.is_file():
        raise ReeftwinError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    check_size(path, size=sum(file.stat().st_size for file in files_of(path)))
    try:
        with first.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise ReeftwinError(f"{path}: {error.strerror}") from None
    for name in _IMPORTERS:
        importer = import_module(f"{__name__}.{name}")
        if importer.recognises(head):
            return importer.read
    raise ReeftwinError(
        f"{path}: not a table or log that reeftwin reads; it takes CSV in UTF-8, Parquet, .tlog, "
        ".BIN, QTM's 6DOF TSV and ROS bags"
    )
