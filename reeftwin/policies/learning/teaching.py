"""The worlds of a camera policy's teacher, which knows exactly where things are, but only those
that the camera has lately seen. So it learns to look around, and its pupil can do as it does."""

from typing import Any

import numpy as np

from reeftwin.core.arrays import Ints
from reeftwin.policies.episodes import Setup
from reeftwin.policies.vec_env import TaskVecEnv
from reeftwin.twin import Twin
from reeftwin.twin.camera import CameraSettings, in_view

_RECALL_SECONDS = 2.5
_LANDMARKS = np.array([(0, 0, 0.05), (0, 0, 0.2)])  # Either one in view shows an object.


class TeachingVecEnv(TaskVecEnv):
    """It observes for the teacher. Given a camera, that is under `state`, beside the pupil's."""

    def __init__(
        self,
        setup: Setup,
        twin: Twin,
        worlds: int,
        seed: int | None,
        lens: CameraSettings | None = None,
    ) -> None:
        super().__init__(setup, twin, worlds, seed)
        scene, self._lens = self.episodes.task.scene, lens or CameraSettings()
        self._last_seen = np.empty((worlds, scene.agents, len(scene.objects)))

    def _restart(self, worlds: Ints) -> None:
        super()._restart(worlds)
        self._last_seen[worlds] = -np.inf

    def _observe(self, worlds: Ints | slice = slice(None)) -> Any:
        episodes, state = self.episodes, self.episodes.plant.state
        now = episodes.seconds[:, None, None]
        points = np.hstack([state.objects[worlds] + each for each in _LANDMARKS])
        seen = np.logical_or(*np.split(in_view(self._lens, state.pose[worlds], points), 2, axis=2))
        self._last_seen[worlds] = np.where(seen, now[worlds], self._last_seen[worlds])
        known = episodes.task.observe_seen(state, now - self._last_seen < _RECALL_SECONDS)
        known = episodes.helm.with_readings(known, state)[worlds]
        return episodes.observe(worlds) | {"state": known} if episodes.sight else known
