"""Curiosity (Pathak and others, 2017): a reward for steps whose outcome was hard to foresee.

It judges by features from which the action can be told, so mere noise earns little.
"""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor, nn

from reeftwin.policies.attention import perceptron
from reeftwin.policies.episodes import each_array

FEATURES = 64

_STRENGTH = 0.005  # The bonus for a step that is as surprising as usual.
_MOST_SURPRISE = 5.0
_FORWARD_WEIGHT = 0.2
_LEARNING_EVERY = 4  # Steps.


class Curious(VecEnvWrapper):
    """`encoder` turns observations into `FEATURES` numbers. It learns here, and is not kept."""

    def __init__(self, rows: VecEnv, encoder: nn.Module) -> None:
        super().__init__(rows)
        actions = spaces.flatdim(rows.action_space)
        self._encoder = encoder
        self._inverse = perceptron(2 * FEATURES, (128,)).append(nn.Linear(128, actions))
        self._forward = perceptron(FEATURES + actions, (128,)).append(nn.Linear(128, FEATURES))
        models = nn.ModuleList([self._encoder, self._inverse, self._forward])
        self._optimizer = torch.optim.Adam(models.parameters(), 1e-3, fused=True)
        self._steps, self._usual = 0, 0.0

    def reset(self) -> Any:
        self._observed = self.venv.reset()
        return self._observed

    def step_async(self, actions: Any) -> None:
        self._actions: Any = preprocess_obs(torch.as_tensor(actions), self.action_space)
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observed, rewards, dones, infos = self.venv.step_wait()
        learning, going_on = self._steps % _LEARNING_EVERY == 0, torch.from_numpy(~dones)
        with torch.set_grad_enabled(learning):
            before, after = map(self._features, (self._observed, observed))
            foreseen = self._forward(torch.cat([before.detach(), self._actions], dim=1))
            surprise = (foreseen - after.detach()).square().mean(dim=1) * going_on
            if learning:
                guessed = self._inverse(torch.cat([before, after], dim=1))
                confusion = (guessed - self._actions).square().mean(dim=1) * going_on
                self._optimizer.zero_grad()
                (confusion + _FORWARD_WEIGHT * surprise).mean().backward()
                self._optimizer.step()
        self._observed, self._steps, found = observed, self._steps + 1, surprise.detach().numpy()
        self._usual += (found.mean() - self._usual) / min(self._steps, 100)
        bonus = _STRENGTH * (found / (self._usual + 1e-12)).clip(max=_MOST_SURPRISE)
        return observed, rewards + bonus, dones, infos

    def _features(self, observed: Any) -> Tensor:
        return self._encoder(each_array(torch.from_numpy, observed))
