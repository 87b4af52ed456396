"""Where a team's vehicles start."""

import cmath
import math
import random

import numpy as np

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import store
from reeftwin.policies.tasks.planar import free_place
from reeftwin.twin.state import POSE_SIZE

_FROM_BARRIERS, _APART = 0.75, 1.4  # Enough for the fence to let them arm.
_ATTEMPTS = 50


def random_starts(
    rng: np.random.Generator,
    barriers: Floats,
    height: float,
    count: int,
    agents: int,
    room: float = 0.0,
) -> Floats:
    """(world, agent, 7), with any heading, and with more `room` around each if that is given."""
    pose = np.empty((count, agents, POSE_SIZE))
    margin, apart = _FROM_BARRIERS + room, _APART + 2 * room
    if not _scatter(rng.integers(2**32, size=count), barriers, margin, apart, height, pose):
        raise ReeftwinError(
            f"the tank has no room for {agents} vehicles {apart:g} m apart and {margin:g} m "
            "from its walls and obstacles"
        )
    return pose


@kernel
def _scatter(
    seeds: Ints, barriers: Floats, margin: float, apart: float, height: float, pose: Floats
) -> bool:
    for world in range(len(seeds)):
        random.seed(seeds[world])
        agent, attempts = 0, 0
        while agent < pose.shape[1]:
            place = free_place(barriers, margin, pose[world, :agent], apart)
            half_turn = random.uniform(0.0, math.pi)
            store(pose[world, agent], 0, (place.real, place.imag, height))
            store(pose[world, agent], 3, (math.cos(half_turn), 0.0, 0.0, math.sin(half_turn)))
            agent += 1
            if cmath.isnan(place):
                agent, attempts = 0, attempts + 1
            if attempts == _ATTEMPTS:
                return False
    return True
