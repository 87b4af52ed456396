"""A school's plant: kinematic fish, which also drift towards the light and warmth they like."""

import math

import numpy as np
import pydantic

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.files import Settings
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import add, clamp, compose, dot, norm, scale, store, subtract, vector
from reeftwin.twin.fish import FASTEST, GIRTH, SLOWEST, VISITOR_RADIUS, Cage, Shoal
from reeftwin.twin.plant import Layout, WorldState

STEEPEST = math.radians(45)

_FASTEST_DRIFT = 0.15  # Body lengths a second.


class Water(Settings):
    light: pydantic.NonNegativeFloat = 1.0
    """At the surface, as a share of daylight."""
    dimming: pydantic.NonNegativeFloat = 0.25
    """The light falls as exp(−dimming · depth)."""
    temperature: float = 15.0
    """At the surface, in °C."""
    cooling: float = 0.3
    """For each metre down."""


class FishPlant:
    """Of a setpoint it takes `surge`, `yaw_rate` and `pitch`, which is positive nose down.

    The `objects` of its state are vehicles, and its `collisions` count the steps in which a fish
    touches one of them or the cage.
    """

    def __init__(self, shoal: Shoal, cage: Cage, water: Water, worlds: int, visitors: int) -> None:
        self._fish, self._cage, self._water = shoal.fish, cage, water
        shape = worlds, shoal.count
        pose, motion = np.zeros((*shape, 7)), np.zeros((*shape, 6))
        objects = np.full((worlds, visitors, 3), np.nan)
        self.state = WorldState(pose, pose, motion, objects, np.zeros(shape, dtype=np.int64))

    def reset(self, worlds: Ints, layout: Layout) -> None:
        state = self.state
        state.pose[worlds], state.objects[worlds] = layout.pose, layout.objects
        state.estimated_motion[worlds] = state.collisions[worlds] = 0

    def drive(self, setpoints: Records, seconds: float) -> None:
        state, moving = self.state, (self.state.pose, self.state.estimated_motion)
        bounds = self._cage.planes, state.objects
        _swim(setpoints, self._fish, self._climbs(), *bounds, seconds, *moving, state.collisions)

    def remove_objects(self, removed: Flags) -> None:
        self.state.objects[removed] = np.nan

    def _climbs(self) -> Floats:
        """Up where it is too dark or too cold, and down where it is too bright or too warm."""
        fish, water, depth = self._fish, self._water, self._cage.surface - self.state.pose[..., 2]
        light = np.maximum(water.light * np.exp(-water.dimming * depth), 1e-9)
        warmth = water.temperature - water.cooling * depth
        urge = 5 * np.log(light.clip(fish["dimmest"], fish["brightest"]) / light)
        urge += np.sign(water.cooling) * (warmth.clip(fish["coldest"], fish["warmest"]) - warmth)
        return _FASTEST_DRIFT * fish["length"] * np.tanh(urge)


@kernel
def _swim(
    setpoints: Records,
    fish: Records,
    climbs: Floats,
    planes: Floats,
    visitors: Floats,
    seconds: float,
    pose: Floats,
    motion: Floats,
    collisions: Ints,
) -> None:
    for world, index in np.ndindex(collisions.shape):
        at, length = (world, index), fish[index].length
        wanted, before = setpoints[at], vector(pose[at])
        yaw = 2.0 * math.atan2(pose[at][6], pose[at][3]) + wanted.yaw_rate * seconds
        pitch, speed = (
            clamp(wanted.pitch, -STEEPEST, STEEPEST),
            clamp(wanted.surge, SLOWEST * length, FASTEST * length),
        )
        level = speed * math.cos(pitch)
        velocity = (
            level * math.cos(yaw),
            level * math.sin(yaw),
            float(climbs[at]) - speed * math.sin(pitch),
        )
        place, touching = add(before, scale(velocity, seconds)), False
        for visitor in range(visitors.shape[1]):
            away = subtract(place, vector(visitors[world, visitor]))
            inside = VISITOR_RADIUS + GIRTH * length - norm(away)
            if inside > 0.0:
                place, touching = add(place, scale(away, inside / (norm(away) + 1e-9))), True
        for plane in range(len(planes)):
            inside = GIRTH * length - dot(vector(planes[plane]), place) - planes[plane, 3]
            if inside > 0.0:
                place, touching = add(place, scale(vector(planes[plane]), inside)), True
        turn = math.cos(yaw / 2), 0.0, 0.0, math.sin(yaw / 2)
        store(pose[at], 0, place)
        store(pose[at], 3, compose(turn, (math.cos(pitch / 2), 0.0, math.sin(pitch / 2), 0.0)))
        store(motion[at], 0, scale(subtract(place, before), 1.0 / seconds))
        motion[at][5], collisions[at] = wanted.yaw_rate, touching
