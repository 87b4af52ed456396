"""The coral task's rules: touching, taking and delivering, and what each step earns."""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints, Record, Records
from reeftwin.core.jit import kernel
from reeftwin.policies.tasks.planar import (
    Agent,
    between_hulls,
    gripper_point,
    heading,
    hull_clearance,
    index_at,
    length,
    nearest,
    point,
    towards_barrier,
)

REACH = 0.15
"""Horizontally, from the gripper point to a coral or to the bucket's axis."""
CORAL_MARGIN = 0.2
WALL_MARGIN = VEHICLE_MARGIN = 0.3

_NEARNESSES = "near_unhealthy", "near_wall", "near_vehicle"
EVENTS = np.dtype(
    [(name, float) for name in ("progress", "pick", "deliver", "unhealthy", "blind", *_NEARNESSES)]
)
BID = np.dtype([("distance", float), ("coral", np.int64)])


class Floor(NamedTuple):
    """Where things lie, each shaped (world, agent, object, 3), with NaN for what isn't there."""

    healthy: Floats
    unhealthy: Floats
    buckets: Floats


class Score(NamedTuple):
    taken: Flags
    """(world, healthy coral)"""
    touched: Flags
    """(world, unhealthy coral) at any time in the episode."""
    delivered: Ints
    carrying: Flags
    """(world, agent)"""
    last_gripper: Floats
    """(world, agent, 2)"""


@kernel
def nearest_goal(floor: Floor, at: Agent, carrying: bool, place: complex) -> tuple[complex, float]:
    return nearest(floor.buckets[at] if carrying else floor.healthy[at], place)


@kernel
def way_left(floor: Floor, at: Agent, pose: Floats, carrying: Flags) -> float:
    return nearest_goal(floor, at, bool(carrying[at]), gripper_point(pose[at]))[1]


@kernel
def share_out(pose: Floats, carrying: Flags, healthy: Floats, bids: Records) -> None:
    """Of all empty grippers and corals the nearest pair goes together, then the next, and so on.

    Each coral that is spoken for becomes NaN in the other agents' rows of `healthy`. `bids` is
    scratch, with a `BID` for each agent.
    """
    agents = len(bids)
    for world in range(len(pose)):
        for agent in range(agents):
            _bid(bids[agent], pose[world, agent], healthy[world, agent])
            if carrying[world, agent]:
                bids[agent].distance = math.inf
        for _ in range(agents):
            winner = 0
            for agent in range(agents):
                winner = agent if bids[agent].distance < bids[winner].distance else winner
            if math.isinf(bids[winner].distance):
                break
            coral, bids[winner].distance = bids[winner].coral, math.inf
            for agent in range(agents):
                if agent != winner:
                    healthy[world, agent, coral, 0] = math.nan
                    if bids[agent].coral == coral and math.isfinite(bids[agent].distance):
                        _bid(bids[agent], pose[world, agent], healthy[world, agent])


@kernel
def _bid(bid: Record, pose: Floats, corals: Floats) -> None:
    gripper = gripper_point(pose)
    offset, bid.distance = nearest(corals, gripper)
    bid.coral = index_at(corals, gripper + offset)


@kernel
def begin(worlds: Ints, pose: Floats, score: Score) -> None:
    for world in worlds:
        for agent in range(pose.shape[1]):
            _remember(score.last_gripper[world, agent], gripper_point(pose[world, agent]))


@kernel
def apply_rules(
    pose: Floats, low: Flags, floor: Floor, barriers: Floats, score: Score, events: Records
) -> None:
    for world, agent in np.ndindex(events.shape):
        at = world, agent
        event, gripper, before = events[at], gripper_point(pose[at]), point(score.last_gripper[at])
        _remember(score.last_gripper[at], gripper)

        offset, distance = nearest_goal(floor, at, bool(score.carrying[at]), gripper)
        distance_before = nearest_goal(floor, at, bool(score.carrying[at]), before)[1]
        event.progress = 0.0 if math.isinf(distance) else distance_before - distance
        reached = distance <= REACH and low[at]
        event.deliver = reached and score.carrying[at]
        event.pick = reached and not score.carrying[at]
        if event.deliver:
            score.delivered[world] += 1
        if event.pick:
            coral = index_at(floor.healthy[at], gripper + offset)
            score.taken[world, coral] = True
            for other in range(events.shape[1]):
                floor.healthy[world, other, coral, 0] = math.nan
        if reached:
            score.carrying[at] = not score.carrying[at]

        event.unhealthy, event.near_unhealthy = _touch(
            floor.unhealthy[at], before, gripper, score.touched[world]
        )
        moved = (gripper - before) * heading(pose[at]).conjugate()
        event.blind = max(abs(moved.imag) - moved.real, 0.0)
        event.near_wall = _wall_nearness(barriers, pose[at])
        event.near_vehicle = 0.0
        for other in range(events.shape[1]):
            if other != agent:
                gap = between_hulls(pose[at], pose[world, other])
                event.near_vehicle += _nearness(gap, VEHICLE_MARGIN)


@kernel
def _remember(target: Floats, place: complex) -> None:
    target[0], target[1] = place.real, place.imag


@kernel
def _nearness(clearance: float, margin: float) -> float:
    return max(1.0 - max(clearance, 0.0) / margin, 0.0) ** 2


@kernel
def _touch(
    corals: Floats, before: complex, gripper: complex, touched: Flags
) -> tuple[float, float]:
    """How many touches began in this step, and how near the gripper is to any."""
    onsets, nearness = 0.0, 0.0
    for coral in range(len(corals)):
        distance = length(point(corals[coral]) - gripper)
        if distance <= REACH:
            touched[coral] = True
            onsets += length(point(corals[coral]) - before) > REACH
        if distance < REACH + CORAL_MARGIN:
            nearness += _nearness(distance - REACH, CORAL_MARGIN)
    return onsets, nearness


@kernel
def _wall_nearness(barriers: Floats, pose: Floats) -> float:
    to_hull_axes = heading(pose).conjugate()
    nearness = 0.0
    for index in range(len(barriers)):
        clearance = hull_clearance(towards_barrier(barriers[index], point(pose)) * to_hull_axes)
        nearness += _nearness(clearance, WALL_MARGIN)
    return nearness
