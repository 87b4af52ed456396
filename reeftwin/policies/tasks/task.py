"""What every task provides. A task works on arrays of (world, agent, ...), on any plant."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import heading_of
from reeftwin.core.tank import Tank, load_tank
from reeftwin.policies.tasks.settings import TaskSettings
from reeftwin.twin.autopilot import SETPOINT
from reeftwin.twin.camera.viewing import as_poses
from reeftwin.twin.gripper import GRASPING, JAWS, NOTHING
from reeftwin.twin.hydrodynamics import HULL
from reeftwin.twin.plant import Layout, Plant, WorldState
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import Noise
from reeftwin.twin.terrain import Terrain

_WORKING_BAND = 0.25  # Metres above its altitude, from which a vehicle can still work.
_DEEPEST_DIP = 0.2
_GRIP_THRESHOLD = 1 / 3  # A smaller action leaves the fingers where they are.


class Chart(NamedTuple):
    """A map of the floor, as a task has left it."""

    codes: Ints
    """(y, x) each an index into `legend`, or -1 for nothing."""
    extent: tuple[float, float, float, float]
    legend: dict[str, str]
    """A colour for each label."""


class Task(ABC):
    STEP_SECONDS: ClassVar[float] = 0.1
    SUCCESS: ClassVar[str]
    """The metric that training shows as it goes."""
    ALGORITHM: ClassVar[str] = "ippo"
    """That a team trains with by default."""
    FISH: ClassVar[bool] = False
    """Whether its agents are fish, in a cage of their own and in any number, and not vehicles."""
    EPISODES: ClassVar[int] = 200
    """That an evaluation has by default."""
    TRAIL_SECONDS: ClassVar[float] = math.inf
    """How much of the end of each path is plotted."""
    OBS: ClassVar[str] = "state"
    """What `train` has it observe by default."""
    COLLECTIBLE: ClassVar[tuple[str, ...]] = ()
    """The kinds that the grab rule closes on."""
    STOWS: ClassVar[bool] = False
    """Whether it takes what the gripper catches out of the scene at once."""
    PPO_DEFAULTS: ClassVar[tuple[tuple[str, float], ...]] = ()
    """`steps` and hyperparameters that suit it better, for each kind of PPO on the state."""
    WORLD_AXES: ClassVar[bool] = False
    """Whether its `surge` and `sway` are along the world's x and y."""
    STAGGERED: ClassVar[bool] = False
    """Whether its episodes last so alike that training must put its worlds out of step."""
    TRACED: ClassVar[tuple[float, float, float]] = (0.0, 0.0, 0.0)
    """The point on the vehicle whose path is plotted."""
    TEACHERS_REWARDS: ClassVar[tuple[tuple[str, float], ...]] = ()
    """Terms and the weights that they have instead, by default, where a camera policy is taught."""
    FROM_SCRATCH_REWARDS: ClassVar[tuple[tuple[str, float], ...]] = ()
    """The same where a camera policy has no teacher."""
    Settings: ClassVar[type[TaskSettings]]

    settings: TaskSettings
    scene: Scene
    observation_size: int
    observation_parts: tuple[int, ...] = ()
    """The length of each thing's part of it, the vehicle's own first, for attention over them."""
    NEEDS_THE_STATE: ClassVar[str] = ""
    """Why an image and its instruments can't be enough, if they can't."""
    grid_shape: tuple[int, ...] = ()
    """Of the bytes that `grids` adds to each observation, if it does."""
    instrument_size = 3
    action_size = 3
    axes: tuple[str, ...] = ("surge", "sway", "yaw_rate", "grip")
    """The setpoint that each number of an action gives. A gripper's comes last."""
    start_height: float
    """Over a level floor. A seabed's rise is added to it, as it is to a layout."""
    finished: Flags
    """(world) whether the job is done."""

    @abstractmethod
    def __init__(self, settings: TaskSettings, tank: Tank, worlds: int) -> None: ...

    @classmethod
    def default_tank(cls, agents: int) -> Tank:
        return load_tank(None).enlarged(agents)

    @classmethod
    def settings_for(cls, objects: dict[str, int], agents: int) -> dict[str, Any]:
        """The settings that match a real tank, which holds so many objects of each kind."""
        return {}

    @abstractmethod
    def draw_layout(self, rng: np.random.Generator, count: int, training: bool) -> Layout:
        """New starts for `count` worlds. Training may vary more than evaluation does."""

    @abstractmethod
    def reset(self, worlds: Ints, state: WorldState) -> None:
        """Begin an episode in `worlds`, which the plant has just laid out."""

    def setpoints(self, actions: Floats) -> Records:
        """What the autopilot should do for `actions`, which lie in [-1, 1].

        By default: surge, sway to the left, and yaw rate to the left, as shares of their limits.
        """
        setpoints = np.zeros(actions.shape[:2], SETPOINT)
        for index, (axis, limit) in enumerate(self.action_limits.items()):
            setpoints[axis] = actions[..., index] * limit
        setpoints["grip"] = np.trunc(setpoints["grip"] / _GRIP_THRESHOLD).clip(-1.0, 1.0)
        setpoints["height"] = self.working_height()
        return setpoints

    @cached_property
    def action_limits(self) -> dict[str, float]:
        """What an action of 1 gives on each of its axes."""
        speed, yaw_rate = self.settings.limits.speed, self.settings.limits.yaw_rate
        limits = {"surge": speed, "sway": speed, "yaw_rate": yaw_rate, "grip": 1.0}
        return {axis: limits[axis] for axis in self.axes[: self.action_size]}

    def working_height(self) -> Floats | float:
        """For each vehicle, now, over a level floor."""
        return self.start_height

    @abstractmethod
    def update(self, state: WorldState, actions: Floats) -> dict[str, Floats]:
        """Apply the rules after a step. Returns each reward term, unweighted."""

    @abstractmethod
    def observe(self, state: WorldState) -> Floats: ...

    @abstractmethod
    def expert(self, state: WorldState) -> Floats:
        """A scripted policy's actions: the baseline, and a source of demonstrations."""

    @abstractmethod
    def metrics(self) -> dict[str, Floats]:
        """Each world's episode so far, with counts summed over its team."""

    def own_plant(self) -> Plant | None:
        """If its agents are not the twin's vehicles."""
        return None

    def grids(self) -> np.ndarray:
        """(world, agent, ...) with a `grid_shape`."""
        raise NotImplementedError

    def observe_seen(self, state: WorldState, seen: Flags) -> Floats:
        """What a camera policy's teacher observes. `seen` flags, as (world, agent, object), what
        was lately in view. A teacher that knows more than that may act as its pupil never could."""
        return self.observe(state)

    def demonstrate(self, state: WorldState, seen: Flags) -> Floats:
        """The expert's actions for a policy to clone, which knows only of what is `seen`."""
        return self.expert(state)

    def grip_by_rule(self, state: WorldState, within_reach: Flags) -> Floats:
        """(world, agent) given whether a collectible thing is between the fingers."""
        assert state.grasp
        catching = within_reach & (state.grasp.opening > GRASPING)  # After a miss, it tries again.
        return np.where(catching | (state.grasp.held != NOTHING), 1.0, -1.0)

    def class_groups(self) -> list[tuple[str, ...]]:
        """The classes that a policy on segmented images tells apart. The rest are as water."""
        solid = "wall", "obstacle", "vehicle"
        return [
            solid,
            *((kind,) for kind in dict.fromkeys(self.scene.objects) if kind not in solid),
        ]

    def removed_objects(self) -> Flags | None:
        """(world, object) those that the last step took off the floor, if it took any."""
        return None

    def standing_objects(self, state: WorldState) -> Floats:
        """As the camera should show them, with NaN for any that the task has taken."""
        return state.objects

    def on_show(
        self, state: WorldState, worlds: Ints | slice
    ) -> tuple[Floats, Floats, Floats | None]:
        """For the camera: the agents' poses, the objects with any fish, and any openings."""
        things = self.standing_objects(state)[worlds]
        if state.fish is not None:
            things = np.hstack([as_poses(things), state.fish[worlds]])
        return state.pose[worlds], things, state.grasp.opening[worlds] if state.grasp else None

    def instruments(self, state: WorldState, noise: Noise, rng: np.random.Generator) -> Floats:
        """All that a camera policy gets beside its image: noisy surge, sway and yaw rate."""
        deviations = noise.velocity, noise.velocity, noise.gyro
        return rng.normal(state.velocities, deviations)

    def chart(self, world: int) -> Chart | None:
        """What `evaluate` draws beneath that world's paths."""
        return None

    def steps_in(self, seconds: float) -> int:
        """To the nearest, and at least one."""
        return max(round(seconds / self.STEP_SECONDS), 1)

    @cached_property
    def terrain(self) -> Terrain:
        return Terrain(self.scene.tank)

    def new_layouts(self, rng: np.random.Generator, count: int, training: bool) -> Layout:
        """`draw_layout`'s, on the seabed."""
        layout = self.draw_layout(rng, count, training)
        layout.pose[..., 2] += self.terrain.around(layout.pose)
        layout.objects[..., 2] += self.terrain.under(layout.objects)
        return layout

    def above_working_height(self, pose: Floats) -> Floats:
        return pose[..., 2] - self.working_height() - self.terrain.around(pose)

    def dip_to_reach(self, pose: Floats) -> Floats:
        """A vehicle keeps its altitude over the highest ground near it, so on a slope it must go
        this much lower for its fingers to reach."""
        if self.terrain.flat:
            return np.zeros(pose.shape[:2])
        jaws = pose[..., :2] + JAWS[0] * np.dstack([np.cos(yaw := heading_of(pose)), np.sin(yaw)])
        return (self.terrain.around(pose) - self.terrain.under(jaws)).clip(0.0, _DEEPEST_DIP)

    def low_enough(self, pose: Floats) -> Flags:
        """(world, agent) whether each vehicle can reach or see what is beneath it."""
        return self.above_working_height(pose) <= _WORKING_BAND

    def height_at(self, altitude: float) -> float:
        """A `start_height`, if the scene has room for that altitude."""
        tank = load_tank(self.scene.tank)
        height, highest = tank.floor + altitude, min(tank.usable.z[1], tank.surface - HULL[2])
        if not tank.usable.z[0] < height <= highest - tank.relief:
            raise ReeftwinError(
                f"the tank is too shallow, or not tracked, at the task's altitude of "
                f"{altitude:g} m; it needs {tank.relief + altitude + HULL[2]:.2f} m of water"
            )
        for mesh in tank.meshes.values():
            if mesh.height + HULL[2] / 2 >= altitude:
                raise ReeftwinError(
                    f"{mesh.source} is {mesh.height:.2f} m tall, so the vehicle can't pass over it "
                    f"at the task's altitude of {altitude:g} m"
                )
        return height


def require_kinds(objects: dict[str, int], *kinds: str) -> list[int]:
    """How many there are of each of `kinds`, if there is no other."""
    if unknown := objects.keys() - set(kinds):
        raise ReeftwinError(f"unknown kind {min(unknown)!r}; the kinds: {', '.join(kinds)}")
    return [objects.get(kind, 0) for kind in kinds]
