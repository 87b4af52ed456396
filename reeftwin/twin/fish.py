"""Fish: their species, the water that bounds them, and how they move. They are kinematic."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from reeftwin.core.arrays import Floats, Records
from reeftwin.core.tank import Tank

type SpeciesName = Literal["salmon", "yellowtail", "sea_bream"]
type CageShape = Literal["square", "octagon"]

SLOWEST, FASTEST = 0.2, 2.0
"""Body lengths a second."""
GIRTH = 0.125
"""A fish is sensed, and touches things, as a ball of this radius in body lengths."""
VISITOR_RADIUS = 0.45
"""To a fish, a vehicle is a ball of this size."""


class Species(NamedTuple):
    length: float
    sight: float
    """In body lengths."""
    decision_seconds: float
    dimmest: float
    brightest: float
    """The light that it likes, as shares of daylight at the surface."""
    coldest: float
    warmest: float
    height: float
    """Of its body, in body lengths."""


# The lengths and the sights are DeepFoids'. The rest are assumed.
SPECIES: dict[SpeciesName, Species] = {
    "salmon": Species(0.49, 3, 0.2, 0.1, 0.85, 8, 15, 0.22),
    "yellowtail": Species(0.52, 2, 0.2, 0.25, 1.0, 13, 24, 0.25),
    "sea_bream": Species(0.34, 3, 0.4, 0.05, 0.6, 12, 24, 0.4),
}

FISH = np.dtype([("species", np.int64), *((name, float) for name in Species._fields)])

_LAYER = 2.0
_DEPTH_IN_SIDES = {"square": 6 / 6.5, "octagon": 10 / 6.5}  # As on the paper's farm.


@dataclass(frozen=True)
class Shoal:
    """The species take turns. `spread` is the deviation of a length, as a share of the usual."""

    count: int
    species: tuple[SpeciesName, ...]
    spread: float

    @cached_property
    def fish(self) -> Records:
        """(fish) each one's own values, with its sight in metres."""
        names = np.resize(self.species, self.count).tolist()
        fish = np.array([(list(SPECIES).index(name), *SPECIES[name]) for name in names], FISH)
        fish["length"] *= 1 + self.spread * np.random.default_rng(0).normal(size=self.count).clip(
            -2, 2
        )
        fish["sight"] *= fish["length"]
        return fish


@dataclass(frozen=True)
class Cage:
    """An upright prism of water."""

    corners: tuple[tuple[float, float], ...]
    """Anticlockwise."""
    floor: float
    surface: float

    @classmethod
    def holding(cls, volume: float, shape: CageShape) -> Self:
        sides, tall = {"square": 4, "octagon": 8}[shape], _DEPTH_IN_SIDES[shape]
        side = (volume / (sides / 4 / math.tan(math.pi / sides) * tall)) ** (1 / 3)
        turns = (np.arange(sides) + 0.5) * 2 * np.pi / sides
        corners = (
            np.column_stack([np.cos(turns), np.sin(turns)]) * side / 2 / math.sin(math.pi / sides)
        )
        return cls(tuple(map(tuple, corners.tolist())), 0.0, side * tall)

    @classmethod
    def over_the_floor_of(cls, tank: Tank) -> Self:
        """In deep water, only the layer that a vehicle works in."""
        (west, east), (south, north) = tank.x, tank.y
        corners = (west, south), (east, south), (east, north), (west, north)
        return cls(corners, tank.floor, min(tank.surface, tank.floor + tank.relief + _LAYER))

    @cached_property
    def planes(self) -> Floats:
        """(plane, 4) such that a row's dot product with x, y, z and 1 is the distance inside it.
        The floor and the surface come last."""
        corners = np.array(self.corners) @ (1, 1j)
        inwards = 1j * (np.roll(corners, -1) - corners)
        inwards /= np.abs(inwards)
        walls = inwards.real, inwards.imag, 0 * inwards.real, -(corners * inwards.conj()).real
        return np.vstack([np.column_stack(walls), (0, 0, 1, -self.floor), (0, 0, -1, self.surface)])

    @property
    def tank(self) -> Tank:
        """The least that holds it."""
        x, y = ((min(each), max(each)) for each in zip(*self.corners, strict=True))
        return Tank(x=x, y=y, floor=self.floor, surface=self.surface)

    def places(self, rng: np.random.Generator, count: int, margin: float) -> Floats:
        """(place, 3) at random, at least `margin` inside it, or as far as its size allows."""
        water, found = self.tank.water, np.empty((0, 3))
        margin = min(margin, np.subtract(water.high, water.low).min() / 4)
        while len(found) < count:
            tried = rng.uniform(water.low, water.high, (2 * count, 3))
            inside = (tried @ self.planes[:, :3].T + self.planes[:, 3] > margin).all(axis=1)
            found = np.vstack([found, tried[inside]])
        return found[:count]
