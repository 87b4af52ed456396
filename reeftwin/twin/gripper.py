"""The gripper: two fingers beneath the bow, and the things that they hold and let go.

The same rules run in the twin, in the virtual tank, and in a flight, whose gripper reports nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import (
    absolute,
    add,
    clamp,
    cross,
    norm,
    quaternion,
    rotate,
    scale,
    store,
    subtract,
    unrotate,
    vector,
)
from reeftwin.core.tank import GRIPPER_SECONDS, Tank
from reeftwin.twin.terrain import Terrain

JAWS = (0.35, 0.0, -0.3)
"""The middle of the grasp volume, on the vehicle."""
GRASP_REACH = (0.07, 0.07, 0.08)
"""From there to its faces. Each finger travels the second."""
GRASPING = 0.5
"""The opening, from 0 to 1, at which the fingers take hold and let go."""
NOTHING = -1


class Load(NamedTuple):
    """A thing that can be grasped."""

    grasp_height: float
    """Above its base."""
    weight: float
    """In water, in newtons."""
    drag: float
    """In newtons at 1 m/s. It grows with the square of the speed."""


# Estimates from their sizes and materials, not measurements.
LOADS = {
    "healthy_coral": Load(0.23, 2.0, 10.0),
    "unhealthy_coral": Load(0.23, 2.0, 10.0),
    "bottle": Load(0.04, 0.3, 6.0),
    "can": Load(0.04, 0.1, 4.0),
    "bag": Load(0.04, 0.05, 15.0),
    "equipment": Load(0.04, 3.0, 5.0),
}

_LOAD = np.dtype([(name, float) for name in Load._fields])
_FIXTURE = Load(math.nan, 0.0, 1.0)


class Grasp(NamedTuple):
    opening: Floats
    """(world, agent) from 0, closed, to 1."""
    held: Ints
    """(world, agent) an object's index, or `NOTHING`."""
    hang: Floats
    """(world, agent) how far that object's base is beneath the jaws."""
    sinking: Flags
    """(world, object)"""
    moved: Flags
    """(world, object) at any time since the reset."""


class Grippers:
    """Those of the vehicles in `worlds` worlds, which have objects of these `kinds`."""

    def __init__(self, tank: Tank | None, kinds: tuple[str, ...], worlds: int, agents: int) -> None:
        self.seconds = tank.gripper.seconds if tank and tank.gripper else GRIPPER_SECONDS
        self._floor, self._terrain = tank.floor if tank else -math.inf, Terrain(tank)
        self._loads = np.array([LOADS.get(kind, _FIXTURE) for kind in kinds], _LOAD)
        self._sinking_speeds = np.sqrt(self._loads["weight"] / self._loads["drag"])
        vehicles, objects = (worlds, agents), (worlds, len(kinds))
        self.grasp = Grasp(
            np.ones(vehicles),
            np.full(vehicles, NOTHING),
            np.zeros(vehicles),
            np.zeros(objects, dtype=bool),
            np.zeros(objects, dtype=bool),
        )
        self.wrench = np.zeros((*vehicles, 6))
        """Of what each holds, on the vehicle and in its axes."""
        self._still_water = np.zeros((worlds, 3))

    def reset(self, worlds: Ints) -> None:
        """Open and empty."""
        grasp = self.grasp
        grasp.opening[worlds], grasp.held[worlds], self.wrench[worlds] = 1.0, NOTHING, 0.0
        grasp.sinking[worlds] = grasp.moved[worlds] = False

    def advance(
        self,
        grip: Floats,
        pose: Floats,
        motion: Floats,
        objects: Floats,
        seconds: float,
        current: Floats | None = None,
    ) -> None:
        """Close by a `grip` of 1 or open by -1, and move `objects` in place."""
        current = self._still_water if current is None else current
        closing = grip * (seconds / self.seconds)
        _advance(closing, pose, motion, current, self._loads, objects, self.grasp, self.wrench)
        if self.grasp.sinking.any():
            worlds, which = at = self.grasp.sinking.nonzero()
            places = objects[at] + seconds * current[worlds]
            places[:, 2] -= seconds * self._sinking_speeds[which]
            ground = self._floor + self._terrain.under(places)
            self.grasp.sinking[at] = places[:, 2] > ground
            places[:, 2] = np.maximum(places[:, 2], ground)
            objects[at] = places

    def remove(self, removed: Flags) -> None:
        """Objects, flagged as (world, object), that have left the scene."""
        held = self.grasp.held
        held[np.take_along_axis(removed, held, axis=1)] = NOTHING
        self.grasp.sinking[removed], self.grasp.moved[removed] = False, True

    def overlay(self, measured: Floats, objects: Floats) -> None:
        """Put the objects that no gripper has moved where they were `measured`."""
        np.copyto(objects, measured, where=~self.grasp.moved[..., None])


def in_grasp_volume(pose: Floats, objects: Floats, kinds: tuple[str, ...]) -> Flags:
    """(world, agent, object)"""
    heights = np.array([LOADS.get(kind, _FIXTURE).grasp_height for kind in kinds])
    inside = np.empty((*pose.shape[:2], len(kinds)), dtype=bool)
    _flag_inside(pose, objects, heights, inside)
    return inside


@kernel
def _flag_inside(pose: Floats, objects: Floats, heights: Floats, inside: Flags) -> None:
    for world, agent, index in np.ndindex(inside.shape):
        at = world, agent
        inside[world, agent, index] = _is_inside(
            pose[at], objects[world, index], float(heights[index])
        )


@kernel
def _is_inside(pose: Floats, base: Floats, grasp_height: float) -> bool:
    """Never true of the NaN of an absent object, or of a fixture's height."""
    offset = subtract(add(vector(base), (0.0, 0.0, grasp_height)), vector(pose))
    x, y, z = absolute(subtract(unrotate(quaternion(pose, 3), offset), JAWS))
    return x <= GRASP_REACH[0] and y <= GRASP_REACH[1] and z <= GRASP_REACH[2]


@kernel
def _advance(
    closing: Floats,
    pose: Floats,
    motion: Floats,
    current: Floats,
    loads: Records,
    objects: Floats,
    grasp: Grasp,
    wrench: Floats,
) -> None:
    for world, agent in np.ndindex(closing.shape):
        at, attitude = (world, agent), quaternion(pose[world, agent], 3)
        was_open = grasp.opening[at] > GRASPING
        grasp.opening[at] = clamp(float(grasp.opening[at] - closing[at]), 0.0, 1.0)
        jaws = add(vector(pose[at]), rotate(attitude, JAWS))
        if was_open and grasp.opening[at] <= GRASPING:
            grasp.held[at] = _caught(pose[at], objects[world], loads, grasp.held[world])
            if grasp.held[at] != NOTHING:
                grasp.hang[at] = jaws[2] - objects[world, grasp.held[at], 2]
        held = grasp.held[at]
        store(wrench[at], 0, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
        if held == NOTHING:
            continue
        grasp.moved[world, held], grasp.sinking[world, held] = True, grasp.opening[at] > GRASPING
        if grasp.sinking[world, held]:
            grasp.held[at] = NOTHING
            continue
        grasp.opening[at] = GRASPING  # What they hold stops the fingers.
        store(objects[world, held], 0, (jaws[0], jaws[1], jaws[2] - float(grasp.hang[at])))
        through_water = subtract(vector(motion[at]), vector(current[world]))
        flow = add(unrotate(attitude, through_water), cross(vector(motion[at], 3), JAWS))
        weight = unrotate(attitude, (0.0, 0.0, -loads[held].weight))
        force = subtract(weight, scale(flow, loads[held].drag * norm(flow)))
        store(wrench[at], 0, force)
        store(wrench[at], 3, cross(JAWS, force))


@kernel
def _caught(pose: Floats, objects: Floats, loads: Records, held: Ints) -> int:
    for index in range(len(objects)):
        if _is_inside(pose, objects[index], loads[index].grasp_height):
            free = True
            for other in held:
                free &= other != index
            if free:
                return index
    return NOTHING
