"""What a camera policy observes: the image, and its task's few instruments."""

import numpy as np

from reeftwin.core.arrays import Ints
from reeftwin.policies.tasks import Task
from reeftwin.twin import Twin
from reeftwin.twin.camera import (
    Camera,
    CameraSettings,
    Images,
    clear_water,
    random_water,
    shapes_of,
)
from reeftwin.twin.plant import WorldState
from reeftwin.twin.sensors import Noise


class Sight:
    """If `murky`, each episode has its own light and water."""

    def __init__(
        self,
        task: Task,
        twin: Twin,
        settings: CameraSettings,
        noise: Noise,
        rng: np.random.Generator,
        murky: bool = True,
    ) -> None:
        self.camera = Camera(shapes_of(task.scene, twin), settings)
        self._task, self._noise, self._rng = task, noise, rng
        self._water = (lambda count: random_water(count, rng)) if murky else clear_water
        self._optics = self._water(len(task.finished))

    def reset(self, worlds: Ints) -> None:
        self._optics[worlds] = self._water(len(worlds))

    def images(self, state: WorldState, worlds: Ints | slice = slice(None)) -> Images:
        objects = self._task.standing_objects(state)[worlds]
        return self.camera.from_vehicles(state.pose[worlds], objects, self._optics[worlds])

    def instruments(self, state: WorldState) -> np.ndarray:
        return self._task.instruments(state, self._noise, self._rng).astype(np.float32)
