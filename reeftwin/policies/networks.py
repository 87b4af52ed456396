"""The networks that a policy can be. Each has `decide`, which gives its most likely action."""

from typing import Any, Literal

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.distributions import Distribution, make_proba_distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from torch import Tensor, nn

from reeftwin.policies.attention import ActorAndCritic, perceptron
from reeftwin.policies.eyes import Eye, Vision, eye_for

type Algorithm = Literal["ppo", "sac", "ippo", "mappo", "ab-mappo", "dqn", "a2c", "bc"]

CENTRAL_CRITICS = ("mappo", "ab-mappo")
TEAM_ALGORITHMS = ("ippo", *CENTRAL_CRITICS)
PPO_FAMILY = ("ppo", *TEAM_ALGORITHMS)

_LSTM_SIZE = 128
_LOG_STD = -0.5


class PpoNetwork(ActorCriticPolicy):
    def __init__(self, *arguments: Any, body: ActorAndCritic | None = None, **options: Any) -> None:
        self.__dict__["_body"] = body  # It may become a child only once this is a module.
        super().__init__(*arguments, **options)

    def _build_mlp_extractor(self) -> None:
        super()._build_mlp_extractor()
        self.mlp_extractor = self.__dict__.pop("_body") or self.mlp_extractor

    def decide(self, observation: Any) -> Tensor:
        return _likeliest(self.intend(observation), self.action_space)

    def intend(self, observation: Any) -> Tensor:
        """Its mean action, unclipped, or the logits of discrete ones."""
        features = self.pi_features_extractor(observation)
        return self.action_net(self.mlp_extractor.forward_actor(features))


class LstmNetwork(RecurrentActorCriticPolicy):
    """Recurrent PPO's. Its memory is the actor's LSTM's two states, side by side."""

    memory_size = 2 * _LSTM_SIZE

    @staticmethod
    def _process_sequence(
        features: Tensor, lstm_states: Any, episode_starts: Tensor, lstm: nn.LSTM
    ) -> tuple[Tensor, Any]:
        """The library steps through a sequence in Python if an episode starts in it. In its own
        batches that is only ever at the first step, where an empty memory does the same."""
        starts = episode_starts.reshape(lstm_states[0].shape[1], -1).clone()
        states = tuple(each * (1 - starts[None, :, :1]) for each in lstm_states)
        starts[:, 0] = 0
        return RecurrentActorCriticPolicy._process_sequence(features, states, starts, lstm)

    def decide(self, observation: Any, memory: Tensor) -> tuple[Tensor, Tensor]:
        outputs, memory = self.intend(observation, memory)
        return _likeliest(outputs, self.action_space), memory

    def intend(
        self, observations: Any, memory: Tensor, starts: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Given `starts`, which flags each episode's first step, the observations are sequences:
        all of the first row's steps, then the next row's."""
        features, halves = self.pi_features_extractor(observations), memory[None].chunk(2, dim=2)
        states: Any = halves[0].contiguous(), halves[1].contiguous()
        if starts is None:
            hidden, states = self.lstm_actor(features[None], states)
        else:
            hidden, states = self._process_sequence(features, states, starts, self.lstm_actor)
        outputs = self.action_net(self.mlp_extractor.forward_actor(hidden.flatten(0, -2)))
        return outputs, torch.cat(states, dim=2)[0]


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
        self.gru, self.memory_size = nn.GRUCell(width, memory), memory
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
        self.eye, self.memory_size = Eye(space, vision), vision.memory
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


Remembering = Pupil | GruNetwork | LstmNetwork
type Network = PpoNetwork | SacNetwork | DqnNetwork | Remembering


def network_for(
    algo: Algorithm,
    observations: spaces.Space,
    actions: Any,
    layers: tuple[int, ...],
    vision: Vision | None = None,
    agents: int = 1,
    actor_parts: tuple[int, ...] = (),
    memory: bool = False,
) -> Network:
    """One that `algo` trains. Its learner sets the learning rate."""
    if algo == "a2c":
        return GruNetwork(observations, actions, layers)
    options: dict[str, Any] = {"net_arch": list(layers), "activation_fn": nn.ReLU}
    options["optimizer_kwargs"] = {"fused": True, "eps": 1e-8 if algo == "sac" else 1e-5}
    if vision and isinstance(observations, spaces.Dict):
        options["features_extractor_class"], options["normalize_images"] = (
            eye_for(observations),
            False,
        )
        options["features_extractor_kwargs"] = {"vision": vision}
    if memory:
        options |= {"lstm_hidden_size": _LSTM_SIZE, "log_std_init": _LOG_STD}
        return LstmNetwork(observations, actions, lambda _: 0.0, **options)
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
