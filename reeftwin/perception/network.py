"""A small U-Net. Nearly all of its work is at a quarter of the image's size or less."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

SIDE_MULTIPLE = 16


def _layer(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Module:
    padding = dilation * (size - 1) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """`widths` are its channels at a half, a quarter, an eighth and a sixteenth of the size."""

    def __init__(self, outputs: int, widths: tuple[int, int, int, int], split: int) -> None:
        """A cell is 2 × 2 pixels, and gets `outputs` for each of its `split` × `split` parts."""
        super().__init__()
        self._split = split
        half, quarter, eighth, sixteenth = widths
        self.down = nn.ModuleList(
            [
                _layer(3, half, 4, stride=2),
                nn.Sequential(_layer(half, quarter, stride=2), _layer(quarter, quarter)),
                nn.Sequential(
                    _layer(quarter, eighth, stride=2),
                    _layer(eighth, eighth),
                    _layer(eighth, eighth),
                ),
                nn.Sequential(
                    _layer(eighth, sixteenth, stride=2), _layer(sixteenth, sixteenth, dilation=2)
                ),
            ]
        )
        pairs = (sixteenth, eighth), (eighth, quarter), (quarter, half)
        self.narrow = nn.ModuleList(nn.Conv2d(wide, slim, 1) for wide, slim in pairs)
        self.up = nn.ModuleList(_layer(slim, slim, 3 if slim != half else 1) for _, slim in pairs)
        self.head = nn.Conv2d(half, split**2 * outputs, 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        """For pictures of 0 to 255 with their colours last, scores shaped (picture, row, column,
        split, split, output): by cell, and by part within it."""
        features, skipped = (pictures.permute(0, 3, 1, 2) - 110.0) / 64, []
        for stage in self.down:
            skipped.append(features := stage(features))
        for narrow, stage, earlier in zip(self.narrow, self.up, skipped[-2::-1], strict=True):
            features = stage(earlier + interpolate(narrow(features), scale_factor=2.0))
        return self.head(features).permute(0, 2, 3, 1).unflatten(3, (self._split, self._split, -1))

    def take_over(self, earlier: UNet) -> None:
        """Its weights. Any classes that it lacked come last."""
        for name, weights in earlier.state_dict().items():
            own = self.state_dict()[name]
            if name.startswith("head."):
                own, weights = (each.unflatten(0, (self._split**2, -1)) for each in (own, weights))
                own = own[:, : weights.shape[1]]
            own.copy_(weights)
