"""The networks that a policy can be. Each has `decide`, which gives its most likely action."""

from typing import Any, Literal

import numpy as np
import pydantic
import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import Distribution, make_proba_distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from torch import Tensor, nn
from torch.nn.functional import conv2d

from reeftwin.core.files import Settings
from reeftwin.policies.attention import ActorAndCritic, perceptron

type Algorithm = Literal["ppo", "sac", "ippo", "mappo", "ab-mappo", "dqn", "a2c"]

CENTRAL_CRITICS = ("mappo", "ab-mappo")
TEAM_ALGORITHMS = ("ippo", *CENTRAL_CRITICS)
PPO_FAMILY = ("ppo", *TEAM_ALGORITHMS)

_CONTRAST = 32.0  # About how far a thing's colour is from the rest of its row, out of 255.
_PATCH = 4
_LOG_STD = -0.5


class Vision(Settings):
    """The sizes of a camera policy's network."""

    channels: tuple[pydantic.PositiveInt, pydantic.PositiveInt] = (16, 32)
    features: pydantic.PositiveInt = 128
    instruments: pydantic.PositiveInt = 32
    memory: pydantic.PositiveInt | None = None
    """A taught policy has one."""


class Eye(BaseFeaturesExtractor):
    """A CNN on the image, joined with the vector.

    It takes each row's mean colour apart from the rest. A row of floor is equally far away
    throughout, so its mean holds the light and the water, and what remains is the things in view.
    """

    def __init__(self, space: spaces.Dict, vision: Vision) -> None:
        super().__init__(space, vision.features + vision.instruments)
        (height, width, _), (instruments,) = space["image"].shape or (), space["vector"].shape or ()
        first, second = vision.channels
        self.patches = nn.Conv2d(3, first, _PATCH, stride=_PATCH)
        self.cells = nn.Conv2d(first, second, 2, stride=2)
        self.things = nn.Conv2d(second, vision.features, (height // 8, width // 8))
        self.background = nn.Linear(3 * (height // _PATCH), vision.features, bias=False)
        self.instruments = nn.Linear(instruments, vision.instruments)

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        image = observation["image"].float()
        # In two goes, because a sum over runs of three numbers is slow.
        means = image.unflatten(2, (_PATCH, -1)).mean(2).mean(2).unflatten(1, (-1, _PATCH))
        # A convolution is linear, so the means can be taken from its result, which is smaller.
        weight = self.patches.weight / _CONTRAST
        patches = conv2d(image.permute(0, 3, 1, 2), weight, self.patches.bias, _PATCH)
        offsets = torch.einsum("nbrc,fcr->nbf", means, -weight.sum(3))[:, :, None]
        patches = (patches.permute(0, 2, 3, 1) + offsets).relu().permute(0, 3, 1, 2)
        things = self.things(self.cells(patches).relu_()).flatten(1)
        seen = things + self.background(means.mean(2).flatten(1) / 128 - 1)
        return torch.cat([seen, self.instruments(observation["vector"])], dim=1).relu()


class PpoNetwork(ActorCriticPolicy):
    def __init__(self, *arguments: Any, body: ActorAndCritic | None = None, **options: Any) -> None:
        self.__dict__["_body"] = body  # It may become a child only once this is a module.
        super().__init__(*arguments, **options)

    def _build_mlp_extractor(self) -> None:
        super()._build_mlp_extractor()
        self.mlp_extractor = self.__dict__.pop("_body") or self.mlp_extractor

    def decide(self, observation: Any) -> Tensor:
        hidden = self.mlp_extractor.forward_actor(self.pi_features_extractor(observation))
        return _likeliest(self.action_net(hidden), self.action_space)


class DqnNetwork(DQNPolicy):
    def decide(self, observation: Tensor) -> Tensor:
        return self.q_net.q_net(observation).argmax(-1)


class GruNetwork(nn.Module):
    """An actor and a critic on the state, which share a memory. It is the last of `layers`."""

    def __init__(self, observations: spaces.Space, actions: Any, layers: tuple[int, ...]) -> None:
        super().__init__()
        self.observation_space, self.action_space = observations, actions
        self.encoder = perceptron(spaces.flatdim(observations), layers[:-1])
        width, memory = layers[-2:]
        self.gru = nn.GRUCell(width, memory)
        self.actor, self.critic = (
            perceptron(width + memory, (width,)).append(nn.Linear(width, outputs))
            for outputs in (spaces.flatdim(actions), 1)
        )
        self.log_std = nn.Parameter(torch.full(actions.shape or (0,), _LOG_STD))
        self.optimizer = torch.optim.Adam(self.parameters(), eps=1e-5, fused=True)

    def decide(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        joined, memory = self._joined(observation, memory)
        return _likeliest(self.actor(joined), self.action_space), memory

    def forward(self, observation: Tensor, memory: Tensor) -> tuple[Distribution, Tensor, Tensor]:
        """The actions' distribution, the value, and the next memory."""
        joined, memory = self._joined(observation, memory)
        spread = (self.log_std,) if len(self.log_std) else ()
        choice = make_proba_distribution(self.action_space)
        choice = choice.proba_distribution(self.actor(joined), *spread)
        return choice, self.critic(joined)[:, 0], memory

    def _joined(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.gru(features := self.encoder(observation), memory)
        return torch.cat([features, memory], dim=1), memory


def _likeliest(outputs: Tensor, actions: spaces.Space) -> Tensor:
    return outputs.argmax(-1) if isinstance(actions, spaces.Discrete) else outputs.clamp(-1.0, 1.0)


class SacNetwork(SACPolicy):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Kept with the weights, so that training goes on as exploratory as it stopped.
        self.register_buffer("log_temperature", torch.tensor([0.02]).log())

    def decide(self, observation: Any) -> Tensor:
        actor = self.actor
        return actor.mu(actor.latent_pi(actor.features_extractor(observation))).tanh()


class Pupil(nn.Module):
    """A camera policy with a GRU for memory. It keeps its teacher, for more lessons later."""

    def __init__(
        self, teacher: Any, known: spaces.Space, space: spaces.Dict, vision: Vision
    ) -> None:
        """`known` is what the teacher observes."""
        super().__init__()
        assert vision.memory
        self.teacher, self.observation_space = teacher, space
        self.eye = Eye(space, vision)
        self.gru = nn.GRUCell(self.eye.features_dim, vision.memory)
        self.hidden = nn.Linear(self.eye.features_dim + vision.memory, vision.memory)
        self.action = nn.Linear(vision.memory, spaces.flatdim(teacher.action_space))
        self.guess = nn.Linear(vision.memory, spaces.flatdim(known))
        own = [each for name, each in self.named_parameters() if not name.startswith("teacher.")]
        self.optimizer = torch.optim.Adam(own, betas=(0.9, 0.99), fused=True)

    def decide(self, observation: dict[str, Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        """The action, and the memory for the next step. An episode begins with zeros."""
        action, memory = self.intend(observation, memory)
        return action.clamp(-1.0, 1.0), memory

    def intend(self, observation: dict[str, Tensor], memory: Tensor) -> tuple[Tensor, Tensor]:
        features = self.eye(observation)
        memory = self.gru(features, memory)
        return self.action(self._joined(features, memory)), memory

    def forward(
        self, observations: dict[str, Tensor], memory: Tensor, going_on: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Its actions, unclipped, and its guesses at what its teacher observes, along sequences
        shaped (step, row, ...). `going_on` is false where an episode has just ended."""
        flat = {name: each.flatten(0, 1) for name, each in observations.items()}
        features, memories = self.eye(flat).unflatten(0, going_on.shape), []
        for seen, kept in zip(features, going_on, strict=True):
            memories.append(self.gru(seen, memory))
            memory = memories[-1] * kept[:, None]
        hidden = self._joined(features, torch.stack(memories))
        return self.action(hidden), self.guess(hidden)

    def _joined(self, features: Tensor, memory: Tensor) -> Tensor:
        return self.hidden(torch.cat([features, memory], dim=-1)).relu()


Remembering = Pupil | GruNetwork
type Network = PpoNetwork | SacNetwork | DqnNetwork | Remembering


def network_for(
    algo: Algorithm,
    observations: spaces.Space,
    actions: Any,
    layers: tuple[int, ...],
    vision: Vision | None = None,
    agents: int = 1,
    actor_parts: tuple[int, ...] = (),
) -> Network:
    """One that `algo` trains. Its learner sets the learning rate."""
    if algo == "a2c":
        return GruNetwork(observations, actions, layers)
    options: dict[str, Any] = {"net_arch": list(layers), "activation_fn": nn.ReLU}
    options["optimizer_kwargs"] = {"fused": True, "eps": 1e-8 if algo == "sac" else 1e-5}
    if vision:
        options["features_extractor_class"], options["normalize_images"] = Eye, False
        options["features_extractor_kwargs"] = {"vision": vision}
    if algo in ("sac", "dqn"):
        kind = SacNetwork if algo == "sac" else DqnNetwork
        return kind(observations, actions, lambda _: 0.0, **options)
    if algo in CENTRAL_CRITICS or actor_parts:
        size, seen = spaces.flatdim(observations), agents if algo in CENTRAL_CRITICS else 1
        options["body"] = ActorAndCritic(size, seen, layers, algo == "ab-mappo", actor_parts)
        observations = team_space(observations, seen) if seen > 1 else observations
    return PpoNetwork(observations, actions, lambda _: 0.0, log_std_init=_LOG_STD, **options)


def team_space(own: spaces.Space, agents: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (agents, spaces.flatdim(own)), np.float32)


def optimizers_of(network: Network) -> dict[str, torch.optim.Optimizer]:
    found = {
        f"of {name}": getattr(part, "optimizer", None) for name, part in network.named_modules()
    }
    return {name: each for name, each in found.items() if isinstance(each, torch.optim.Optimizer)}
