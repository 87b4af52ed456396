"""MAPPO: PPO for a team, whose critic sees every agent's observation."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from reeftwin.policies.learning import ppo
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import PpoNetwork, team_space
from reeftwin.policies.vec_env import TaskVecEnv


def learn(network: PpoNetwork, lesson: Lesson) -> None:
    ppo.learn(network, lesson, TeamView)


class TeamView(VecEnvWrapper):
    """Each row observes (agent, size): its own observation, and then the rest of its team's."""

    def __init__(self, rows: TaskVecEnv) -> None:
        agents = rows.episodes.task.scene.agents
        super().__init__(rows, team_space(rows.observation_space, agents))
        row = np.arange(rows.num_envs)[:, None]
        self._teams = row - row % agents + (row + np.arange(agents)) % agents

    def reset(self) -> Any:
        return np.asarray(self.venv.reset())[self._teams]

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        last = {row: infos[row]["terminal_observation"] for row in np.flatnonzero(dones).tolist()}
        for row in last:
            infos[row]["terminal_observation"] = np.stack([last[each] for each in self._teams[row]])
        return np.asarray(observations)[self._teams], rewards, dones, infos
