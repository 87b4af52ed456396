"""Batches to train a segmentation network on.

Nearly all of an image is floor and water. Close-ups of the harder classes teach far more in a step.
"""

import numpy as np
import psutil
import torch
from torch import Tensor

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.progress import progress
from reeftwin.perception.coco import Labelled
from reeftwin.perception.network import SIDE_MULTIPLE
from reeftwin.perception.pictures import resized, resized_labels
from reeftwin.perception.segmenter import SegmenterInfo

_WHOLE, _CLOSE_UPS = 4, 32
_CLOSE_UP_SHARE = 3 / 8  # Of the side.
_LEAST_DIFFICULTY = 0.02
_ENOUGH_PIXELS = 400  # An image that has more of a class is no likelier to be drawn for it.


def room_for(count: int, side: int) -> np.ndarray:
    """An array for so many pictures, if the memory has room for it and their labels."""
    needed, free = 4 * count * side**2 / 1e9, psutil.virtual_memory().available / 1e9
    if needed > free:
        raise ReeftwinError(f"{count:,} images need {needed:.1f} GB, and {free:.1f} GB are free")
    return np.empty((count, side, side, 3), np.uint8)


def chances_in(sets: list[Labelled]) -> np.ndarray:
    """Each set is drawn from equally, or a few real images would drown among synthetic ones."""
    return np.concatenate([np.full(len(each), 1 / len(each) / len(sets)) for each in sets])


class Examples:
    def __init__(self, sets: list[Labelled], info: SegmenterInfo) -> None:
        count, side = sum(map(len, sets)), info.pixels
        self._pictures = room_for(count, side)
        self._labels = np.empty((count, side, side), np.uint8)
        pixels, row = np.empty((len(info.classes), count)), 0
        with progress("Reading", count) as advance:
            for each in sets:
                renumbered = np.array([info.classes.index(name) for name in each.classes])
                for picture, own in each:
                    self._pictures[row] = resized(picture, side, side)
                    self._labels[row] = renumbered[resized_labels(own, side, side)]
                    pixels[:, row] = np.bincount(self._labels[row].ravel(), minlength=len(pixels))
                    row += 1
                    advance()
        self._chances = chances_in(sets)
        self._classes = np.flatnonzero(pixels.any(axis=1))
        self._ladders = (pixels.clip(max=_ENOUGH_PIXELS) * self._chances).cumsum(axis=1)
        self._side = SIDE_MULTIPLE * max(round(side * _CLOSE_UP_SHARE / SIDE_MULTIPLE), 2)

    def whole(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        rows = rng.choice(len(self._chances), _WHOLE, p=self._chances)
        return _varied(self._pictures[rows], self._labels[rows], rng)

    def close_ups(self, rng: np.random.Generator, difficulty: np.ndarray) -> tuple[Tensor, Tensor]:
        """Each class is drawn in proportion to its `difficulty`."""
        chances = difficulty[self._classes] + _LEAST_DIFFICULTY
        side, whole, cuts = self._side, self._labels.shape[1], []
        for label in rng.choice(self._classes, _CLOSE_UPS, p=chances / chances.sum()):
            row = np.searchsorted(
                ladder := self._ladders[label], rng.random() * ladder[-1], "right"
            )
            pixel = divmod(rng.choice(np.flatnonzero(self._labels[row] == label)), whole)
            top, left = (pixel - rng.integers(side // 4, 3 * side // 4, 2)).clip(0, whole - side)
            cuts.append(np.s_[row, top : top + side, left : left + side])
        pictures = np.array([self._pictures[cut] for cut in cuts])
        return _varied(pictures, np.array([self._labels[cut] for cut in cuts]), rng)


def _varied(
    pictures: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Mirrored at random, and filmed."""
    seen, wanted = torch.from_numpy(pictures), torch.from_numpy(labels)
    if rng.random() < 0.5:
        seen, wanted = seen.flip(2), wanted.flip(2)
    return filmed(seen, rng), wanted


def filmed(seen: Tensor, rng: np.random.Generator) -> Tensor:
    """With a camera's blur, gain and noise."""
    chances = torch.from_numpy(rng.random((len(seen), 1, 1, 5), np.float32))
    (gain, blur, noise), seen = chances.split([3, 1, 1], dim=3), seen.float()
    seen[:, 1:-1].lerp_((seen[:, :-2] + seen[:, 2:]) / 2, 0.6 * blur**2)
    seen[:, :, 1:-1].lerp_((seen[:, :, :-2] + seen[:, :, 2:]) / 2, 0.6 * blur**2)
    return seen * (0.85 + 0.3 * gain) + 6 * noise**2 * torch.randn(seen.shape[1:])
