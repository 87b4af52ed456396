"""What a camera policy observes: the image, and its task's few instruments."""

import numpy as np

from reeftwin.core.arrays import Ints
from reeftwin.policies.tasks import Task
from reeftwin.twin import Twin
from reeftwin.twin.camera import Camera, CameraSettings, Images, random_water, shapes_of
from reeftwin.twin.plant import WorldState
from reeftwin.twin.sensors import Noise


class Sight:
    """Each episode has its own light and water."""

    def __init__(
        self,
        task: Task,
        twin: Twin,
        settings: CameraSettings,
        noise: Noise,
        rng: np.random.Generator,
    ) -> None:
        self.camera = Camera(shapes_of(task.scene, twin), settings)
        self._task, self._noise, self._rng = task, noise, rng
        self._optics = random_water(len(task.finished), rng)

    def reset(self, worlds: Ints) -> None:
        self._optics[worlds] = random_water(len(worlds), self._rng)

    def images(self, state: WorldState, worlds: Ints | slice = slice(None)) -> Images:
        objects = self._task.standing_objects(state)[worlds]
        return self.camera.from_vehicles(state.pose[worlds], objects, self._optics[worlds])

    def observe(self, state: WorldState, worlds: Ints | slice) -> dict[str, np.ndarray]:
        instruments = self._task.instruments(state, self._noise, self._rng)
        return {
            "image": self.images(state, worlds).colour,
            "vector": instruments[worlds].astype(np.float32),
        }
