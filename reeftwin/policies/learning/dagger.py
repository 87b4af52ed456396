"""DAgger: the pupil flies, and learns what its teacher would have done at each step.

One thread flies the next round with a copy of the pupil while the other learns from the last.
"""

import copy
import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from reeftwin.policies.learning.journal import endings_in
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import Pupil

_ROUND_STEPS = 24  # As far as gradients reach back.
_SEQUENCES = 16
_LED_SHARE = 0.15  # Of the lesson, over which the teacher hands over the controls.
_GUESS_WEIGHT = 2.0


class Round(NamedTuple):
    """Shaped (step, row, ...), but for the `memory` that each row began with."""

    observations: dict[str, Tensor]
    advice: Tensor
    going_on: Tensor
    memory: Tensor
    rewards: np.ndarray
    endings: list[dict[str, float]]


def learn(pupil: Pupil, lesson: Lesson) -> None:
    shared = {id(pupil.teacher): pupil.teacher}
    flying = _Flying(copy.deepcopy(pupil, shared).cpu(), lesson)
    rate, rng = lesson.falling_rate(1.5e-3), np.random.default_rng(lesson.seed)
    starts = range(lesson.done, lesson.steps, flying.rows.num_envs * _ROUND_STEPS)

    def led_at(done: int) -> float:
        return 0.0 if lesson.continuing else 1 - done / lesson.steps / _LED_SHARE

    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(flying.round, led_at(lesson.done))
        for done in starts:
            flown = coming.result()
            if done != starts[-1]:
                flying.pupil.load_state_dict(pupil.state_dict())
                coming = thread.submit(flying.round, led_at(done))
            pupil.optimizer.param_groups[0]["lr"] = rate(1 - done / lesson.steps)
            losses = _study(pupil, flown, rng, lesson.device)
            lesson.journal.add(flown.rewards, flown.endings, losses)


class _Flying:
    def __init__(self, pupil: Pupil, lesson: Lesson) -> None:
        self.pupil, self.rows = pupil, lesson.environments(256, 50 * _ROUND_STEPS)
        self._observed = self.rows.reset()
        self._memory = torch.zeros(self.rows.num_envs, pupil.gru.hidden_size)

    @torch.no_grad()
    def round(self, led: float) -> Round:
        """The teacher flies the share `led` of the rows."""
        torch.set_num_threads(1)  # It is set for each thread.
        first_memory, steps, endings = self._memory, [], []
        leading = max(math.ceil(led * self.rows.num_envs), 0)
        for _ in range(_ROUND_STEPS):
            observed = {name: torch.from_numpy(each) for name, each in self._observed.items()}
            advice = self.pupil.teacher.decide(observed["state"])
            actions, memory = self.pupil.decide(observed, self._memory)
            actions[:leading] = advice[:leading]
            self._observed, rewards, dones, infos = self.rows.step(actions.numpy())
            going_on = torch.from_numpy(~dones)
            self._memory = memory * going_on[:, None]
            steps.append((observed, advice, going_on, rewards))
            endings += endings_in(dones, infos)
        seen, advised, went_on, earned = zip(*steps, strict=True)
        stacked = {name: torch.stack([each[name] for each in seen]) for name in seen[0]}
        advice, going_on = torch.stack(advised), torch.stack(went_on)
        return Round(stacked, advice, going_on, first_memory, np.array(earned), endings)


def _study(
    pupil: Pupil, flown: Round, rng: np.random.Generator, device: torch.device
) -> dict[str, float]:
    rows, losses = len(flown.memory), []
    for chosen in torch.from_numpy(rng.permutation(rows)).split(_SEQUENCES):
        seen = {name: each[:, chosen].to(device) for name, each in flown.observations.items()}
        actions, guesses = pupil(
            seen,
            flown.memory[chosen].to(device),
            flown.going_on[:, chosen].to(device),
        )
        # Where the teacher may turn either way, this loss picks one; squares would go straight.
        imitation = smooth_l1_loss(actions, flown.advice[:, chosen].to(device), beta=0.2)
        # Guessing where things are teaches the CNN far sooner than the actions alone do.
        guessing = smooth_l1_loss(guesses, seen["state"], beta=0.2)
        pupil.optimizer.zero_grad()
        (imitation + _GUESS_WEIGHT * guessing).backward()
        torch.nn.utils.clip_grad_norm_(pupil.optimizer.param_groups[0]["params"], 1.0)
        pupil.optimizer.step()
        losses.append((imitation.item(), guessing.item()))
    return dict(zip(("imitation_loss", "guess_loss"), np.mean(losses, axis=0), strict=True))
