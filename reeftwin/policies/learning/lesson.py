"""One stage of a training, as every algorithm gets it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv, VecTransposeImage

from reeftwin.datasets.run import Run
from reeftwin.policies.attention import perceptron
from reeftwin.policies.episodes import Setup
from reeftwin.policies.eyes import Vision, eye_for
from reeftwin.policies.hyperparameters import Hyperparameters
from reeftwin.policies.learning.curiosity import FEATURES, Curious
from reeftwin.policies.learning.journal import Journal, endings_in
from reeftwin.policies.vec_env import TaskVecEnv
from reeftwin.policies.wildlife import Wildlife
from reeftwin.twin import Twin
from reeftwin.twin.camera import CameraSettings

_USUAL_PIXELS = CameraSettings().width * CameraSettings().height
_LAST_RATE, _RATE_TO_CONTINUE = 0.025, 0.2  # Of the first.


@dataclass(frozen=True)
class Lesson:
    setup: Setup
    twin: Twin
    steps: int
    done: int
    """Of those steps, before an interruption."""
    seed: int
    device: torch.device
    journal: Journal
    hyperparameters: Hyperparameters = Hyperparameters()  # noqa: RUF009 - it is immutable
    continuing: bool = False
    """Whether the network has finished a training before."""
    progress: Callable[[], float] = lambda: 1.0
    """The share of the policy's whole training that is done."""
    curious: bool = False
    vision: Vision | None = None
    asks_the_expert: bool = False
    recordings: tuple[Run, ...] = ()
    """With the last, what there is to clone."""
    fish: Wildlife | None = None
    worlds_as: Callable[[Setup, Twin, int, int, Wildlife | None], TaskVecEnv] = TaskVecEnv

    def divided(self, share: float) -> tuple[Self, Self]:
        """Its first `share`, and the rest."""
        first = int(self.steps * share)
        rest = replace(self, steps=self.steps - first, done=max(self.done - first, 0))
        return replace(self, steps=first), rest

    def environments(self, most: int, fewest_steps: int, curious: bool = True) -> Any:
        """Up to `most`. A short run gets fewer, so that each still takes `fewest_steps`."""
        if camera := self.setup.camera:  # So do large images, which would fill the memory.
            most = min(most, math.ceil(most * _USUAL_PIXELS / (camera.width * camera.height)))
        rows = int(np.clip(self.steps // fewest_steps, 1, most))
        worlds = math.ceil(rows / self.setup.settings["agents"])
        fish = self.fish if self.setup.camera else None
        made = self.worlds_as(self.setup, self.twin, worlds, self.seed, fish).in_training(
            self.progress
        )
        return (
            Curious(made, self._encoder(made.observation_space))
            if self.curious and curious
            else made
        )

    def _encoder(self, space: Any) -> torch.nn.Module:
        if not (isinstance(space, spaces.Dict) and self.vision):
            return perceptron(spaces.flatdim(space), (FEATURES, FEATURES))
        sizes = {"channels": (8, 16), "features": FEATURES - 16, "instruments": 16}
        return eye_for(space)(space, self.vision.model_copy(update=sizes))

    def falling_rate(self, first: float) -> Callable[[float], float]:
        """The learning rate, given the share of the steps that remain."""
        first *= _RATE_TO_CONTINUE if self.continuing else 1.0
        return lambda left: first * (_LAST_RATE + (1 - _LAST_RATE) * max(left, 0.0))

    def model(
        self, kind: type[BaseAlgorithm], network: torch.nn.Module, rows: VecEnv, **options: Any
    ) -> Any:
        """One of stable-baselines3's algorithms, around a network that exists already."""
        if isinstance(
            rows.observation_space, spaces.Dict
        ):  # The CNN is fastest on images as they are, with colours last.
            rows = VecTransposeImage(rows, skip=True)
        policy: Any = lambda *_, **__: network  # noqa: E731
        options |= self.hyperparameters.given
        options["learning_rate"] = self.falling_rate(options["learning_rate"])
        model = kind(policy, rows, seed=self.seed, device=self.device, **options)
        model.set_logger(Logger(folder=None, output_formats=[]))
        model.num_timesteps = self.done
        return model

    def run(self, model: BaseAlgorithm) -> None:
        left, never = self.steps - self.done, 10**9
        model.learn(left, _Reporting(self.journal), log_interval=never, reset_num_timesteps=False)


class _Reporting(BaseCallback):
    def __init__(self, journal: Journal) -> None:
        super().__init__()
        self._journal = journal

    def _on_step(self) -> bool:
        endings = endings_in(self.locals["dones"], self.locals["infos"])
        self._journal.add(self.locals["rewards"], endings, self.logger.name_to_value)
        return True
