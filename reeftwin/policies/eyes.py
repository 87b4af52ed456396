"""The CNNs that turn an image and a vector into features."""

import pydantic
import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn
from torch.nn.functional import conv2d, embedding

from reeftwin.core.files import Settings
from reeftwin.twin.camera import CLASSES

_CONTRAST = 32.0  # About how far a thing's colour is from the rest of its row, out of 255.
_PATCH = 4
_NEAR = 0.4  # Metres: about the depth of the gripper.


class Vision(Settings):
    """The sizes of a camera policy's network."""

    channels: tuple[pydantic.PositiveInt, pydantic.PositiveInt] = (16, 32)
    features: pydantic.PositiveInt = 128
    instruments: pydantic.PositiveInt = 32
    memory: pydantic.PositiveInt | None = None
    """A taught policy has one."""
    groups: tuple[tuple[str, ...], ...] = ()
    """On segmented images, the classes that it tells apart."""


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


class ClassEye(BaseFeaturesExtractor):
    """A CNN on a mask for each group of classes, and on any depth, joined with the vector."""

    def __init__(self, space: spaces.Dict, vision: Vision) -> None:
        super().__init__(space, vision.features + vision.instruments)
        (height, width), (instruments,) = space["classes"].shape or (), space["vector"].shape or ()
        (first, second), self._deep = vision.channels, "depth" in space.spaces
        masks = torch.zeros(256, len(vision.groups) + self._deep)
        for channel, group in enumerate(vision.groups):
            masks[[CLASSES.index(name) for name in group], channel] = 1.0
        self.register_buffer("masks", masks)
        self.cnn = nn.Sequential(
            nn.Conv2d(masks.shape[1], first, _PATCH, stride=_PATCH),
            nn.ReLU(inplace=True),
            nn.Conv2d(first, second, 2, stride=2),
            nn.ReLU(inplace=True),
            nn.Flatten(),
            nn.Linear(second * (height // 8) * (width // 8), vision.features),
        )
        self.instruments = nn.Linear(instruments, vision.instruments)

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        image = embedding(observation["classes"].int(), self.get_buffer("masks"))
        if self._deep:
            # Zeros pad a recurrent batch.
            image[..., -1] = _NEAR / observation["depth"].clamp(min=_NEAR / 2)
        seen = self.cnn(image.permute(0, 3, 1, 2))
        return torch.cat([seen, self.instruments(observation["vector"])], dim=1).relu()


class GridEye(BaseFeaturesExtractor):
    """A CNN on a fish's grid sensor, joined with the vector."""

    def __init__(self, space: spaces.Dict, vision: Vision) -> None:
        super().__init__(space, vision.features + vision.instruments)
        (rows, columns, channels), (instruments,) = (
            space["grid"].shape or (),
            space["vector"].shape or (),
        )
        self.patches = nn.Conv2d(channels, vision.channels[0], (4, 2), stride=(4, 2))
        self.things = nn.Linear(vision.channels[0] * (rows // 4) * (columns // 2), vision.features)
        self.instruments = nn.Linear(instruments, vision.instruments)

    def forward(self, observation: dict[str, Tensor]) -> Tensor:
        grid, patches = observation["grid"].float().permute(0, 3, 1, 2), self.patches
        seen = conv2d(grid, patches.weight / 512, patches.bias, patches.stride).relu_()
        seen = self.things(seen.permute(0, 2, 3, 1).flatten(1))
        return torch.cat([seen, self.instruments(observation["vector"])], dim=1).relu()


def eye_for(space: spaces.Dict) -> type[Eye | ClassEye | GridEye]:
    eyes: dict[str, type[Eye | ClassEye | GridEye]] = {
        "image": Eye,
        "classes": ClassEye,
        "grid": GridEye,
    }
    return next(eyes[key] for key in space if key in eyes)
