"""PPO for a taught pupil, which can then search better than its teacher's short memory lets it.

Stable-baselines3's can't unroll the pupil's memory. The critic sees that memory and what the
teacher observes. It is not kept, so it learns alone for the first part of each lesson.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from reeftwin.policies.learning.advantages import advantages_of
from reeftwin.policies.learning.flying import Round, improve, rounds_of
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import Pupil

_NOISE, _GAMMA, _LAMBDA, _CLIP = 0.25, 0.98, 0.9, 0.2
_SEQUENCES, _CRITIC_EPOCHS, _WIDTH = 32, 3, 128
_CRITICS_SHARE = 1 / 6


def learn(pupil: Pupil, lesson: Lesson) -> None:
    torch.manual_seed(lesson.seed)
    inputs = pupil.guess.out_features + pupil.gru.hidden_size
    layers = nn.Linear(inputs, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH), nn.ReLU()
    critic = nn.Sequential(*layers, nn.Linear(_WIDTH, 1), nn.Flatten(-2))
    optimizer, rate = torch.optim.Adam(critic.parameters(), 1e-3), lesson.falling_rate(1.2e-4)
    pupils_turn = 1 - lesson.done / lesson.steps - _CRITICS_SHARE
    losses: dict[str, float] = {}

    for flown, left in rounds_of(pupil, lesson, losses, noise=_NOISE):
        situations = torch.cat([flown.observations["state"], flown.memory], dim=-1)
        values = critic(situations).detach()
        # The last step's stays zero, since what followed it is in the next round.
        advantages, count = torch.zeros_like(values), values.shape[1]
        outcomes = flown.rewards, flown.going_on, flown.timed_out
        advantages[:-1] = advantages_of(values, *outcomes, _GAMMA, _LAMBDA)
        returns = advantages + values
        for _ in range(_CRITIC_EPOCHS):
            for rows in torch.randperm(count).split(_SEQUENCES):
                error = (critic(situations[:-1, rows]) - returns[:-1, rows]).square().mean()
                optimizer.zero_grad()
                error.backward()
                optimizer.step()
        losses["value_loss"] = error.item()
        if left > pupils_turn:
            continue
        pupil.optimizer.param_groups[0]["lr"], each = rate(left), []
        advantages[:-1] = (advantages[:-1] - advantages[:-1].mean()) / (
            advantages[:-1].std() + 1e-8
        )
        for rows in torch.randperm(count).split(_SEQUENCES):
            part, gains = flown.of_rows(rows, lesson.device), advantages[:, rows].to(lesson.device)
            each.append(improve(pupil, part, partial(_clipped_loss, part, gains)))
        losses["policy_loss"], losses["guess_loss"] = np.mean(each, axis=0)


def _clipped_loss(flown: Round, advantages: Tensor, intended: Tensor) -> Tensor:
    then, now = ((flown.actions - each).square().sum(-1) for each in (flown.intended, intended))
    ratios = ((then - now) / (2 * _NOISE**2)).exp()
    return -torch.min(ratios * advantages, ratios.clamp(1 - _CLIP, 1 + _CLIP) * advantages).mean()
