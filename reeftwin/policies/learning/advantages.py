"""Generalised advantage estimation, for the learners that have a memory."""

import torch
from torch import Tensor


def advantages_of(
    values: Tensor,
    rewards: Tensor,
    going_on: Tensor,
    timed_out: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    """(step, row), for all but the last step of `values`. Where time ran out, the last value
    stands for what would have followed."""
    advantages = torch.zeros_like(values)
    for step in reversed(range(len(values) - 1)):
        ahead = going_on[step] * (values[step + 1] + gae_lambda * advantages[step + 1])
        ahead += timed_out[step] * values[step]
        advantages[step] = rewards[step] + gamma * ahead - values[step]
    return advantages[:-1]
