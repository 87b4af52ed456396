"""ROS 1 and ROS 2 bags."""

from pathlib import Path

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.recording import Hints, Recording

_SIGNATURES = (b"#ROSBAG V", b"\x89MCAP", b"SQLite format 3\0")


def recognises(head: bytes) -> bool:
    return head.startswith(_SIGNATURES) or b"rosbag2_bagfile_information:" in head


def read(path: Path, hints: Hints) -> Recording:
    raise ReeftwinError(f"{path}: bags are not read yet")
