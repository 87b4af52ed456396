"""DQN, with many worlds to each update. A team's agents share the network."""

import math

from stable_baselines3 import DQN

from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.learning.replay import replay_size
from reeftwin.policies.networks import DqnNetwork

_LEAST_EXPLORATION = 0.05


def learn(network: DqnNetwork, lesson: Lesson) -> None:
    rows = lesson.environments(256, 2000)
    model = lesson.model(
        DQN,
        network,
        rows,
        buffer_size=replay_size(rows, lesson.steps),
        learning_starts=0,
        n_steps=3,  # An action goes on moving the vehicle in the next steps.
        batch_size=512,
        train_freq=1,
        gradient_steps=math.ceil(rows.num_envs / 128),
        target_update_interval=rows.num_envs,
        exploration_fraction=0.2,
        exploration_initial_eps=_LEAST_EXPLORATION if lesson.continuing else 1.0,
        exploration_final_eps=_LEAST_EXPLORATION,
    )
    lesson.run(model)
