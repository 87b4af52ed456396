"""The scripted expert: one lawnmower pattern, of which each vehicle flies an equal stretch.

It skips what another has mapped in passing, goes back for anomalies, and helps once it is done.
"""

import math

import numpy as np

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import store
from reeftwin.policies.tasks.planar import point
from reeftwin.policies.tasks.steering import make_for
from reeftwin.policies.tasks.survey.grid import Grid
from reeftwin.policies.tasks.survey.rules import Map, nearest_vehicle

_IDLE_RANK = 1000.0
_LOYALTY = 0.2  # Metres. Without it, a lagging vehicle dithers for good between two cells.


def route_of(grid: Grid) -> Ints:
    """The cells in order: up one column, and down the next."""
    columns = np.arange(len(grid.centres)).reshape(-1, grid.columns).T.copy()
    columns[1::2] = columns[1::2, ::-1]
    return columns[grid.reachable[columns]]


def stretches(grid: Grid, route: Ints, starts: Floats) -> Ints:
    """(world, agent, 3) each one's start, stop and step along the route, from its nearer end."""
    bounds = np.linspace(0, len(route), starts.shape[1] + 1).round().astype(int)
    order = starts[..., 0].argsort(axis=1).argsort(axis=1)
    first, last = bounds[order], bounds[order + 1] - 1
    to_first, to_last = (
        np.linalg.norm(grid.centres[route.take(end, mode="clip")] - starts, axis=-1)
        for end in (first, last)
    )
    ones = np.ones_like(first)
    onwards, backwards = np.dstack([first, last + 1, ones]), np.dstack([last, first - 1, -ones])
    return np.where((to_first <= to_last)[..., None], onwards, backwards)


@kernel
def steer(
    pose: Floats,
    motion: Floats,
    barriers: Floats,
    grid: Grid,
    known: Map,
    route: Ints,
    stretch: Ints,
    at_once: bool,
    top_speed: float,
    aims: Ints,
    goals: Floats,
    actions: Floats,
) -> None:
    """`aims` keeps the cell that each vehicle is making for."""
    for world in range(len(pose)):
        needed, taken = known.needed[world], known.taken[world]
        for agent in range(pose.shape[1]):
            start, stop, step = stretch[world, agent]
            cell = -1
            for index in range(start, stop, step):
                if taken[route[index]] < (needed[route[index]] if at_once else 1):
                    cell = route[index]
                    break
            if cell < 0:
                cell = _nearest_own(pose[world], agent, aims[world, agent], grid, needed, taken)
            aims[world, agent] = cell
            if cell < 0:
                place = point(pose[world, agent])
                store(goals[world, agent], 0, (place.real, place.imag, 1.0, _IDLE_RANK))
            else:
                goal, stopping = point(grid.centres[cell]), 0.01 * (taken[cell] > 0)
                rank = abs(goal - point(pose[world, agent]))
                store(goals[world, agent], 0, (goal.real, goal.imag, stopping, rank))
        make_for(goals[world], pose[world], motion[world], barriers, top_speed, actions[world])


@kernel
def _nearest_own(pose: Floats, agent: int, aim: int, grid: Grid, needed: Ints, taken: Ints) -> int:
    best, least = -1, math.inf
    for cell in range(len(needed)):
        if taken[cell] < needed[cell]:
            owner, distance = nearest_vehicle(pose, point(grid.centres[cell]))
            distance -= _LOYALTY * (cell == aim)
            if owner == agent and distance < least:
                best, least = cell, distance
    return best
