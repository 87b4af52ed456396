"""The worlds of a camera policy's teacher, which knows exactly where things are, but only those
that the camera has lately seen. So it learns to look around, and its pupil can do as it does."""

from typing import Any

import numpy as np

from reeftwin.core.arrays import Ints
from reeftwin.policies.episodes import Setup
from reeftwin.policies.sight import objects_in_view
from reeftwin.policies.vec_env import TaskVecEnv
from reeftwin.policies.wildlife import Wildlife
from reeftwin.twin import Twin
from reeftwin.twin.camera import CameraSettings

_RECALL_SECONDS = 2.5


class TeachingVecEnv(TaskVecEnv):
    """It observes for the teacher. Given a camera, that is under `state`, beside the pupil's."""

    def __init__(
        self,
        setup: Setup,
        twin: Twin,
        worlds: int,
        seed: int | None,
        fish: Wildlife | None = None,
        lens: CameraSettings | None = None,
    ) -> None:
        super().__init__(setup, twin, worlds, seed, fish)
        scene, self._lens = self.episodes.task.scene, lens or CameraSettings()
        self._last_seen = np.empty((worlds, scene.agents, len(scene.objects)))

    def _restart(self, worlds: Ints) -> None:
        super()._restart(worlds)
        self._last_seen[worlds] = -np.inf

    def _observe(self, worlds: Ints | slice = slice(None)) -> Any:
        episodes, state = self.episodes, self.episodes.plant.state
        now = episodes.seconds[:, None, None]
        seen = objects_in_view(self._lens, state, worlds)
        self._last_seen[worlds] = np.where(seen, now[worlds], self._last_seen[worlds])
        known = episodes.task.observe_seen(state, now - self._last_seen < _RECALL_SECONDS)
        known = episodes.helm.with_readings(known, state)[worlds]
        return episodes.observe(worlds) | {"state": known} if episodes.sight else known
