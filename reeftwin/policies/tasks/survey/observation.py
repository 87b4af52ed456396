"""What a surveying vehicle sees of the shared map, along the world's axes: the cells around it, and
a summary of the wanted cells that are nearer to it than to any other. Its size is the same for any
grid and any team."""

import math

from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel
from reeftwin.policies.tasks.planar import (
    between_hulls,
    direction,
    index_at,
    length,
    nearest,
    point,
)
from reeftwin.policies.tasks.readings import (
    TYPICAL_SPEED,
    TYPICAL_YAW_RATE,
    far,
    put,
    put_barriers,
    put_hazard,
)
from reeftwin.policies.tasks.survey.grid import Grid, cell_at, column_and_row
from reeftwin.policies.tasks.survey.rules import Map, nearest_vehicle

_REACH = 2  # Cells each way.
_SIDE, _VEHICLES_SEEN = 2 * _REACH + 1, 2

PARTS = (6, 3, 3, 8, 6, _SIDE**2, *[8] * _VEHICLES_SEEN)

_NEAREST, _ANOMALY, _SECTORS, _BARRIERS, _AROUND, _VEHICLES = (
    sum(PARTS[:part]) for part in range(1, 7)
)


@kernel
def observe(
    pose: Floats, motion: Floats, barriers: Floats, grid: Grid, known: Map, out: Floats
) -> None:
    """Fill `out`, shaped (world, agent, size), which must start as zeros."""
    for world in range(len(pose)):
        needed, taken = known.needed[world], known.taken[world]
        for cell in range(len(needed)):
            if taken[cell] < needed[cell]:
                centre = point(grid.centres[cell])
                agent, _ = nearest_vehicle(pose[world], centre)
                _add_cell(out[world, agent], centre - point(pose[world, agent]), taken[cell] > 0)
        for agent in range(pose.shape[1]):
            row, place = out[world, agent], point(pose[world, agent])
            velocity, yaw_rate = point(motion[world, agent]), motion[world, agent, 5]
            put(row, 0, velocity / TYPICAL_SPEED, yaw_rate / TYPICAL_YAW_RATE)
            _put_surroundings(row, place, grid, known, world)
            for sector in range(_SECTORS, _BARRIERS):
                row[sector] = math.sqrt(row[sector]) / 2
            put_barriers(row, _BARRIERS, barriers, place, 1 + 0j, -math.inf)
            _put_vehicles(row, pose[world], motion[world], agent)


@kernel
def _add_cell(row: Floats, offset: complex, is_open: bool) -> None:
    nearness = 1.0 / (1.0 + length(offset))
    if nearness > row[_NEAREST + 2]:
        put(row, _NEAREST, direction(offset), nearness)
    if is_open and nearness > row[_ANOMALY + 2]:
        put(row, _ANOMALY, direction(offset), nearness)
    steep = abs(offset.imag) > abs(offset.real)
    row[_SECTORS + 4 * (offset.real > 0) + 2 * (offset.imag > 0) + steep] += nearness


@kernel
def _put_surroundings(row: Floats, place: complex, grid: Grid, known: Map, world: int) -> None:
    """Where it is within its cell, whether that is an open anomaly, and which cells are wanted."""
    column, line = column_and_row(grid, place)
    within = (place - point(grid.centres[0])) / grid.cell - complex(column, line)
    put(row, 3, 2 * within, 0.0)
    for index in range(_SIDE**2):
        cell = cell_at(grid, column + index % _SIDE - _REACH, line + index // _SIDE - _REACH)
        if cell >= 0 and known.taken[world, cell] < known.needed[world, cell]:
            row[_AROUND + index] = 1.0
            if index == _SIDE**2 // 2 and known.taken[world, cell]:
                row[5] = 2.0 * known.taken[world, cell] / known.needed[world, cell]


@kernel
def _put_vehicles(row: Floats, pose: Floats, motion: Floats, agent: int) -> None:
    place, distance = point(pose[agent]), 0.0
    for slot in range(_VEHICLES_SEEN):
        offset, distance = nearest(pose, place, distance + 1e-9)
        if math.isfinite(distance):
            other, start = index_at(pose, place + offset), _VEHICLES + 8 * slot
            near = max(1.0 - far(distance), 0.0)
            put(row, start, direction(offset) * near, near)
            put(row, start + 3, point(motion[other]) * near / TYPICAL_SPEED, 0.0)
            put_hazard(row, start + 5, offset, between_hulls(pose[agent], pose[other]))
