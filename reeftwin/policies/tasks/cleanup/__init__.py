"""Collecting debris, after G.E.A.R: grab each bottle, can and bag, and leave the equipment that
lies among them. The actions and the reward terms are that system's; the weights are our own."""

from typing import Any, Literal

import numpy as np
import pydantic

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.policies.tasks.cleanup import expert, layout, observation
from reeftwin.policies.tasks.planar import barriers_of
from reeftwin.policies.tasks.settings import TaskSettings
from reeftwin.policies.tasks.task import Task, require_kinds
from reeftwin.twin.gripper import JAWS, NOTHING
from reeftwin.twin.hydrodynamics import HULL
from reeftwin.twin.models import GRIPPER, PILLAR_RADIUS
from reeftwin.twin.plant import Layout, WorldState
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import Noise
from reeftwin.twin.state import POSE_SIZE

_DEBRIS = "bottle", "can", "bag"
_ALTITUDE = 0.08 - JAWS[2]  # The fingers then pass just over the floor.
_AREA_FOR_AN_OBSTACLE = 16.0
_NOWHERE = 1e5


class CleanupSettings(TaskSettings):
    bottle: pydantic.NonNegativeInt = 2
    can: pydantic.NonNegativeInt = 2
    bag: pydantic.NonNegativeInt = 2
    equipment: pydantic.NonNegativeInt = 3
    """All four are for each vehicle."""
    obstacles: pydantic.NonNegativeInt | None = None
    """Pillars in new places each episode. By default one to 16 m², if the tank has no obstacle."""
    gripper: Literal[True] = True
    seconds: pydantic.PositiveFloat = 180.0
    rewards: dict[str, float] = {  # noqa: RUF012 - pydantic copies defaults
        "collect": 1.0,
        "forbidden": -1.0,
        "collision": -0.8,
        "grab": -0.005,
        "time": -0.002,
    }

    @property
    def needs_demonstrations(self) -> bool:
        return True


class Cleanup(Task):
    Settings = CleanupSettings
    SUCCESS = "collected"
    OBS = "segmentation"
    COLLECTIBLE = _DEBRIS
    STEP_SECONDS = 0.2
    STAGGERED = STOWS = True
    TRACED = GRIPPER
    settings: CleanupSettings
    axes = "surge", "yaw_rate", "grip"
    observation_size = sum(observation.PARTS)
    observation_parts = observation.PARTS
    instrument_size = 4

    def __init__(self, settings: CleanupSettings, tank: Tank, worlds: int) -> None:
        self.settings, agents = settings, settings.agents
        counts = {kind: getattr(settings, kind) * agents for kind in (*_DEBRIS, "equipment")}
        if not (debris := sum(counts[kind] for kind in _DEBRIS)):
            raise ReeftwinError("the task needs a bottle, a can or a bag")
        area = np.ptp(tank.usable.x) * np.ptp(tank.usable.y)
        usual = 0 if tank.obstacles else int(area // _AREA_FOR_AN_OBSTACLE)
        self._pillars = usual if settings.obstacles is None else settings.obstacles
        kinds = ("obstacle",) * self._pillars
        kinds += tuple(kind for kind, count in counts.items() for _ in range(count))
        self.scene = Scene(tank, agents, kinds, solid_objects=self._pillars > 0, gripper=True)
        self._debris = slice(self._pillars, self._pillars + debris)
        self._equipment = slice(self._debris.stop, None)
        self.start_height = self.height_at(_ALTITUDE)
        self.finished = np.zeros(worlds, dtype=bool)
        self._floor, self._fixed = tank.floor, barriers_of(tank)
        self._stowed = np.zeros((worlds, len(kinds)), dtype=bool)
        self._caught = False
        self._dip: Floats = np.zeros((worlds, agents))
        self._to_collect, self._collisions = np.zeros((2, worlds), dtype=np.int64)

    @classmethod
    def default_tank(cls, agents: int) -> Tank:
        return Tank(x=(-4, 4), y=(-2, 2), floor=0, surface=1.5).enlarged(agents)

    @classmethod
    def settings_for(cls, objects: dict[str, int], agents: int) -> dict[str, Any]:
        kinds = *_DEBRIS, "equipment"
        counts = [-(-count // agents) for count in require_kinds(objects, *kinds)]
        return dict(zip(kinds, counts, strict=True)) | {"obstacles": 0}

    def draw_layout(self, rng: np.random.Generator, count: int, training: bool) -> Layout:
        objects = np.full((count, len(self.scene.objects), 3), self._floor)
        pose = np.empty((count, self.scene.agents, POSE_SIZE))
        seeds = rng.integers(2**32, size=count)
        if not layout.scatter(seeds, self._fixed, self._pillars, self.start_height, objects, pose):
            raise ReeftwinError(
                f"the tank has no room for {objects.shape[1]} objects {layout.SPACING} m apart and "
                f"{layout.BERTH} m from its walls and obstacles"
            )
        return Layout(pose, objects)

    def reset(self, worlds: Ints, state: WorldState) -> None:
        for array in (self._stowed, self._collisions, self._dip, self.finished):
            array[worlds] = 0
        self._to_collect[worlds] = np.isfinite(state.objects[worlds, self._debris, 0]).sum(axis=1)

    def setpoints(self, actions: Floats) -> Records:
        """The gripper opens whenever it isn't told to grab."""
        setpoints = super().setpoints(actions)
        setpoints["grip"] = np.where(actions[..., 2] > 0, 1.0, -1.0)
        return setpoints

    def working_height(self) -> Floats:
        return self.start_height - self._dip

    def update(self, state: WorldState, actions: Floats) -> dict[str, Floats]:
        assert state.grasp
        held = state.grasp.held
        caught, forbidden = held != NOTHING, held >= self._debris.stop
        self._stowed[caught.nonzero()[0], held[caught]] = True
        self._caught, self._dip = bool(caught.any()), self.dip_to_reach(state.estimated_pose)
        self._collisions += state.team_collisions
        self.finished[:] = self._stowed[:, self._debris].sum(axis=1) == self._to_collect
        terms = {
            "collect": caught & ~forbidden,
            "forbidden": forbidden,
            "collision": state.collisions,
            "grab": actions[..., 2] > 0,
            "time": np.ones(held.shape),
        }
        return {name: term.astype(float) for name, term in terms.items()}

    def removed_objects(self) -> Flags | None:
        return self._stowed if self._caught else None

    def observe(self, state: WorldState) -> Floats:
        assert state.grasp
        out = np.zeros((*state.pose.shape[:2], self.observation_size), dtype=np.float32)
        lying = state.objects[:, self._debris].copy(), state.objects[:, self._equipment].copy()
        own = state.estimated_pose, state.estimated_motion, state.grasp.opening
        observation.observe(*own, *lying, self._barriers(state), out)
        return out

    def instruments(self, state: WorldState, noise: Noise, rng: np.random.Generator) -> Floats:
        """Also how far open the gripper is."""
        assert state.grasp
        return np.dstack([super().instruments(state, noise, rng), state.grasp.opening])

    def class_groups(self) -> list[tuple[str, ...]]:
        return [("wall", "obstacle", "vehicle"), _DEBRIS, ("equipment",)]

    def expert(self, state: WorldState) -> Floats:
        everything = np.ones((*state.pose.shape[:2], len(self.scene.objects)), dtype=bool)
        return self._steer(state, everything, knows_the_way=True)

    def demonstrate(self, state: WorldState, seen: Flags) -> Floats:
        return self._steer(state, seen, knows_the_way=False)

    def metrics(self) -> dict[str, Floats]:
        return {
            "collected": self._stowed[:, self._debris].sum(axis=1) / self._to_collect.clip(1),
            "forbidden_collected": self._stowed[:, self._equipment].sum(axis=1).astype(float),
            "collisions": self._collisions.astype(float),
        }

    def _steer(self, state: WorldState, seen: Flags, knows_the_way: bool) -> Floats:
        assert state.grasp
        debris = np.where(
            seen[..., self._debris, None], state.objects[:, None, self._debris], np.nan
        )
        own = state.estimated_pose, state.estimated_motion, state.grasp.opening
        limits, actions = self.settings.limits, np.zeros((*seen.shape[:2], self.action_size))
        expert.steer(*own, debris, self._barriers(state), knows_the_way, actions)
        return np.clip(actions / (limits.speed, limits.yaw_rate, 1.0), -1.0, 1.0)

    def _barriers(self, state: WorldState) -> Floats:
        """(world, agent, barrier, 2, 2): the tank's own, the pillars, and the other vehicles."""
        worlds, agents = state.pose.shape[:2]
        sides, fixed = np.array([[-1.0], [1.0]]), len(self._fixed)
        movable = fixed + self._pillars
        barriers = np.empty((worlds, agents, movable + agents - 1, 2, 2))
        barriers[:, :, :fixed] = self._fixed
        pillars = np.nan_to_num(state.objects[:, None, : self._pillars, None, :2], nan=_NOWHERE)
        barriers[:, :, fixed:movable] = pillars + sides * PILLAR_RADIUS
        others = (np.arange(agents)[:, None] + np.arange(1, agents)) % agents
        barriers[:, :, movable:] = state.estimated_pose[:, others, None, :2] + sides * HULL[1] / 2
        return barriers
