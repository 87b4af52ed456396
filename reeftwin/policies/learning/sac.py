"""SAC, with many worlds to each update."""

import math
from typing import Any

from stable_baselines3 import SAC

from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.learning.replay import LookingAhead, replay_size
from reeftwin.policies.networks import SacNetwork


def learn(network: SacNetwork, lesson: Lesson) -> None:
    seeing = lesson.setup.camera is not None
    rows = lesson.environments(64 if seeing else 256, 2000)
    replay: dict[str, Any] = {"n_steps": 3}
    if seeing:
        replay = {
            "replay_buffer_class": LookingAhead,
            "replay_buffer_kwargs": {"steps": 5, "gamma": lesson.hyperparameters.gamma},
        }
        _share_the_critics_eye(network)
    model = lesson.model(
        SAC,
        network,
        rows,
        buffer_size=replay_size(rows, lesson.steps),
        learning_starts=0,  # The first network is as random as random actions.
        batch_size=128 if seeing else 512,
        gradient_steps=math.ceil(rows.num_envs / 128),
        **replay,
    )
    model.log_ent_coef.data = network.get_buffer("log_temperature")
    lesson.run(model)


def _share_the_critics_eye(network: SacNetwork) -> None:
    """The actor's own gradients are too faint to train a CNN."""
    eyes = network.actor.features_extractor, network.critic.features_extractor
    for own, critics in zip(*(eye.parameters() for eye in eyes), strict=True):
        own.requires_grad_(False).data = critics.data
