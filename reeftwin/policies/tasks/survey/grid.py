"""The cells of a survey. They are numbered row by row, from the lowest x and y."""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.jit import kernel
from reeftwin.core.tank import Tank
from reeftwin.policies.tasks.planar import point, room_at

MOST_CELLS = 20_000

_FROM_BARRIERS = 0.75  # The least for a cell's centre.


class Grid(NamedTuple):
    centres: Floats
    """(cell, 2)"""
    reachable: Flags
    columns: int
    cell: float


def grid_in(tank: Tank, cell: float) -> Grid:
    spans = tank.usable.x, tank.usable.y
    counts = [
        math.floor((high - low - 2 * _FROM_BARRIERS) / cell + 1e-9) + 1 for low, high in spans
    ]
    if min(counts) > 0 and math.prod(counts) > MOST_CELLS:
        raise ReeftwinError(f"a survey has at most {MOST_CELLS:,} cells; give a larger `cell`")
    x, y = (
        sum(span) / 2 + cell * (np.arange(count) - (count - 1) / 2)
        for span, count in zip(spans, counts, strict=True)
    )
    centres = np.dstack(np.meshgrid(x, y)).reshape(-1, 2)
    reachable = room_at(tank, centres) >= _FROM_BARRIERS - 1e-6
    if not reachable.any():
        raise ReeftwinError(f"the tank has no cell {_FROM_BARRIERS} m from its walls and obstacles")
    return Grid(centres, reachable, len(x), cell)


@kernel
def column_and_row(grid: Grid, place: complex) -> tuple[int, int]:
    """They may lie outside the grid."""
    scaled = (place - point(grid.centres[0])) / grid.cell
    return math.floor(scaled.real + 0.5), math.floor(scaled.imag + 0.5)


@kernel
def cell_at(grid: Grid, column: int, row: int) -> int:
    """-1 outside the grid."""
    cell = row * grid.columns + column
    return cell if 0 <= column < grid.columns and 0 <= cell < len(grid.centres) else -1


@kernel
def cell_beneath(grid: Grid, place: complex) -> int:
    column, row = column_and_row(grid, place)
    return cell_at(grid, column, row)
