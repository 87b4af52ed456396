"""A2C with a GRU. Stable-baselines3's can't unroll a memory, so only its distributions serve here.

A2C learns once from each rollout, with the weights that flew it, so the flight is the forward pass.
"""

from typing import Any

import torch
from torch import Tensor

from reeftwin.policies.learning.advantages import advantages_of
from reeftwin.policies.learning.journal import endings_in, timeouts_in
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import GruNetwork

_ROLLOUT_STEPS = 8  # As far as gradients reach back.
_VALUE_WEIGHT, _LONGEST_GRADIENT = 0.5, 0.5


def learn(network: GruNetwork, lesson: Lesson) -> None:
    torch.manual_seed(lesson.seed)
    rows, given = lesson.environments(256, 250 * _ROLLOUT_STEPS), lesson.hyperparameters.given
    rate = lesson.falling_rate(given["learning_rate"])

    def tensor(values: Any) -> Tensor:
        return torch.as_tensor(values, device=lesson.device)

    observed, losses = tensor(rows.reset()), dict[str, float]()
    memory = observed.new_zeros(rows.num_envs, network.gru.hidden_size)
    for done in range(lesson.done, lesson.steps, rows.num_envs * _ROLLOUT_STEPS):
        steps = []
        for _ in range(_ROLLOUT_STEPS):
            choice, value, memory = network(observed, memory)
            actions = choice.sample().detach()
            observations, rewards, dones, infos = rows.step(actions.cpu().numpy())
            lesson.journal.add(rewards, endings_in(dones, infos), losses)
            outcome = map(tensor, (rewards, ~dones, timeouts_in(dones, infos)))
            steps.append((choice.log_prob(actions), choice.entropy(), value, *outcome))
            observed, memory = tensor(observations), memory * tensor(~dones)[:, None]
        likelihood, entropy, values, earned, going_on, timed_out = map(
            torch.stack, zip(*steps, strict=True)
        )
        with torch.no_grad():
            known = torch.cat([values, network(observed, memory)[1][None]])
            discounts = given["gamma"], given["gae_lambda"]
            advantages = advantages_of(known, earned, going_on, timed_out, *discounts)
        gains = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        acting = -(likelihood * gains).mean() - given["ent_coef"] * entropy.mean()
        valuing = (values - known[:-1] - advantages).square().mean()

        network.optimizer.param_groups[0]["lr"] = rate(1 - done / lesson.steps)
        network.optimizer.zero_grad()
        (acting + _VALUE_WEIGHT * valuing).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), _LONGEST_GRADIENT)
        network.optimizer.step()
        memory = memory.detach()
        losses |= {"value_loss": valuing.item(), "entropy": entropy.mean().item()}
