"""What each fish senses of the others and of the cage, in one pass over a spatial index.

The grid sensor has a column for each 10° from behind on the left to behind on the right, and a row
for each 9° from straight up to straight down. A cell holds the nearest thing in it: how near that
is, and which of five kinds.
"""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Floats, Ints, Record, Records
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import (
    Vector,
    add,
    dot,
    norm,
    quaternion,
    rotate,
    scale,
    store,
    subtract,
    vector,
)
from reeftwin.core.workers import in_shares
from reeftwin.twin.fish import GIRTH, VISITOR_RADIUS, Cage, Shoal

ROWS, COLUMNS, CHANNELS = GRID = 20, 34, 6
NEARNESS, OWN_SPECIES, OTHER_SPECIES, RIVAL, NET, VEHICLE = range(CHANNELS)
NOBODY = -1

SURROUNDINGS = np.dtype(
    [
        ("neighbours", np.int64),
        ("hits", np.int64),
        ("nearest", np.int64),  # Of the subordinate ones.
        ("distance", float),  # To the nearest of all, or its sight with none.
        ("alignment", float),  # The mean of (90° − θ) / 90°.
        ("near_wall", float),
        ("ahead", float, 3),  # The heading of the nearest fish in front, in its own axes.
        ("heading", float, 3),  # With the rest, for boids and in the world's axes: their mean.
        ("centre", float, 3),
        ("crowding", float, 3),
        ("inwards", float, 3),
    ],
    align=True,
)

_COLUMN, _ROW = math.radians(10), math.pi / ROWS
_PERSONAL_SPACE = 0.7  # Body lengths.
_FISH_PER_THREAD = 500


def _rays() -> Floats:
    """(3, cell) through each cell's middle."""
    left = (COLUMNS / 2 - 0.5 - np.arange(COLUMNS)) * _COLUMN
    up = (ROWS / 2 - 0.5 - np.arange(ROWS))[:, None] * _ROW
    axes = np.broadcast_arrays(np.cos(up) * np.cos(left), np.cos(up) * np.sin(left), np.sin(up))
    return np.array(axes, dtype=np.float32).reshape(3, -1)


class Index(NamedTuple):
    """The fish of some worlds, sorted by world and then by cubic cell, with z the fastest."""

    worlds: Ints
    fish: Ints
    cells: Ints
    """(entry, 3)"""
    places: Floats
    headings: Floats
    starts: Ints
    """(world, x, y, z) the first entry of each cell, or of the next that has any."""


class Senses:
    def __init__(self, shoal: Shoal, cage: Cage, dominant: np.ndarray, worlds: int) -> None:
        self._fish, self._planes, self._dominant = shoal.fish, cage.planes, dominant
        water, self._rays = cage.tank.water, _rays()
        room = (
            np.prod(np.subtract(water.high, water.low)) / shoal.count
        )  # So few fish need few cells.
        self._cell = max(shoal.fish["sight"].max() / 2, np.cbrt(room) / 2)
        # Two spare cells on each side, so that a search never leaves the index.
        self._corner = np.array(water.low) - 2.001 * self._cell
        self._cells = tuple(((np.array(water.high) - self._corner) // self._cell).astype(int) + 4)
        self.grid = np.zeros((worlds, shoal.count, *GRID), np.uint8)
        self.surroundings = np.zeros((worlds, shoal.count), SURROUNDINGS)

    def sense(self, worlds: Ints, pose: Floats, visitors: Floats, rivals: Ints) -> None:
        """Fill `grid` and `surroundings` for `worlds`."""
        index = self._index(worlds, pose)

        def sense_part(entries: slice) -> None:
            nearness, kinds = (
                np.empty(ROWS * COLUMNS, np.float32),
                np.empty(ROWS * COLUMNS, np.int32),
            )
            world = self._fish, self._dominant, self._planes, pose, visitors, rivals
            results = self.grid.reshape(*pose.shape[:2], -1), self.surroundings
            _sense(
                entries.start,
                entries.stop,
                index,
                *world,
                _View(self._rays, nearness, kinds),
                *results,
            )

        in_shares(sense_part, len(index.fish), math.ceil(len(index.fish) / _FISH_PER_THREAD))

    def _index(self, worlds: Ints, pose: Floats) -> Index:
        count, shape = pose.shape[1], (len(pose), *self._cells)
        flat, each_world = pose[worlds].reshape(-1, 7), np.repeat(worlds, count)
        cells = ((flat[:, :3] - self._corner) // self._cell).astype(np.int64)
        cells = cells.clip(2, np.subtract(self._cells, 4))
        keys = np.ravel_multi_index((each_world, *cells.T), shape)
        order, counts = keys.argsort(kind="stable"), np.bincount(keys, minlength=math.prod(shape))
        w, x, y, z = flat[order, 3:].T
        headings = np.column_stack(
            [1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)]
        )
        starts = (counts.cumsum() - counts).reshape(shape)
        return Index(
            each_world[order], order % count, cells[order], flat[order, :3], headings, starts
        )


class _View(NamedTuple):
    rays: Floats
    nearness: Floats
    """With `kinds`, scratch for each cell. It is the inverse of the distance."""
    kinds: Ints


class _Axes(NamedTuple):
    forward: Vector
    left: Vector
    up: Vector


@kernel
def _in_axes(axes: _Axes, offset: Vector) -> Vector:
    return dot(axes.forward, offset), dot(axes.left, offset), dot(axes.up, offset)


@kernel
def _sense(
    first: int,
    stop: int,
    index: Index,
    fish: Records,
    dominant: np.ndarray,
    planes: Floats,
    pose: Floats,
    visitors: Floats,
    rivals: Ints,
    view: _View,
    grid: np.ndarray,
    surroundings: Records,
) -> None:
    for entry in range(first, stop):
        at = index.worlds[entry], index.fish[entry]
        attitude, sight = quaternion(pose[at], 3), fish[at[1]].sight
        axes = _Axes(
            vector(index.headings[entry]),
            rotate(attitude, (0.0, 1.0, 0.0)),
            rotate(attitude, (0.0, 0.0, 1.0)),
        )
        for cell in range(len(view.kinds)):
            view.nearness[cell], view.kinds[cell] = 1.0 / sight, NEARNESS
        _sense_bounds(
            vector(pose[at]), axes, sight, planes, visitors[at[0]], view, surroundings[at]
        )
        _sense_fish(entry, index, fish, dominant, int(rivals[at]), axes, view, surroundings[at])
        cells = grid[at]
        for value in range(len(cells)):
            cells[value] = 0
        for cell in range(len(view.kinds)):
            cells[CHANNELS * cell + view.kinds[cell]] = 255
            cells[CHANNELS * cell] = np.uint8(255.0 - 254.99 / (view.nearness[cell] * sight))


@kernel
def _sense_bounds(
    place: Vector,
    axes: _Axes,
    sight: float,
    planes: Floats,
    visitors: Floats,
    view: _View,
    found: Record,
) -> None:
    near_wall, inwards = 0.0, (0.0, 0.0, 0.0)
    for plane in range(len(planes)):
        normal = vector(planes[plane])
        distance = max(dot(normal, place) + planes[plane, 3], 1e-3)
        if distance < sight:
            near_wall += 1.0 - distance / sight
            inwards = add(inwards, scale(normal, (1.0 - distance / sight) ** 2))
            x, y, z = scale(_in_axes(axes, normal), -1.0 / distance)
            ahead, left, up = np.float32(x), np.float32(y), np.float32(z)
            for cell in range(np.uint64(len(view.kinds))):
                nearness = (
                    ahead * view.rays[0, cell] + left * view.rays[1, cell] + up * view.rays[2, cell]
                )
                view.kinds[cell] = (
                    np.int32(NET) if nearness > view.nearness[cell] else view.kinds[cell]
                )
                view.nearness[cell] = max(nearness, view.nearness[cell])
    for visitor in range(len(visitors)):
        offset = subtract(vector(visitors[visitor]), place)
        distance = norm(offset) - VISITOR_RADIUS
        if distance < sight:
            near_wall += 2.0 * (1.0 - distance / sight)
            inwards = subtract(
                inwards, scale(offset, 2.0 * (1.0 - distance / sight) ** 2 / norm(offset))
            )
            _paint(
                view,
                _in_axes(axes, offset),
                max(distance, 1e-3),
                VISITOR_RADIUS / norm(offset),
                VEHICLE,
            )
    found.near_wall = near_wall
    store(found.inwards, 0, inwards)


@kernel
def _sense_fish(
    entry: int,
    index: Index,
    fish: Records,
    dominant: np.ndarray,
    rival: int,
    axes: _Axes,
    view: _View,
    found: Record,
) -> None:
    own, place, starts = (
        fish[index.fish[entry]],
        vector(index.places[entry]),
        index.starts[index.worlds[entry]],
    )
    count, hits, victim, alignment = 0, 0, NOBODY, 0.0
    least = least_ahead = least_subordinate = own.sight
    ahead = heading = centre = crowding = 0.0, 0.0, 0.0
    x, y, z = index.cells[entry, 0], index.cells[entry, 1], index.cells[entry, 2]
    for east, north in np.ndindex((5, 5)):
        column = starts[x + east - 2, y + north - 2]
        for other in range(column[z - 2], column[z + 3]):
            offset = subtract(vector(index.places[other]), place)
            if dot(offset, offset) >= own.sight**2 or other == entry:
                continue
            who, theirs, distance = (
                index.fish[other],
                vector(index.headings[other]),
                max(norm(offset), 1e-3),
            )
            seen, body = _in_axes(axes, offset), GIRTH * fish[who].length
            kind = OWN_SPECIES if fish[who].species == own.species else OTHER_SPECIES
            _paint(view, seen, distance, body / distance, RIVAL if who == rival else kind)
            cosine = dot(theirs, axes.forward)
            alignment += 1.0 - _angle(math.sqrt(max(1.0 - cosine**2, 0.0)), cosine) * (
                2.0 / math.pi
            )
            count, hits, least = (
                count + 1,
                hits + (distance < body + GIRTH * own.length),
                min(least, distance),
            )
            heading, centre = add(heading, theirs), add(centre, offset)
            if distance < _PERSONAL_SPACE * own.length:
                crowding = add(
                    crowding, scale(offset, 1.0 / distance - 1.0 / (_PERSONAL_SPACE * own.length))
                )
            if seen[0] > 0.0 and distance < least_ahead:
                least_ahead, ahead = distance, subtract(_in_axes(axes, theirs), (1.0, 0.0, 0.0))
            if distance < least_subordinate and not dominant[who]:
                least_subordinate, victim = distance, who
    share = 1.0 / max(count, 1)
    found.neighbours, found.hits, found.nearest = count, hits, victim
    found.distance, found.alignment = least, alignment * share
    store(found.ahead, 0, ahead)
    store(found.heading, 0, scale(heading, share))
    store(found.centre, 0, scale(centre, share))
    store(found.crowding, 0, crowding)


@kernel
def _paint(view: _View, seen: Vector, distance: float, half_angle: float, kind: int) -> None:
    """A square of cells around the direction `seen`."""
    column = math.floor(COLUMNS / 2 - _angle(seen[1], seen[0]) / _COLUMN)
    row = min(
        int(ROWS / 2 - _angle(seen[2], math.sqrt(seen[0] ** 2 + seen[1] ** 2)) / _ROW), ROWS - 1
    )
    reach, nearness = int(min(half_angle, 1.0) / _COLUMN), np.float32(1.0 / distance)
    for line in range(max(row - reach, 0), min(row + reach + 1, ROWS)):
        for place in range(max(column - reach, 0), min(column + reach + 1, COLUMNS)):
            cell = np.uint64(line * COLUMNS + place)
            view.kinds[cell] = (
                np.int32(kind) if nearness > view.nearness[cell] else view.kinds[cell]
            )
            view.nearness[cell] = max(nearness, view.nearness[cell])


@kernel
def _angle(y: float, x: float) -> float:
    """`atan2` to within 0.1°, at a fraction of its cost."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + 1e-30)
    angle = ratio * (math.pi / 4 + (1.0 - ratio) * (0.2447 + 0.0663 * ratio))
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0.0 else angle, y)
