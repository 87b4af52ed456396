"""PPO. In a team it is IPPO: the agents share the weights, and each learns from its own view."""

from collections.abc import Callable
from typing import Any

from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import PpoNetwork
from reeftwin.policies.tasks import task_named

_LONG_STEP = 0.25
_FEWEST_ROLLOUTS = 50


def learn(
    network: PpoNetwork, lesson: Lesson, view: Callable[[Any], VecEnv] = lambda rows: rows
) -> None:
    # Longer steps cost more to simulate, so it pays to learn after fewer.
    steps = 32 if task_named(lesson.setup.task).STEP_SECONDS < _LONG_STEP else 16
    seeing = lesson.setup.camera is not None
    rows = view(lesson.environments(128 if seeing else 512, steps * _FEWEST_ROLLOUTS))
    batch = rows.num_envs * steps // 16
    lesson.run(lesson.model(PPO, network, rows, n_steps=steps, batch_size=batch))
