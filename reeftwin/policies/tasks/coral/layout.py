"""Random starts for the coral task."""

import cmath
import math
import random

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import store
from reeftwin.policies.tasks.coral.rules import CORAL_MARGIN, REACH
from reeftwin.policies.tasks.planar import free_place, nearest
from reeftwin.twin.models import GRIPPER

OBJECT_SPACING = 0.5
WALL_DISTANCE = 0.75

_VEHICLE_SPACING = 1.0
_ATTEMPTS = 200


@kernel
def scatter(
    seeds: Ints, barriers: Floats, floor: float, height: float, objects: Floats, pose: Floats
) -> bool:
    """Place each world's objects and vehicles. False if the tank has no room for them."""
    for world in range(len(seeds)):
        random.seed(seeds[world])
        attempts = 0
        while not (
            _place_objects(barriers, floor, objects[world])
            and _place_vehicles(barriers, height, objects[world], pose[world])
        ):
            attempts += 1
            if attempts == _ATTEMPTS:
                return False
    return True


@kernel
def _place_objects(barriers: Floats, floor: float, objects: Floats) -> bool:
    for index in range(len(objects)):
        place = free_place(barriers, WALL_DISTANCE, objects[:index], OBJECT_SPACING)
        if cmath.isnan(place):
            return False
        store(objects[index], 0, (place.real, place.imag, floor))
    return True


@kernel
def _place_vehicles(barriers: Floats, height: float, objects: Floats, pose: Floats) -> bool:
    for agent in range(len(pose)):
        for _ in range(_ATTEMPTS):
            place = free_place(barriers, WALL_DISTANCE, pose[:agent], _VEHICLE_SPACING)
            yaw = random.uniform(-math.pi, math.pi)
            gripper = place + cmath.rect(GRIPPER[0], yaw)
            if not cmath.isnan(place) and nearest(objects, gripper)[1] > REACH + CORAL_MARGIN:
                break
        else:
            return False
        store(pose[agent], 0, (place.real, place.imag, height))
        store(pose[agent], 3, (math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2)))
    return True
