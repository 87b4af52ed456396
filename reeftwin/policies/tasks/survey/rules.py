"""The survey's rules. An anomaly is unknown until its first sample, and open until its last."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.jit import kernel
from reeftwin.policies.tasks.planar import nearest, point
from reeftwin.policies.tasks.survey.grid import Grid, cell_beneath

EVENTS = np.dtype(
    [(name, float) for name in ("cell", "anomaly", "anomaly_distance", "near_vehicle")]
)

_PENALTY_SCALE, _PENALTY_RANGE = 2.0, 3.0  # Metres.
_ELBOW_ROOM = 2.0  # Between centres. In a flight, the fence slows vehicles that are nearer.


class Map(NamedTuple):
    needed: Ints
    """(world, cell) samples."""
    taken: Ints
    next_sample: Ints
    """(world, cell) the step from which it gives another."""
    step: Ints


@kernel
def nearest_vehicle(pose: Floats, place: complex) -> tuple[int, float]:
    """Its index and distance. A cell is that vehicle's own."""
    best, least = 0, math.inf
    for agent in range(len(pose)):
        squared = (pose[agent, 0] - place.real) ** 2 + (pose[agent, 1] - place.imag) ** 2
        if squared < least:
            best, least = agent, squared
    return best, math.sqrt(least)


@kernel
def begin(worlds: Ints, anomalies: Floats, samples: int, grid: Grid, known: Map) -> None:
    for world in worlds:
        for cell in range(len(grid.reachable)):
            known.needed[world, cell] = grid.reachable[cell]
        for index in range(anomalies.shape[1]):
            place = point(anomalies[world, index])
            cell = -1 if cmath.isnan(place) else cell_beneath(grid, place)
            if cell >= 0 and grid.reachable[cell]:
                known.needed[world, cell] = samples


@kernel
def apply_rules(
    pose: Floats, low: Flags, pause: int, grid: Grid, known: Map, events: Records, finished: Flags
) -> None:
    for world in range(len(pose)):
        needed, taken = known.needed[world], known.taken[world]
        known.step[world] += 1
        for agent in range(pose.shape[1]):
            event, place = events[world, agent], point(pose[world, agent])
            cell, apart = cell_beneath(grid, place), nearest(pose[world], place, 0.0)[1]
            event.near_vehicle = max(1.0 - apart / _ELBOW_ROOM, 0.0)
            event.cell = event.anomaly = event.anomaly_distance = 0.0
            wanted = cell >= 0 and low[world, agent] and taken[cell] < needed[cell]
            if wanted and known.next_sample[world, cell] <= known.step[world]:
                taken[cell] += 1
                known.next_sample[world, cell] = known.step[world] + pause
                event.cell = taken[cell] == 1
                event.anomaly = (taken[cell] > 1) / max(needed[cell] - 1, 1)
        finished[world] = True
        for cell in range(len(needed)):
            if taken[cell] < needed[cell]:
                finished[world] = False
                if taken[cell]:
                    agent, distance = nearest_vehicle(pose[world], point(grid.centres[cell]))
                    growth = math.expm1(min(distance, _PENALTY_RANGE) / _PENALTY_SCALE)
                    events[world, agent].anomaly_distance += growth


@kernel
def count_moves(actions: Floats, counts: Floats) -> None:
    """Each action counts as the discrete one that is nearest to it."""
    for at in np.ndindex(actions.shape[:2]):
        move, largest = 0, 0.5
        for axis, value in enumerate(actions[at]):
            if abs(value) > largest:
                move, largest = 1 + 2 * axis + (value > 0), abs(value)
        counts[at][move] += 1
