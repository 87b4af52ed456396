"""The nursery's rules, and what a vehicle observes. `objects` has the stations, then the store."""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.jit import kernel
from reeftwin.policies.tasks.planar import index_at, length, nearest, point
from reeftwin.policies.tasks.readings import put

STATION_REACH, STORE_REACH = 0.3, 0.6
"""Horizontally, from the vehicle's centre."""
EVENTS = np.dtype([(name, float) for name in ("pick", "place", "progress", "waiting")])

_STATIONS_SEEN = _VEHICLES_SEEN = 2

PARTS = (3, *[3] * _STATIONS_SEEN, 2, *[3] * _VEHICLES_SEEN)
"""Of an observation: the vehicle itself, the nearest stations, the store, the nearest others."""

_STORE = 3 + 3 * _STATIONS_SEEN


class Score(NamedTuple):
    growing: Ints
    """(world, station) steps until its fragment is ready."""
    carrying: Flags
    """(world, agent)"""
    collected: Ints
    """(world, agent)"""
    delivered: Ints
    last_place: Floats
    """(world, agent, 2)"""


@kernel
def apply_rules(
    pose: Floats, low: Flags, objects: Floats, growth_steps: int, score: Score, events: Records
) -> None:
    stations = score.growing.shape[1]
    for world in range(len(pose)):
        growing, waiting = score.growing[world], 0
        for station in range(stations):
            waiting += growing[station] == 0
            growing[station] = max(growing[station] - 1, 0)
        for agent in range(pose.shape[1]):
            at = world, agent
            event, place, before = events[at], point(pose[at]), point(score.last_place[at])
            score.last_place[at][0], score.last_place[at][1] = place.real, place.imag
            carrying = score.carrying[at]
            goal = stations if carrying else _nearest_ready(objects[world], growing, place)
            distance = length(point(objects[world, goal]) - place)
            reached = goal >= 0 and low[at]
            closed = length(point(objects[world, goal]) - before) - distance
            event.progress = closed if goal >= 0 else 0.0
            event.place = reached and carrying and distance <= STORE_REACH
            event.pick = reached and not carrying and distance <= STATION_REACH
            event.waiting = waiting > 0
            if event.pick:
                growing[goal] = growth_steps
                score.collected[at] += 1
            score.delivered[world] += event.place > 0
            if event.pick or event.place:
                score.carrying[at] = not carrying


@kernel
def _nearest_ready(objects: Floats, growing: Ints, place: complex) -> int:
    """-1 if no station is."""
    best, least = -1, math.inf
    for station in range(len(growing)):
        distance = length(point(objects[station]) - place)
        if growing[station] == 0 and distance < least:
            best, least = station, distance
    return best


@kernel
def observe(pose: Floats, objects: Floats, barriers: Floats, score: Score, out: Floats) -> None:
    """In metres along the world's axes. `out` must start as zeros."""
    count = score.growing.shape[1]
    middle = 0.5 * complex(
        barriers[0, 1, 0] + barriers[1, 0, 0], barriers[2, 1, 1] + barriers[3, 0, 1]
    )
    for world, agent in np.ndindex(score.carrying.shape):
        row, place, stations = out[world, agent], point(pose[world, agent]), objects[world, :count]
        put(row, 0, place - middle, bool(score.carrying[world, agent]))
        store = point(objects[world, count]) - place
        row[_STORE], row[_STORE + 1] = store.real, store.imag

        first, second = _nearest_two(stations, place)
        for slot, station in enumerate((min(first, second), max(first, second))):
            offset = point(stations[station]) - place
            put(row, 3 + 3 * slot, offset, score.growing[world, station] == 0)

        distance = 0.0
        for slot in range(_VEHICLES_SEEN):
            offset, distance = nearest(pose[world], place, distance + 1e-9)
            if math.isfinite(distance):
                other = index_at(pose[world], place + offset)
                put(row, _STORE + 2 + 3 * slot, offset, score.carrying[world, other])


@kernel
def _nearest_two(stations: Floats, place: complex) -> tuple[int, int]:
    """A lone station is both."""
    first, second = (math.inf, 0), (math.inf, 0)
    for station in range(len(stations)):
        found = length(point(stations[station]) - place), station
        if found < first:
            first, second = found, first
        elif found < second:
            second = found
    return first[1], second[1]
