"""The layers between a state and PPO's heads, where a critic sees the team or attention is used."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

_HEADS, _WIDTH = 3, 18  # As in AB-MAPPO.


def perceptron(inputs: int, layers: tuple[int, ...]) -> nn.Sequential:
    pairs = pairwise((inputs, *layers))
    return nn.Sequential(*(each for pair in pairs for each in (nn.Linear(*pair), nn.ReLU())))


class Attention(nn.Module):
    """What the first of some encoded things attends to among them all.

    For so few and so narrow, torch's own module takes several times as long.
    """

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key_value = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH)
        self.mix = nn.Linear(_WIDTH, _WIDTH)
        self.heads: Tensor
        heads = torch.eye(_HEADS).repeat_interleave(_WIDTH // _HEADS, dim=0)
        self.register_buffer("heads", heads, persistent=False)

    def forward(self, things: Tensor) -> Tensor:
        """From (thing, row, width) to (row, width)."""
        keys, values = self.key_value(things).chunk(2, dim=-1)
        scores = (self.query(things[0]) * keys) @ self.heads / math.sqrt(_WIDTH / _HEADS)
        return self.mix((scores.softmax(0) @ self.heads.T * values).sum(0))


class OverAgents(nn.Module):
    """Joins a team's observations, one after another, with attention over them."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.encoder, self.attention = nn.Linear(size, _WIDTH), Attention()

    def forward(self, team: Tensor) -> Tensor:
        agents = team.unflatten(1, (-1, self.encoder.in_features)).transpose(0, 1)
        return torch.cat([team, self.attention(self.encoder(agents).relu())], dim=1)


class OverParts(nn.Module):
    """Joins one agent's observation with attention over the things in it."""

    def __init__(self, parts: tuple[int, ...]) -> None:
        super().__init__()
        self._parts, self.attention = parts, Attention()
        self.encoders = nn.ModuleList(nn.Linear(size, _WIDTH) for size in parts)

    def forward(self, own: Tensor) -> Tensor:
        parts = zip(self.encoders, own.split(self._parts, dim=1), strict=True)
        things = torch.stack([encode(part) for encode, part in parts]).relu()
        return torch.cat([own, self.attention(things)], dim=1)


class ActorAndCritic(nn.Module):
    """In place of stable-baselines3's `MlpExtractor`. Its input is the observations of `agents`,
    with the actor's own first. The actor reads no further."""

    def __init__(
        self,
        size: int,
        agents: int,
        layers: tuple[int, ...],
        over_agents: bool,
        actor_parts: tuple[int, ...],
    ) -> None:
        super().__init__()
        self._size, self.latent_dim_pi, self.latent_dim_vf = size, layers[-1], layers[-1]
        self.actor = perceptron(size + _WIDTH * bool(actor_parts), layers)
        self.critic = perceptron(size * agents + _WIDTH * over_agents, layers)
        if actor_parts:
            self.actor.insert(0, OverParts(actor_parts))
        if over_agents:
            self.critic.insert(0, OverAgents(size))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_actor(features), self.forward_critic(features)

    def forward_actor(self, features: Tensor) -> Tensor:
        return self.actor(features[:, : self._size])

    def forward_critic(self, features: Tensor) -> Tensor:
        return self.critic(features)
