"""PPO. In a team it is IPPO: the agents share the weights, and each learns from its own view."""

from stable_baselines3 import PPO

from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import PpoNetwork

_ROLLOUT_STEPS = 32
_FEWEST_ROLLOUTS = 50


def learn(network: PpoNetwork, lesson: Lesson) -> None:
    seeing = lesson.setup.camera is not None
    rows = lesson.environments(128 if seeing else 512, _ROLLOUT_STEPS * _FEWEST_ROLLOUTS)
    model = lesson.model(
        PPO,
        network,
        rows,
        learning_rate=lesson.falling_rate(7e-4 if seeing else 1.5e-3),
        n_steps=_ROLLOUT_STEPS,
        batch_size=rows.num_envs * _ROLLOUT_STEPS // 16,
        n_epochs=2 if seeing else 4,
        gamma=0.98,
        gae_lambda=0.9,
    )
    lesson.run(model)
