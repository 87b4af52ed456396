"""Coral sample collection (arXiv 2507.16941): bring each healthy coral to the bucket, one at a
time, and touch no unhealthy one. The reward weights are this project's own."""

import math
from typing import Any

import numpy as np
import pydantic

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.policies.tasks.coral import expert, grasping, layout, observation, rules
from reeftwin.policies.tasks.planar import barriers_of
from reeftwin.policies.tasks.settings import Altitude, TaskSettings
from reeftwin.policies.tasks.task import Task, require_kinds
from reeftwin.twin.gripper import NOTHING
from reeftwin.twin.models import GRIPPER
from reeftwin.twin.plant import Layout, WorldState
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import Noise
from reeftwin.twin.state import POSE_SIZE

_REARMOST_SEEN = -0.35  # A cosine: a wall alongside also shows in the image, further on.


class CoralSettings(TaskSettings):
    healthy: pydantic.PositiveInt = 5
    unhealthy: pydantic.NonNegativeInt = 5
    """Both are for each vehicle, as is the one bucket."""
    seconds: pydantic.PositiveFloat = 150.0
    altitude: Altitude = 0.7
    gripper: bool = False
    """Whether the policy works two fingers, in place of taking what comes within reach."""
    rewards: dict[str, float] = {  # noqa: RUF012 - pydantic copies defaults
        "progress": 1.0,
        "pick": 1.0,
        "deliver": 1.0,
        "unhealthy": -6.0,
        "near_unhealthy": -0.15,
        "collision": -6.0,
        "near_wall": -0.1,
        "near_vehicle": -0.2,
        "blind": 0.0,
        "time": -0.02,
        "jerk": -0.002,
    }

    @property
    def needs_demonstrations(self) -> bool:
        return self.gripper


class Coral(Task):
    Settings = CoralSettings
    SUCCESS = "clean_success"
    TRACED = GRIPPER
    COLLECTIBLE = ("healthy_coral",)
    TEACHERS_REWARDS = (("blind", -2.0), ("near_unhealthy", -0.2), ("near_wall", -0.2))
    # Until it can see what it is punished for, harsh penalties teach only to keep still.
    FROM_SCRATCH_REWARDS = (
        ("unhealthy", -1.0),
        ("collision", -1.0),
        ("near_unhealthy", 0.0),
        ("near_vehicle", 0.0),
        ("blind", -1.0),
        ("jerk", 0.0),
    )
    settings: CoralSettings
    instrument_size = 5

    def __new__(cls, settings: CoralSettings, *_: Any) -> Coral:
        return super().__new__(GraspingCoral if settings.gripper and cls is Coral else cls)

    def __init__(self, settings: CoralSettings, tank: Tank, worlds: int) -> None:
        self.settings = settings
        agents = settings.agents
        healthy, unhealthy = settings.healthy * agents, settings.unhealthy * agents
        kinds = ("healthy_coral",) * healthy + ("unhealthy_coral",) * unhealthy
        self.scene = Scene(tank, agents, kinds + ("bucket",) * agents, gripper=settings.gripper)
        self.finished = np.zeros(worlds, dtype=bool)
        self.observation_parts = observation.parts_for(agents)
        self.observation_size = sum(self.observation_parts)

        self._tank = tank
        self.start_height = self.height_at(settings.altitude)
        self._barriers = barriers_of(tank)
        self._ends = (healthy, healthy + unhealthy)
        self._to_deliver = np.zeros(worlds, dtype=np.int64)
        self._collisions = np.zeros(worlds, dtype=np.int64)
        self._last_actions = np.zeros((worlds, agents, self.action_size))
        self._events = np.zeros((worlds, agents), rules.EVENTS)
        self._score = rules.Score(
            taken=np.zeros((worlds, healthy), dtype=bool),
            touched=np.zeros((worlds, unhealthy), dtype=bool),
            delivered=np.zeros(worlds, dtype=np.int64),
            carrying=np.zeros((worlds, agents), dtype=bool),
            last_gripper=np.zeros((worlds, agents, 2)),
        )

    @classmethod
    def settings_for(cls, objects: dict[str, int], agents: int) -> dict[str, Any]:
        counts = require_kinds(objects, "healthy_coral", "unhealthy_coral", "bucket")
        if not counts[0] or counts[2] != agents:
            raise ReeftwinError(
                "the task needs a healthy_coral or more and one bucket for each vehicle, named "
                "under [bodies] or placed under [objects]"
            )
        healthy, unhealthy, _ = (math.ceil(count / agents) for count in counts)
        return {"healthy": healthy, "unhealthy": unhealthy}

    def draw_layout(self, rng: np.random.Generator, count: int, training: bool) -> Layout:
        objects = np.empty((count, len(self.scene.objects), 3))
        pose = np.empty((count, self.scene.agents, POSE_SIZE))
        seeds = rng.integers(2**32, size=count)
        if not layout.scatter(
            seeds, self._barriers, self._tank.floor, self.start_height, objects, pose
        ):
            raise ReeftwinError(
                f"the tank has no room for {objects.shape[1]} objects {layout.OBJECT_SPACING} m "
                f"apart and {layout.WALL_DISTANCE} m from its walls"
            )
        if training:
            healthy, unhealthy, _ = np.split(objects, self._ends, axis=1)
            for corals, fewest in ((healthy, 1), (unhealthy, 0)):
                most = corals.shape[1]
                # The larger of two draws: a crowded floor is the harder case.
                kept = rng.integers(fewest, most + 1, size=(count, 2)).max(axis=1, keepdims=True)
                corals[np.arange(most) >= kept] = np.nan
        return Layout(pose, objects)

    def reset(self, worlds: Ints, state: WorldState) -> None:
        for array in (*self._score, self._collisions, self._last_actions, self.finished):
            array[worlds] = 0
        self._to_deliver[worlds] = (~np.isnan(state.objects[worlds, : self._ends[0], 0])).sum(
            axis=1
        )
        rules.begin(worlds, state.pose, self._score)

    def update(self, state: WorldState, actions: Floats) -> dict[str, Floats]:
        floor = self._floor(state, state.pose)
        collisions = self._apply_rules(state, floor)
        self.finished[:] = self._score.delivered == self._to_deliver
        change = actions - self._last_actions
        self._last_actions[:] = actions
        return {
            **{name: self._events[name] for name in rules.EVENTS.names or ()},
            "collision": collisions.astype(float),
            "time": np.ones(self._events.shape),
            "jerk": np.einsum("...i,...i", change, change),
        }

    def removed_objects(self) -> Flags | None:
        if not self._events["pick"].any():
            return None
        taken = self._score.taken
        removed = np.zeros((len(taken), len(self.scene.objects)), dtype=bool)
        removed[:, : taken.shape[1]] = taken
        return removed

    def standing_objects(self, state: WorldState) -> Floats:
        return self._untaken(state)

    def instruments(self, state: WorldState, noise: Noise, rng: np.random.Generator) -> Floats:
        """Also the acoustic range to the nearest bucket, and whether it carries a coral."""
        offsets = state.objects[:, None, self._ends[1] :] - state.pose[:, :, None, :3]
        ranges = np.abs(rng.normal(np.linalg.norm(offsets, axis=-1).min(-1), noise.acoustic_range))
        return np.dstack([super().instruments(state, noise, rng), ranges, self._score.carrying])

    def observe(self, state: WorldState) -> Floats:
        return self._observation(state, True, -np.inf)

    def observe_seen(self, state: WorldState, seen: Flags) -> Floats:
        return self._observation(state, seen, _REARMOST_SEEN)

    def expert(self, state: WorldState) -> Floats:
        actions = np.zeros(self._last_actions.shape)
        limits = self.settings.limits
        expert.steer(*self._view(state, True), limits.speed, limits.yaw_rate, actions)
        return np.clip(actions, -1.0, 1.0)

    def metrics(self) -> dict[str, Floats]:
        touched = self._score.touched.sum(axis=1)
        counts = {
            "delivered": self._score.delivered,
            "unhealthy_touched": touched,
            "collisions": self._collisions,
            "clean_success": self.finished & (touched == 0) & (self._collisions == 0),
        }
        return {name: count.astype(float) for name, count in counts.items()}

    def _apply_rules(self, state: WorldState, floor: rules.Floor) -> Ints:
        """Returns each agent's collisions."""
        reaching = self.low_enough(state.pose) & (not self.settings.gripper)
        rules.apply_rules(state.pose, reaching, floor, self._barriers, self._score, self._events)
        self._collisions += state.team_collisions
        return state.collisions

    def _untaken(self, state: WorldState) -> Floats:
        objects = state.objects.copy()
        objects[:, : self._ends[0]][self._score.taken] = np.nan
        return objects

    def _floor(self, state: WorldState, pose: Floats, seen: Flags | bool = True) -> rules.Floor:
        """What each agent may go for: what it has `seen`, less the corals left to others."""
        objects = np.repeat(self._untaken(state)[:, None], self.scene.agents, axis=1)
        objects[np.logical_not(seen)] = np.nan
        healthy, unhealthy = self._ends
        kinds = objects[:, :, :healthy], objects[:, :, healthy:unhealthy], objects[:, :, unhealthy:]
        floor = rules.Floor(*(each.copy() for each in kinds))  # One layout, so one compilation.
        if self.scene.agents > 1:
            bids = np.zeros(self.scene.agents, rules.BID)
            rules.share_out(pose, self._score.carrying, floor.healthy, bids)
        return floor

    def _view(
        self, state: WorldState, seen: Flags | bool
    ) -> tuple[Floats, Floats, rules.Floor, Floats, Flags]:
        """What the vehicles know."""
        pose, carrying = state.estimated_pose, self._score.carrying
        floor = self._floor(state, pose, seen)
        return pose, state.estimated_motion, floor, self._barriers, carrying

    def _observation(self, state: WorldState, seen: Flags | bool, rearmost: float) -> Floats:
        out = np.zeros((*self._events.shape, self.observation_size), dtype=np.float32)
        self._fill(out, state, seen, rearmost)
        return out

    def _fill(self, out: Floats, state: WorldState, seen: Flags | bool, rearmost: float) -> None:
        observation.observe(*self._view(state, seen), rearmost, out)


class GraspingCoral(Coral):
    """What `Coral` makes when its settings have a `gripper`."""

    action_size = 4
    instrument_size = 7

    def __init__(self, settings: CoralSettings, tank: Tank, worlds: int) -> None:
        super().__init__(settings, tank, worlds)
        self.observation_parts += (grasping.READINGS,)
        self.observation_size += grasping.READINGS
        self.start_height = self.height_at(settings.altitude + grasping.LIFT)
        self._stances = np.zeros(self._events.shape, grasping.STANCE)
        self._dropped_by = np.full(self._score.taken.shape, NOTHING)
        self._delivered = np.zeros((worlds, len(self.scene.objects)), dtype=bool)

    def reset(self, worlds: Ints, state: WorldState) -> None:
        super().reset(worlds, state)
        self._stances[worlds], self._delivered[worlds] = 0, False
        self._stances["held"][worlds] = self._dropped_by[worlds] = NOTHING

    def working_height(self) -> Floats:
        stooped = self._tank.floor + grasping.STOOPING_ALTITUDE - self._stances["dip"]
        return np.where(self._stances["stooping"], stooped, self.start_height)

    def removed_objects(self) -> Flags | None:
        return self._delivered if self._events["deliver"].any() else None

    def standing_objects(self, state: WorldState) -> Floats:
        return state.objects

    def instruments(self, state: WorldState, noise: Noise, rng: np.random.Generator) -> Floats:
        """Also how far open the gripper is, and how far the vehicle has stooped."""
        assert state.grasp
        pose, usual = state.estimated_pose, super().instruments(state, noise, rng)
        stooped = self.start_height + self.terrain.around(pose) - pose[..., 2]
        return np.dstack([usual, state.grasp.opening, stooped / grasping.LIFT])

    def expert(self, state: WorldState) -> Floats:
        assert state.grasp
        actions, (pose, motion, floor, _, carrying) = super().expert(state), self._view(state, True)
        speed = self.settings.limits.speed
        grasping.finish(pose, motion, floor, carrying, state.grasp, speed, actions)
        return np.clip(actions, -1.0, 1.0)

    def grip_by_rule(self, state: WorldState, within_reach: Flags) -> Floats:
        """It also lets go over a bucket."""
        pose, over = state.estimated_pose, np.empty_like(within_reach)
        grasping.over_bucket(pose, self._floor(state, pose), over)
        return np.where(over, -1.0, super().grip_by_rule(state, within_reach))

    def _apply_rules(self, state: WorldState, floor: rules.Floor) -> Ints:
        assert state.grasp
        collisions, own = super()._apply_rules(state, floor), (self._dropped_by, self._stances)
        world = state.pose, state.objects, floor, state.grasp
        grasping.apply_rules(*world, self._score, *own, self._events, self._delivered)
        self._stances["dip"] = self.dip_to_reach(state.estimated_pose)
        self._collisions += self._stances["scraped"].sum(axis=1)
        return collisions + self._stances["scraped"]

    def _fill(self, out: Floats, state: WorldState, seen: Flags | bool, rearmost: float) -> None:
        assert state.grasp
        pose, _, floor, _, carrying = view = self._view(state, seen)
        observation.observe(*view, rearmost, out[..., : -grasping.READINGS])
        grasping.observe(pose, floor, carrying, state.grasp, out)
