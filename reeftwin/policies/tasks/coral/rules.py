"""The coral task's rules: touching, taking and delivering, and what each step earns."""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import quaternion, rotate
from reeftwin.policies.tasks.planar import (
    heading,
    hull_clearance,
    length,
    nearest,
    point,
    towards_barrier,
)
from reeftwin.twin.models import GRIPPER

REACH = 0.15
"""Horizontally, from the gripper point to a coral or to the bucket's axis."""
CORAL_MARGIN = 0.2
WALL_MARGIN = 0.3

EVENTS = np.dtype(
    [
        (name, float)
        for name in ("progress", "pick", "deliver", "unhealthy", "near_unhealthy", "near_wall")
    ]
)


class Floor(NamedTuple):
    """Where things lie, each shaped (world, object, 3), with NaN for what isn't there."""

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
def gripper_point(pose: Floats) -> complex:
    x, y, _ = rotate(quaternion(pose, 3), GRIPPER)
    return point(pose) + complex(x, y)


@kernel
def nearest_goal(floor: Floor, world: int, carrying: bool, place: complex) -> tuple[complex, float]:
    return nearest(floor.buckets[world] if carrying else floor.healthy[world], place)


@kernel
def begin(worlds: Ints, pose: Floats, score: Score) -> None:
    for world in worlds:
        for agent in range(pose.shape[1]):
            _remember(score.last_gripper[world, agent], gripper_point(pose[world, agent]))


@kernel
def apply_rules(
    pose: Floats, floor: Floor, barriers: Floats, score: Score, events: Records
) -> None:
    for world, agent in np.ndindex(events.shape):
        at = world, agent
        event, gripper, before = events[at], gripper_point(pose[at]), point(score.last_gripper[at])
        _remember(score.last_gripper[at], gripper)

        distance = nearest_goal(floor, world, bool(score.carrying[at]), gripper)[1]
        distance_before = nearest_goal(floor, world, bool(score.carrying[at]), before)[1]
        event.progress = 0.0 if math.isinf(distance) else distance_before - distance
        event.deliver = distance <= REACH and score.carrying[at]
        event.pick = distance <= REACH and not score.carrying[at]
        if event.deliver:
            score.delivered[world] += 1
        if event.pick:
            _take(floor.healthy[world], gripper, distance, score.taken[world])
        if distance <= REACH:
            score.carrying[at] = not score.carrying[at]

        event.unhealthy, event.near_unhealthy = _touch(
            floor.unhealthy[world], before, gripper, score.touched[world]
        )
        event.near_wall = _wall_nearness(barriers, pose[at])


@kernel
def _remember(target: Floats, place: complex) -> None:
    target[0], target[1] = place.real, place.imag


@kernel
def _take(corals: Floats, gripper: complex, distance: float, taken: Flags) -> None:
    for coral in range(len(corals)):
        if length(point(corals[coral]) - gripper) <= distance + 1e-12:
            taken[coral] = True
            corals[coral, 0] = math.nan
            return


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
            nearness += (1.0 - max(distance - REACH, 0.0) / CORAL_MARGIN) ** 2
    return onsets, nearness


@kernel
def _wall_nearness(barriers: Floats, pose: Floats) -> float:
    to_hull_axes = heading(pose).conjugate()
    nearness = 0.0
    for index in range(len(barriers)):
        clearance = hull_clearance(towards_barrier(barriers[index], point(pose)) * to_hull_axes)
        nearness += max(1.0 - max(clearance, 0.0) / WALL_MARGIN, 0.0) ** 2
    return nearness
