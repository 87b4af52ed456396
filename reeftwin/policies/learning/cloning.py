"""Behavioural cloning: a network learns to act as the expert or a pilot did.

A recording shows only its own path, but the expert can be asked anywhere. So the network flies
more and more of the worlds itself, and learns what the expert would have done there.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

from reeftwin.policies.demonstrations import Demonstration, replay
from reeftwin.policies.episodes import each_array
from reeftwin.policies.learning.journal import endings_in
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import LstmNetwork, PpoNetwork

_ROUND_STEPS = 24  # As far as gradients reach back.
_SEQUENCES, _EPOCHS = 8, 2
_LED_SHARE = 0.3  # Of the lesson, over which the expert hands over the controls.
_NOISE = 0.3  # Of the actions that are flown, and so of those that PPO explores with afterwards.


class _Sequences(NamedTuple):
    """Shaped (row, step, ...)."""

    observations: Any
    actions: Tensor
    starts: Tensor
    counted: Tensor
    """False for the padding after a recording's end."""
    memory: Tensor
    """Before each step."""

    def of_rows(self, rows: Tensor, device: torch.device) -> _Sequences:
        return _Sequences._make(
            each_array(lambda each: each[rows].to(device), part) for part in self
        )


def learn(network: PpoNetwork | LstmNetwork, lesson: Lesson) -> None:
    torch.manual_seed(lesson.seed)
    rate, losses = lesson.falling_rate(1.5e-3), dict[str, float]()
    recorded = [replay(run, lesson.setup, lesson.twin) for run in lesson.recordings]
    shown = _cut_up(recorded, _memory_size(network)) if recorded else None
    if isinstance(network.action_space, spaces.Box):
        network.log_std.data.fill_(math.log(_NOISE))
    for flown, left in _rounds(network, lesson, losses):
        network.optimizer.param_groups[0]["lr"], each, count = rate(left), [], len(flown.actions)
        for _ in range(_EPOCHS):
            for rows in torch.randperm(count).split(_SEQUENCES):
                if lesson.asks_the_expert:
                    each.append(_improve(network, flown.of_rows(rows, lesson.device)))
                if shown:
                    drawn = torch.randint(len(shown.actions), rows.shape)
                    each.append(_improve(network, shown.of_rows(drawn, lesson.device)))
        losses["imitation_loss"] = float(np.mean(each))


def _memory_size(network: PpoNetwork | LstmNetwork) -> int:
    return network.memory_size if isinstance(network, LstmNetwork) else 0


def _intended(
    network: PpoNetwork | LstmNetwork, observations: Any, memory: Tensor, starts: Tensor
) -> tuple[Tensor, Tensor]:
    if isinstance(network, LstmNetwork):
        return network.intend(observations, memory, starts)
    return network.intend(observations), memory


def _rounds(
    network: PpoNetwork | LstmNetwork, lesson: Lesson, losses: dict[str, float]
) -> Iterator[tuple[_Sequences, float]]:
    """Flights with the expert's advice, which also show how the network is doing."""
    rows = lesson.environments(128, 50 * _ROUND_STEPS, curious=False)
    episodes, count = rows.episodes, rows.num_envs
    discrete = episodes.task.settings.discrete

    def tensor(values: Any) -> Tensor:
        return torch.as_tensor(values, device=lesson.device)

    observed, starts = each_array(tensor, rows.reset()), torch.ones(count, device=lesson.device)
    memory = starts.new_zeros(count, _memory_size(network))
    for done in range(lesson.done, lesson.steps, count * _ROUND_STEPS):
        leads = lesson.asks_the_expert and not lesson.continuing
        led, steps = leads * max(round(count * (1 - done / lesson.steps / _LED_SHARE)), 0), []
        for _ in range(_ROUND_STEPS):
            advice = episodes.demonstration().reshape(count, -1).astype(np.float32)
            advice = tensor(episodes.helm.nearest_moves(advice) if discrete else advice)
            steps.append(_Sequences(observed, advice, starts, torch.ones_like(starts), memory))
            with torch.no_grad():
                actions, memory = _intended(network, observed, memory, starts)
            if discrete:
                actions = torch.multinomial(actions.softmax(dim=1), 1)[:, 0]
            actions[:led] = advice[:led]
            if not discrete:
                actions += _NOISE * torch.randn_like(actions)
            observations, rewards, dones, infos = rows.step(actions.cpu().numpy())
            lesson.journal.add(rewards, endings_in(dones, infos), losses)
            observed, starts = each_array(tensor, observations), tensor(dones).float()
        parts = zip(*steps, strict=True)
        flown = _Sequences._make(each_array(lambda *p: torch.stack(p, 1), *part) for part in parts)
        yield flown, 1 - done / lesson.steps


def _cut_up(recorded: list[Demonstration], memory_size: int) -> _Sequences:
    """Each piece begins with an empty memory."""

    def pieces(*wholes: np.ndarray) -> Tensor:
        padded = [
            np.concatenate([whole, whole[-1:].repeat(-len(whole) % _ROUND_STEPS, axis=0)])
            for whole in wholes
        ]
        return torch.from_numpy(np.concatenate(padded)).unflatten(0, (-1, _ROUND_STEPS))

    observations, actions = (each_array(pieces, *part) for part in zip(*recorded, strict=True))
    counted = pieces(*(np.ones(len(each.actions), np.float32) for each in recorded))
    last = np.cumsum([math.ceil(len(each.actions) / _ROUND_STEPS) for each in recorded]) - 1
    for row, each in zip(last, recorded, strict=True):
        counted[row, (len(each.actions) - 1) % _ROUND_STEPS + 1 :] = 0.0
    memory = torch.zeros(len(counted), 1, memory_size)
    return _Sequences(observations, actions, torch.zeros_like(counted), counted, memory)


def _improve(network: PpoNetwork | LstmNetwork, shown: _Sequences) -> float:
    observations, actions, starts, counted = (
        each_array(lambda each: each.flatten(0, 1), part) for part in shown[:-1]
    )
    intended, _ = _intended(network, observations, shown.memory[:, 0], starts)
    if actions.is_floating_point():
        # Where the pilot may turn either way, this loss picks one; squares would go straight.
        errors = smooth_l1_loss(intended, actions, beta=0.2, reduction="none").mean(dim=1)
    else:
        errors = cross_entropy(intended, actions, reduction="none")
    loss = (errors * counted).mean()
    network.optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    network.optimizer.step()
    return loss.item()
