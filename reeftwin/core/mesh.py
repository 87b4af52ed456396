"""A lab's own shape for an object, small enough to travel inside runs, twins and policies."""

from pathlib import Path
from typing import Self

import numpy as np
import pydantic

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Settings
from reeftwin.core.frames import METRES, Axes
from reeftwin.core.mesh_files import read_triangles
from reeftwin.core.packing import packed, unpacked

MOST_TRIANGLES = 5000
SIZES = (0.02, 3.0)
"""Metres. An object beyond these has almost surely been given the wrong units."""

_GRAIN = 1e-4  # Metres: the precision of a stored vertex, which then fits in 16 bits.
_THINNEST = 1e-3


class Mesh(Settings):
    """Triangles in metres with z up, standing on the origin."""

    source: str
    """The name of the file that it was read from, which it no longer needs."""
    vertices: str = pydantic.Field(repr=False)
    faces: str = pydantic.Field(repr=False)
    """Both are packed rows of three."""

    @pydantic.model_validator(mode="after")
    def _whole(self) -> Self:
        vertices, faces = self.arrays()
        if not len(faces) or faces.min() < 0 or faces.max() >= len(vertices):
            raise ValueError("the stored mesh is damaged")
        centred = vertices - vertices.mean(axis=0)
        thinnest_way = np.linalg.eigh(centred.T @ centred).eigenvectors[:, 0]
        if np.ptp(centred @ thinnest_way) < _THINNEST:
            raise ValueError("the mesh is flat, and contacts need a solid")
        return self

    def arrays(self) -> tuple[Floats, Ints]:
        """The vertices, and each triangle's three rows of them."""
        return unpacked(self.vertices, 3, "mesh") * _GRAIN, unpacked(self.faces, 3, "mesh")

    @property
    def height(self) -> float:
        return float(self.arrays()[0][:, 2].max())


class MeshFile(Settings):
    """How a `TANK.toml` gives a mesh."""

    file: str
    units: str = "m"
    scale: pydantic.PositiveFloat = 1.0
    world: str = "z-up"

    @pydantic.model_validator(mode="after")
    def _known(self) -> Self:
        if self.units not in METRES:
            raise ValueError(f"units is {self.units!r}; choose from {', '.join(METRES)}")
        Axes(self.world)
        return self

    def read(self, folder: Path = Path()) -> Mesh:
        """Read the file, whose path is from `folder`, and simplify it if it is very fine."""
        path = folder / self.file
        points = Axes(self.world).world_vector(read_triangles(path).reshape(-1, 3))
        points *= METRES[self.units] * self.scale
        low, high = points.min(axis=0), points.max(axis=0)
        if not SIZES[0] <= (size := (high - low).max()) <= SIZES[1]:
            raise ReeftwinError(
                f"{path}: would be {size:.3g} m across, and an object is {SIZES[0]:g} to "
                f'{SIZES[1]:g} m; give its units, as in units = "mm", or a scale'
            )
        vertices, faces = _simplified(points - low)
        vertices -= (*(high - low)[:2] / 2, 0)
        stored = {"vertices": packed(np.rint(vertices / _GRAIN)), "faces": packed(faces)}
        return Mesh.checked({"source": path.name, **stored}, str(path))


def _simplified(corners: Floats) -> tuple[Floats, Ints]:
    """Merge the corners in each cell of a grid, coarser each time, until few triangles remain."""
    vertices, weights = corners, np.ones(len(corners))
    faces = np.arange(len(corners)).reshape(-1, 3)
    cell = _GRAIN
    while True:
        _, merged = np.unique(_keys(np.rint(vertices / cell)), return_inverse=True)
        sums = [np.bincount(merged, weights * coordinate) for coordinate in vertices.T]
        weights = np.bincount(merged, weights).astype(float)
        vertices, faces = np.column_stack(sums) / weights[:, None], merged[faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        if len(vertices) <= 3 * MOST_TRIANGLES:
            # A repeated face goes, but not the back of a sheet that has become thin.
            turns = faces.argmin(axis=1)[:, None] + np.arange(3)
            faces = np.unique(np.take_along_axis(faces, turns % 3, axis=1), axis=0)
            if len(faces) <= MOST_TRIANGLES:
                return vertices, faces
        cell = max(cell * 1.25, float(corners.max()) / 200)


def _keys(cells: Floats) -> Ints:
    """One number for each cell, since sorting rows is many times slower."""
    return np.ravel_multi_index(tuple(cells.astype(np.int64).T), (2**16,) * 3)
