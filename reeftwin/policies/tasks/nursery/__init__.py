"""A coral nursery: machine tending (arXiv 2408.16875), under water. Vehicles take each station's
fragment once it is ready, and carry it to the store. The reward weights are this project's own."""

import math
from typing import Annotated, Any

import numpy as np
import pydantic

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import heading_of
from reeftwin.core.tank import Box, Tank
from reeftwin.policies.tasks.nursery import expert, rules
from reeftwin.policies.tasks.nursery.site import Place, site_in
from reeftwin.policies.tasks.planar import barriers_of
from reeftwin.policies.tasks.settings import Altitude, Ramp, TaskSettings
from reeftwin.policies.tasks.starts import random_starts
from reeftwin.policies.tasks.task import Task, require_kinds
from reeftwin.twin.models import STATION_HEIGHT
from reeftwin.twin.plant import Layout, WorldState
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import Noise


class NurserySettings(TaskSettings):
    agents: pydantic.PositiveInt = 3
    discrete: bool = True
    seconds: pydantic.PositiveFloat = 144.0
    ready_seconds: pydantic.PositiveFloat = 14.4
    """From the taking of one fragment until the station has the next."""
    stations: pydantic.PositiveInt | Annotated[tuple[Place, ...], pydantic.Field(min_length=1)] = 2
    """How many, or where."""
    store: Place | None = None
    obstacles: tuple[Box, ...] | None = None
    """Besides the tank's. By default, if it has none, a pillar before each far station."""
    altitude: Altitude = 0.7
    rewards: dict[str, float] = {  # noqa: RUF012 - pydantic copies defaults
        "pick": 1.0,
        "place": 1.0,
        "collision": -4.0,
        "progress": 0.2,
        "waiting": -0.02,
    }
    # At its full weight from the start, it teaches only to keep still.
    curriculum: dict[str, Ramp] = {"collision": Ramp(first=0.125)}  # noqa: RUF012


class Nursery(Task):
    Settings = NurserySettings
    SUCCESS = "station_utilisation"
    ALGORITHM = "ab-mappo"
    PPO_DEFAULTS = (("steps", 2_500_000), ("n_epochs", 8))
    STEP_SECONDS = 0.4
    WORLD_AXES = STAGGERED = True
    settings: NurserySettings
    observation_size = sum(rules.PARTS)
    observation_parts = rules.PARTS
    instrument_size = 8

    def __init__(self, settings: NurserySettings, tank: Tank, worlds: int) -> None:
        self.settings, agents = settings, settings.agents
        self.action_size = 2 if settings.dof == 3 else 3  # The paper's robots don't turn.
        site = site_in(tank, settings.stations, settings.store, settings.obstacles)
        self._count = count = len(site.stations)
        # Each station's fragment is only for the camera, and shows while it is ready.
        kinds = ("station",) * count + ("bucket",) + ("healthy_coral",) * count
        self.scene = Scene(site.tank, agents, kinds)
        self.start_height = self.height_at(settings.altitude)
        self.finished = np.zeros(worlds, dtype=bool)
        self._barriers = barriers_of(site.tank)
        self._objects = np.full((len(kinds), 3), np.nan)
        self._objects[: count + 1] = [(*at, tank.floor) for at in (*site.stations, site.store)]
        self._collisions = np.zeros(worlds, dtype=np.int64)
        self._events = np.zeros((worlds, agents), rules.EVENTS)
        self._score = rules.Score(
            growing=np.zeros((worlds, count), dtype=np.int64),
            carrying=np.zeros((worlds, agents), dtype=bool),
            collected=np.zeros((worlds, agents), dtype=np.int64),
            delivered=np.zeros(worlds, dtype=np.int64),
            last_place=np.zeros((worlds, agents, 2)),
        )
        self._growth_steps = self.steps_in(settings.ready_seconds)

    @classmethod
    def default_tank(cls, agents: int) -> Tank:
        return Tank(x=(-4, 4), y=(-2, 2), floor=0, surface=1.5).enlarged(max(agents / 3, 1))

    @classmethod
    def settings_for(cls, objects: dict[str, int], agents: int) -> dict[str, Any]:
        stations, stores = require_kinds(objects, "station", "bucket")
        if not stations or stores != 1:
            raise ReeftwinError(
                "the task needs a station or more and one bucket, its store, under [objects]"
            )
        return {"stations": stations, "store": None, "obstacles": ()}

    def draw_layout(self, rng: np.random.Generator, count: int, training: bool) -> Layout:
        pose = random_starts(rng, self._barriers, self.start_height, count, self.scene.agents)
        return Layout(pose, np.tile(self._objects, (count, 1, 1)))

    def reset(self, worlds: Ints, state: WorldState) -> None:
        for array in (*self._score, self._collisions):
            array[worlds] = 0
        self._score.last_place[worlds] = state.pose[worlds, :, :2]

    def update(self, state: WorldState, actions: Floats) -> dict[str, Floats]:
        low, events = self.low_enough(state.pose), self._events
        rules.apply_rules(state.pose, low, state.objects, self._growth_steps, self._score, events)
        self._collisions += state.team_collisions
        terms = {name: events[name] for name in rules.EVENTS.names or ()}
        return terms | {"collision": state.collisions.astype(float)}

    def observe(self, state: WorldState) -> Floats:
        out = np.zeros((*self._events.shape, self.observation_size), dtype=np.float32)
        rules.observe(state.estimated_pose, state.objects, self._barriers, self._score, out)
        return out

    def expert(self, state: WorldState) -> Floats:
        shape, speed = self._events.shape, self.settings.limits.speed
        actions, goals = np.zeros((*shape, self.action_size)), np.zeros((*shape, 4))
        due = self._score.growing * self.STEP_SECONDS
        pose, motion = state.estimated_pose, state.estimated_motion
        known = state.objects, self._score.carrying, due, self.settings.ready_seconds
        expert.steer(pose, motion, *known, self._barriers, speed, goals, actions)
        return actions

    def metrics(self) -> dict[str, Floats]:
        steps = self.steps_in(self.settings.seconds)
        most, collected = self._count * math.ceil(steps / self._growth_steps), self._score.collected
        return {
            "collected": collected.sum(axis=1).astype(float),
            "delivered": self._score.delivered.astype(float),
            "collisions": self._collisions.astype(float),
            "station_utilisation": collected.sum(axis=1) / most,
            "agent_utilisation": np.minimum(collected * self.scene.agents / most, 1).mean(axis=1),
        }

    def standing_objects(self, state: WorldState) -> Floats:
        objects, count = state.objects.copy(), self._count
        objects[:, count + 1 :] = np.add(objects[:, :count], (0, 0, STATION_HEIGHT))
        objects[:, count + 1 :][self._score.growing > 0] = np.nan
        return objects

    def instruments(self, state: WorldState, noise: Noise, rng: np.random.Generator) -> Floats:
        """Also its position, whether it carries, and its heading, since it acts on world axes."""
        own, heading = self.observe(state)[..., :3], heading_of(state.estimated_pose)
        velocities = super().instruments(state, noise, rng)
        return np.dstack([velocities, own, np.cos(heading), np.sin(heading)])
