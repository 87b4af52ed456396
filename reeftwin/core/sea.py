"""What makes a tank a site at sea: a seabed from a height map, and a current."""

import warnings
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pydantic

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Settings
from reeftwin.core.packing import packed, unpacked

MOST_POINTS = 256
"""Along each side of a height map."""
MOST_RELIEF = 30.0
REEF_RELIEF = 0.6

_GRAIN = 1e-3  # Metres: the precision of a stored height, which then fits in 16 bits.
_LARGEST_FILE = 4e6
_REEF_SPACING, _REEF_WAVES, _REEF_WAVELENGTHS = 0.25, 12, (2.5, 6.0)


class Current(Settings):
    """A steady flow, and the eddies that drift with it."""

    speed: float = pydantic.Field(gt=0, le=1)
    towards: float | None = None
    """In degrees to the left of x. If not given, each episode draws its own."""
    variation: float = pydantic.Field(default=0.25, ge=0, le=1)
    """The eddies' root-mean-square speed, as a share of `speed`."""
    eddy_size: pydantic.PositiveFloat = 4.0
    """Their typical wavelength, in metres."""


class Seabed(Settings):
    """Heights above the tank's floor, on a grid that reaches its walls."""

    source: str
    columns: int = pydantic.Field(ge=2, le=MOST_POINTS)
    heights: str = pydantic.Field(repr=False)
    """Millimetres, packed row by row from the lowest y."""

    @pydantic.model_validator(mode="after")
    def _whole(self) -> Self:
        grid = self.grid()
        if not 2 <= len(grid) <= MOST_POINTS or grid.min() != 0:
            raise ValueError("the stored seabed is damaged")
        if not grid.any():
            raise ValueError("the height map is flat; leave the seabed out")
        return self

    @classmethod
    def of(cls, heights: Floats, source: str) -> Self:
        """`heights` is in metres, shaped (y, x). Its lowest point is put on the floor."""
        if (relief := np.ptp(heights)) > MOST_RELIEF:
            raise ReeftwinError(
                f"{source}: its heights span {relief:g} m, and a seabed's at most {MOST_RELIEF:g}; "
                "give them in metres, with no marker for missing values"
            )
        stored = packed(np.rint((heights - heights.min()) / _GRAIN))
        values = {"source": source, "columns": heights.shape[1], "heights": stored}
        return cls.checked(values, source)

    @classmethod
    def reef(cls, length: float, width: float) -> Self:
        """Made-up mounds and hollows, always the same for one size."""
        rng = np.random.default_rng(0)
        x, y = (
            np.linspace(0, side, min(round(side / _REEF_SPACING) + 2, MOST_POINTS))
            for side in (length, width)
        )
        numbers = 2 * np.pi / rng.uniform(*_REEF_WAVELENGTHS, _REEF_WAVES)
        ways, phases = rng.uniform(0, 2 * np.pi, (2, _REEF_WAVES))
        along = x[:, None] * np.cos(ways) + y[:, None, None] * np.sin(ways)
        heights = (np.cos(numbers * along + phases) / numbers).sum(axis=-1)
        return cls.of(heights * REEF_RELIEF / np.ptp(heights), "the built-in reef")

    def grid(self) -> Floats:
        """Metres, shaped (y, x)."""
        return unpacked(self.heights, self.columns, "seabed") * _GRAIN


class SeabedFile(Settings):
    """How a `TANK.toml` gives a seabed: as on a map, with the greatest y in the first row."""

    file: str
    values: Literal["heights", "depths"] = "heights"
    relief: pydantic.PositiveFloat | None = None
    """Metres from the lowest point to the highest. Without it, the values are in metres."""

    def read(self, folder: Path = Path()) -> Seabed:
        path = folder / self.file
        try:
            grid = self._grid(path)
        except OSError as error:
            raise ReeftwinError(f"{path}: {error.strerror or 'not an image'}") from None
        except (ValueError, EOFError) as error:
            raise ReeftwinError(f"{path}: not a plain grid of numbers: {error}") from None
        _require_size(path, grid.shape)
        if not np.isfinite(grid).all():
            raise ReeftwinError(f"{path}: has gaps; fill them in")
        if self.relief:
            grid = grid * self.relief / (np.ptp(grid) or 1.0)
        return Seabed.of(grid[::-1] * (-1 if self.values == "depths" else 1), path.name)

    def _grid(self, path: Path) -> Floats:
        if path.stat().st_size > _LARGEST_FILE:
            raise ReeftwinError(f"{path}: too large for {MOST_POINTS} × {MOST_POINTS} points")
        match path.suffix.lower():
            case ".npy":
                return np.load(path, allow_pickle=False).astype(float)
            case ".csv":
                with warnings.catch_warnings(action="ignore"):  # An empty one is refused later.
                    return np.loadtxt(path, delimiter=",", encoding="utf-8-sig", ndmin=2)
            case ".png" | ".tif" | ".tiff":
                return self._image(path)
        raise ReeftwinError(f"{path}: a height map is a .png, .tif, .csv or .npy file")

    def _image(self, path: Path) -> Floats:
        from PIL import Image

        with Image.open(path) as image:
            _require_size(path, image.size)
            if image.mode != "F" and self.relief is None:
                raise ReeftwinError(f"{path}: an image has no scale; give its relief, in metres")
            coloured = image.mode in ("P", "RGB", "RGBA")
            if coloured and np.ptp(np.asarray(image.convert("RGB")), axis=2).any():
                raise ReeftwinError(f"{path}: is in colour; a height map is grey")
            return np.asarray(image.convert("F"), dtype=float)


def _require_size(path: Path, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or not all(2 <= side <= MOST_POINTS for side in shape):
        size = " × ".join(map(str, shape))
        raise ReeftwinError(f"{path}: has {size} points; give from 2 to {MOST_POINTS} each way")
