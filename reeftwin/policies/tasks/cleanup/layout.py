"""Random starts for the cleanup task."""

import cmath
import math
import random

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import store
from reeftwin.policies.tasks.planar import free_place, nearest
from reeftwin.twin.models import PILLAR_RADIUS

SPACING = 0.4
BERTH = 0.85
"""From walls and obstacles, so that a vehicle can turn round over anything that it must grab."""

_PASSAGE = 1.2  # Beside a pillar.
_VEHICLE_SPACING = 1.4
_ATTEMPTS = 100


@kernel
def scatter(
    seeds: Ints, barriers: Floats, pillars: int, height: float, objects: Floats, pose: Floats
) -> bool:
    """Place each world's objects, of which `pillars` come first. False if there is no room."""
    for world in range(len(seeds)):
        random.seed(seeds[world])
        attempts = 0
        while not _place_all(barriers, pillars, objects[world], pose[world]):
            attempts += 1
            if attempts == _ATTEMPTS:
                return False
        for agent in range(pose.shape[1]):
            half_turn = random.uniform(0.0, math.pi)
            store(
                pose[world, agent], 2, (height, math.cos(half_turn), 0.0, 0.0, math.sin(half_turn))
            )
    return True


@kernel
def _place_all(barriers: Floats, count: int, objects: Floats, pose: Floats) -> bool:
    pillars, none = objects[:count], objects[:0]
    wide = _PASSAGE + PILLAR_RADIUS
    return (
        _place(pillars, barriers, wide, wide + PILLAR_RADIUS, none)
        and _place(objects[count:], barriers, BERTH, SPACING, pillars)
        and _place(pose, barriers, BERTH, _VEHICLE_SPACING, pillars)
    )


@kernel
def _place(things: Floats, barriers: Floats, margin: float, apart: float, pillars: Floats) -> bool:
    for index in range(len(things)):
        for _ in range(_ATTEMPTS):
            place = free_place(barriers, margin, things[:index], apart)
            if cmath.isnan(place):
                return False
            if nearest(pillars, place)[1] >= margin + math.sqrt(2.0) * PILLAR_RADIUS:
                break
        else:
            return False
        store(things[index], 0, (place.real, place.imag))
    return True
