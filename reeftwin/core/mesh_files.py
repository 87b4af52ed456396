"""Reading the triangles of STL and OBJ files."""

import re
from pathlib import Path

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError

LARGEST_FILE = 100_000_000

_STL_HEADER = 84
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_triangles(path: Path) -> Floats:
    """The corners of each triangle, shaped (triangle, 3, 3), in the file's own units and axes."""
    parse = {".stl": _stl_corners, ".obj": _obj_corners}.get(path.suffix.lower())
    if parse is None:
        raise ReeftwinError(f"{path}: not a mesh; give an .stl or .obj file")
    try:
        if (size := path.stat().st_size) > LARGEST_FILE:
            raise ReeftwinError(
                f"{path}: is {size / 1e6:.0f} MB; simplify it to under {LARGEST_FILE / 1e6:.0f} MB"
            )
        corners = np.asarray_chkfinite(parse(path.read_bytes()), dtype=float).reshape(-1, 3, 3)
    except OSError as error:
        raise ReeftwinError(f"{path}: {error.strerror}") from None
    except ValueError, IndexError, OverflowError:
        raise ReeftwinError(f"{path}: damaged, or not an {path.suffix[1:].upper()} file") from None
    if not len(corners):
        raise ReeftwinError(f"{path}: holds no triangles")
    return corners


def _stl_corners(data: bytes) -> Floats:
    # A binary file's header may start with "solid" too, so its size tells the two kinds apart.
    count = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    if 0 <= len(data) - _STL_HEADER - count * _STL_TRIANGLE.itemsize < _STL_TRIANGLE.itemsize:
        return np.frombuffer(data, _STL_TRIANGLE, count, _STL_HEADER)["corners"]
    text = data.lower()
    if b"endsolid" not in text:
        raise ValueError("it is cut short")
    return np.array(re.findall(rb"\svertex\s+(\S+)\s+(\S+)\s+(\S+)", text), dtype=float)


def _obj_corners(data: bytes) -> Floats:
    vertices: list[tuple[float, float, float]] = []
    corners: list[int] = []
    for words in map(bytes.split, data.removeprefix(b"\xef\xbb\xbf").splitlines()):
        if words[:1] == [b"v"]:
            vertices.append((float(words[1]), float(words[2]), float(words[3])))
        elif words[:1] == [b"f"]:
            numbers = [int(word.partition(b"/")[0]) for word in words[1:]]
            # They count from 1, or back from the latest vertex.
            face = [number - 1 if number >= 0 else number + len(vertices) for number in numbers]
            for second in range(1, len(face) - 1):
                corners += face[0], face[second], face[second + 1]
    if min(corners, default=0) < 0:
        raise IndexError("no such vertex")
    return np.array(vertices).reshape(-1, 3)[corners]
