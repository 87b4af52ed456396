"""The networks that a policy can be. Each has `decide`, which gives its most likely action."""

from typing import Any, Literal, TypeAlias

import pydantic
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.sac.policies import SACPolicy
from torch import Tensor, nn
from torch.nn.functional import conv2d

from reeftwin.core.files import Settings

Algorithm: TypeAlias = Literal["ppo", "sac", "ippo"]

_CONTRAST = 32.0  # About how far a thing's colour is from the rest of its row, out of 255.
_PATCH = 4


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
    def decide(self, observation: Any) -> Tensor:
        hidden = self.mlp_extractor.forward_actor(self.pi_features_extractor(observation))
        return self.action_net(hidden).clamp(-1.0, 1.0)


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
        self, teacher: PpoNetwork | SacNetwork, space: spaces.Dict, vision: Vision
    ) -> None:
        super().__init__()
        assert vision.memory
        self.teacher, self.observation_space = teacher, space
        self.eye = Eye(space, vision)
        self.gru = nn.GRUCell(self.eye.features_dim, vision.memory)
        self.hidden = nn.Linear(self.eye.features_dim + vision.memory, vision.memory)
        self.action = nn.Linear(vision.memory, spaces.flatdim(teacher.action_space))
        self.guess = nn.Linear(vision.memory, spaces.flatdim(teacher.observation_space))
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


Network: TypeAlias = PpoNetwork | SacNetwork | Pupil


def plain_network(
    algo: Algorithm,
    observations: spaces.Space,
    actions: spaces.Box,
    layers: tuple[int, ...],
    vision: Vision | None = None,
) -> PpoNetwork | SacNetwork:
    """One with no memory, as stable-baselines3 trains it. Its learner sets the learning rate."""
    options: dict[str, Any] = {"net_arch": list(layers), "activation_fn": nn.ReLU}
    options["optimizer_kwargs"] = {"fused": True, "eps": 1e-8 if algo == "sac" else 1e-5}
    if vision:
        options["features_extractor_class"], options["normalize_images"] = Eye, False
        options["features_extractor_kwargs"] = {"vision": vision}
    if algo == "sac":
        return SacNetwork(observations, actions, lambda _: 0.0, **options)
    return PpoNetwork(observations, actions, lambda _: 0.0, log_std_init=-0.5, **options)


def optimizers_of(network: Network) -> dict[str, torch.optim.Optimizer]:
    found = {
        f"of {name}": getattr(part, "optimizer", None) for name, part in network.named_modules()
    }
    return {name: each for name, each in found.items() if isinstance(each, torch.optim.Optimizer)}
