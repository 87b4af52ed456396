"""What a policy with a camera observes: the image, and its task's few instruments."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from reeftwin.core.arrays import Flags, Ints
from reeftwin.policies.tasks import Task
from reeftwin.twin import Twin
from reeftwin.twin.camera import (
    CLASSES,
    Camera,
    CameraSettings,
    Images,
    clear_water,
    in_view,
    random_water,
    shapes_of,
)
from reeftwin.twin.gripper import GRASP_REACH, JAWS
from reeftwin.twin.plant import WorldState
from reeftwin.twin.sensors import Noise

type Imagery = Literal["camera", "segmentation", "classes"]
"""Colour; classes and depth; classes alone."""

FARTHEST = 10.0
"""An observed depth is at most this."""

_LANDMARKS = np.array([(0, 0, 0.05), (0, 0, 0.2)])  # Either one in view shows an object.
_RULES_SHARE = 0.6  # Of the grasp volume, since the edge of a thing is seen before its middle.


def image_spaces(camera: CameraSettings, imagery: Imagery) -> dict[str, spaces.Box]:
    size = camera.height, camera.width
    if imagery == "camera":
        return {"image": spaces.Box(0, 255, (*size, 3), np.uint8)}
    depth = (
        {"depth": spaces.Box(0, FARTHEST, size, np.float32)} if imagery == "segmentation" else {}
    )
    return {"classes": spaces.Box(0, 255, size, np.uint8), **depth}


def objects_in_view(camera: CameraSettings, state: WorldState, worlds: Ints | slice) -> Flags:
    """(world, agent, object), whatever may hide them."""
    points = np.hstack([state.objects[worlds] + each for each in _LANDMARKS])
    return np.logical_or(*np.split(in_view(camera, state.pose[worlds], points), 2, axis=2))


class Sight:
    """If `murky`, each episode has its own light and water."""

    def __init__(
        self,
        task: Task,
        twin: Twin,
        settings: CameraSettings,
        imagery: Imagery,
        noise: Noise,
        rng: np.random.Generator,
        murky: bool = True,
    ) -> None:
        self.camera, self.imagery = Camera(shapes_of(task.scene, twin), settings), imagery
        self.classify: Callable[[WorldState, Ints], np.ndarray] | None = None
        """If given, its classes for some worlds replace the true ones."""
        self.resting = np.zeros(len(task.finished), dtype=bool)
        """(world) those whose episodes are over, which needn't be classified."""
        self.within_reach = np.zeros((len(task.finished), task.scene.agents), dtype=bool)
        """For the grab rule: whether the last image had a collectible class in the fingers."""
        self._task, self._noise, self._rng = task, noise, rng
        self._water = (lambda count: random_water(count, rng)) if murky else clear_water
        self._optics = self._water(len(task.finished))

    def reset(self, worlds: Ints) -> None:
        self._optics[worlds] = self._water(len(worlds))

    def images(
        self, state: WorldState, worlds: Ints | slice = slice(None), camera: Camera | None = None
    ) -> Images:
        """By its own camera, or by another in the same water."""
        poses, things, opening = self._task.on_show(state, worlds)
        return (camera or self.camera).from_vehicles(poses, things, self._optics[worlds], opening)

    def observe(self, state: WorldState, worlds: Ints | slice) -> dict[str, Any]:
        colour, depth, classes = self.images(state, worlds)
        if self.imagery == "camera":
            return {"image": colour}
        if self.classify and (awake := ~self.resting[worlds]).any():
            classes[awake] = self.classify(state, np.arange(len(self.resting))[worlds][awake])
        if self._task.settings.grab_rule:
            self.within_reach[worlds] = self._collectible_near(classes, depth)
        if self.imagery == "classes":
            return {"classes": classes}
        return {"classes": classes, "depth": np.minimum(depth, FARTHEST)}

    def instruments(self, state: WorldState) -> np.ndarray:
        return self._task.instruments(state, self._noise, self._rng).astype(np.float32)

    def _collectible_near(self, classes: np.ndarray, depth: np.ndarray) -> Flags:
        window, furthest = self._grasp_window
        wanted = [CLASSES.index(kind) for kind in self._task.COLLECTIBLE]
        near = depth[..., window] < furthest if self.imagery == "segmentation" else True
        return (np.isin(classes[..., window], wanted) & near).any(axis=-1)

    @cached_property
    def _grasp_window(self) -> tuple[Flags, np.ndarray]:
        """The pixels that look at the middle of the grasp volume, and the depth of its floor."""
        rays, jaws = self.camera.rays(), np.subtract(JAWS, self.camera.settings.position)
        down = np.minimum(rays[..., 2], -1e-6)
        beside = np.abs(rays[..., :2] * (jaws[2] / down)[..., None] - jaws[:2])
        window = (beside <= _RULES_SHARE * np.array(GRASP_REACH[:2])).all(axis=-1)
        return window, (jaws[2] - GRASP_REACH[2]) / down[window]
