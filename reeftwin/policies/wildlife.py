"""A school that swims in a vehicle's task. It is seen, hides things, and keeps off the vehicles."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from reeftwin.core.arrays import Flags, Ints, Records
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.core.tank import load_tank
from reeftwin.policies.episodes import Episodes
from reeftwin.policies.policy import Driver, Policy, driver_of, load_policy
from reeftwin.policies.tasks import Task, require_vehicles
from reeftwin.policies.tasks.school import CAGES, School, SchoolSettings
from reeftwin.twin.fish import VISITOR_RADIUS, Cage
from reeftwin.twin.plant import Layout, Plant

BOIDS = "boids"

_MOST_FISH = 300
_REDRAWS = 4


@dataclass(frozen=True)
class Wildlife:
    """Called with a task and its plant, it adds fish to the task's scene, and gives their plant."""

    policy: Policy | None
    """None for boids."""

    @classmethod
    def of(cls, fish: Policy | PathLike | None, among: str | None = None) -> Self | None:
        """`fish` is a policy for `school`, or `"boids"`, to swim `among` that task's vehicles."""
        if fish is not None and among:
            require_vehicles(among, "--fish")
        if fish is None or fish == BOIDS:
            return cls(None) if fish else None
        policy = load_policy(fish)
        if policy.info.setup.task != "school":
            raise ReeftwinError(
                f"--fish takes a policy for school, or boids; not one for {policy.info.setup.task}"
            )
        return cls(policy)

    @property
    def digest(self) -> str:
        return self.policy.digest if self.policy else BOIDS

    def driver(self) -> Driver:
        return driver_of(self.policy) if self.policy else Episodes.expert

    def __call__(self, task: Task, plant: Plant) -> Plant:
        """They are as many to the cubic metre as in the sparse cage."""
        tank = Cage.over_the_floor_of(load_tank(task.scene.tank)).tank
        volume = np.prod(np.subtract(tank.water.high, tank.water.low))
        count = int(np.clip(round(volume * CAGES["sparse"]["density"]), 1, _MOST_FISH))
        settings = self.policy.info.setup.settings if self.policy else {}
        options = SchoolSettings.checked(settings | {"agents": count}, "the fish")
        school = School(options, tank, len(task.finished), visitors=task.scene.agents)
        task.scene = replace(task.scene, shoal=school.shoal)
        return _Stocked(plant, Episodes(school, school.own_plant()), self.driver())


class _Stocked:
    def __init__(self, plant: Plant, fish: Episodes, driver: Driver) -> None:
        self._plant, self._fish, self._driver = plant, fish, driver
        self.state = replace(plant.state, fish=fish.plant.state.pose)
        self._until_decision = 0.0

    def reset(self, worlds: Ints, layout: Layout) -> None:
        self._plant.reset(worlds, layout)
        # From the layout, so that a seed repeats them and the vehicles' noise is as without them.
        rng, vehicles = (
            np.random.default_rng(layout.pose.view(np.uint32).ravel()),
            layout.pose[..., :3],
        )
        pose = self._fish.task.draw_layout(rng, len(worlds), training=False).pose
        for _ in range(_REDRAWS):
            apart = np.linalg.norm(pose[:, :, None, :3] - vehicles[:, None], axis=-1).min(axis=2)
            inside = apart < 2 * VISITOR_RADIUS
            pose[inside] = self._fish.task.draw_layout(rng, len(worlds), training=False).pose[
                inside
            ]
        self._fish.reset(worlds, Layout(pose, vehicles))
        if len(worlds) == len(self.state.pose):
            self._until_decision = 0.0

    def drive(self, setpoints: Records, seconds: float) -> None:
        self._plant.drive(setpoints, seconds)
        fish, task, state = self._fish, self._fish.task, self._fish.plant.state
        state.objects[:] = self.state.pose[..., :3]
        while seconds > 1e-9:
            if self._until_decision < 1e-9:
                task.update(state, np.empty(0))
                self._course = task.setpoints(fish.in_full(self._driver(fish)))
                self._until_decision = task.STEP_SECONDS
            fish.plant.drive(self._course, step := min(seconds, self._until_decision))
            seconds, self._until_decision = seconds - step, self._until_decision - step

    def remove_objects(self, removed: Flags) -> None:
        self._plant.remove_objects(removed)
