"""PPO. In a team it is IPPO: the agents share the weights, and each learns from its own view."""

from collections.abc import Callable
from typing import Any

from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import LstmNetwork, PpoNetwork

_ROLLOUT_STEPS = 32
_FEWEST_ROLLOUTS = 50
_LARGEST_ROLLOUT, _SHORTEST_ROLLOUT = 18_000, 8  # A large team takes fewer steps between updates.


def learn(
    network: PpoNetwork | LstmNetwork,
    lesson: Lesson,
    view: Callable[[Any], VecEnv] = lambda rows: rows,
) -> None:
    seeing = lesson.setup.camera is not None
    rows = view(lesson.environments(128 if seeing else 512, _ROLLOUT_STEPS * _FEWEST_ROLLOUTS))
    steps = min(_ROLLOUT_STEPS, max(_LARGEST_ROLLOUT // rows.num_envs, _SHORTEST_ROLLOUT))
    batch = rows.num_envs * steps // 16
    kind = RecurrentPPO if isinstance(network, LstmNetwork) else PPO
    lesson.run(lesson.model(kind, network, rows, n_steps=steps, batch_size=batch))
