"""A task in one file: reach a place in the tank, and hold it for two seconds.

reeftwin --tasks examples/station.py train station --steps 300000 --out station
reeftwin --tasks examples/station.py evaluate station
"""

import numpy as np

from reeftwin.core.frames import heading_of
from reeftwin.policies.tasks import Task, TaskSettings, register
from reeftwin.twin.plant import Layout
from reeftwin.twin.scene import Scene


class StationSettings(TaskSettings):
    seconds: float = 20.0
    tolerance: float = 0.1
    rewards: dict[str, float] = {"progress": 1.0, "holding": 0.05, "done": 2.0, "time": -0.06}  # noqa: RUF012


@register("station")
class Station(Task):
    """Every array is shaped (world, agent, ...). The place is above a bucket."""

    Settings = StationSettings
    SUCCESS = "held"
    observation_size = 4

    def __init__(self, settings, tank, worlds):
        self.settings, self.tank = settings, tank
        self.scene = Scene(tank, settings.agents, objects=("bucket",) * settings.agents)
        self.start_height = tank.floor + 0.7
        self.finished = np.zeros(worlds, dtype=bool)
        self._distance, self._held = np.zeros((2, worlds, settings.agents))

    def draw_layout(self, rng, count, training):
        low, high = np.add(self.tank.usable.low, 0.7)[:2], np.add(self.tank.usable.high, -0.7)[:2]
        shape = count, self.settings.agents
        pose, buckets = np.zeros((*shape, 7)), np.full((*shape, 3), self.tank.floor)
        pose[..., :2], buckets[..., :2] = rng.uniform(low, high, (2, *shape, 2))
        half_turn = rng.uniform(0, np.pi, shape)
        pose[..., 2], pose[..., 3], pose[..., 6] = (
            self.start_height,
            np.cos(half_turn),
            np.sin(half_turn),
        )
        return Layout(pose, buckets)

    def reset(self, worlds, state):
        self._distance[worlds] = np.abs(self._offset(state.pose, state))[worlds]
        self._held[worlds], self.finished[worlds] = 0.0, False

    def update(self, state, actions):
        before, self._distance = self._distance, np.abs(self._offset(state.pose, state))
        holding = self._distance < self.settings.tolerance
        self._held = np.where(holding, self._held + self.STEP_SECONDS, 0.0)
        self.finished[:] = (self._held >= 2.0).all(axis=1)
        return {
            "progress": before - self._distance,
            "holding": holding,
            "done": np.broadcast_to(self.finished[:, None], holding.shape),
            "time": np.ones(holding.shape),
        }

    def observe(self, state):
        """From the estimates, which are all that a real flight has."""
        offset = self._offset(state.estimated_pose, state)
        offset /= np.abs(offset) + 0.3
        surge, sway, _ = np.moveaxis(state.velocities, -1, 0)
        return np.stack([offset.real, offset.imag, surge, sway], axis=-1, dtype=np.float32)

    def expert(self, state):
        offset = 4 * self._offset(state.estimated_pose, state)
        offset /= np.maximum(np.abs(offset), 1)
        return np.stack([offset.real, offset.imag, np.zeros(offset.shape)], axis=-1)

    def metrics(self):
        return {"held": self.finished.astype(float), "distance": self._distance.mean(axis=1)}

    def _offset(self, pose, state):
        """To the bucket, as ahead + i · left."""
        return (state.objects - pose[..., :3]) @ (1, 1j, 0) * np.exp(-1j * heading_of(pose))
