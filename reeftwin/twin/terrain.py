"""How far the seabed rises above a tank's floor. Without a seabed, that is zero everywhere."""

import numpy as np
from scipy import ndimage

from reeftwin.core.arrays import Floats
from reeftwin.core.tank import Tank

FOOTPRINT = 0.5
"""The radius that a vehicle must clear: its hull's, and that of a thing standing beside it."""


class Terrain:
    """`places` are shaped (..., 2 or more), and start with x and y."""

    def __init__(self, tank: Tank | None) -> None:
        self.flat = tank is None or tank.seabed is None
        if tank is None or tank.seabed is None:
            return
        self._heights = heights = tank.seabed.grid()
        self._corner = np.array([tank.y[0], tank.x[0]])
        self._spacing = np.array([np.ptp(tank.y), np.ptp(tank.x)]) / np.subtract(heights.shape, 1)
        y, x = (np.arange(-(n := np.ceil(FOOTPRINT / s)), n + 1) * s for s in self._spacing)
        # On a coarse grid, the next points bound the ground that lies between.
        disc = np.hypot(x, y[:, None]) <= max(FOOTPRINT, np.hypot(*self._spacing)) + 0.03
        self._highest = ndimage.maximum_filter(heights, footprint=disc, mode="nearest")

    def under(self, places: Floats) -> Floats:
        return np.zeros(places.shape[:-1]) if self.flat else self._at(self._heights, places)

    def around(self, places: Floats) -> Floats:
        """At its highest within `FOOTPRINT`."""
        return np.zeros(places.shape[:-1]) if self.flat else self._at(self._highest, places)

    def _at(self, grid: Floats, places: Floats) -> Floats:
        indices = (np.nan_to_num(places[..., 1::-1]) - self._corner) / self._spacing
        found = ndimage.map_coordinates(grid, indices.reshape(-1, 2).T, order=1, mode="nearest")
        return found.reshape(places.shape[:-1])
