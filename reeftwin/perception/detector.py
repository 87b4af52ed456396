"""A detector: the segmenter's network, taught to mark each thing's centre and size."""

from collections.abc import Iterable, Sequence

import numpy as np
import pydantic
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, max_pool2d

from reeftwin.core.arrays import Floats
from reeftwin.core.files import PathLike, check_output
from reeftwin.core.progress import progress
from reeftwin.core.tensors import one_torch_thread, usable_device
from reeftwin.perception.examples import chances_in, filmed, room_for
from reeftwin.perception.models import Model, ModelInfo, fitted, open_sets
from reeftwin.perception.network import UNet
from reeftwin.perception.pictures import resized

STEPS, PIXELS = 12_000, 256

_BATCH, _CROP = 8, 96
_PRIOR = -4.0  # Added to each logit, since few cells hold a centre.
_SIZE_WEIGHT = 0.3
_SAME_THING = 0.3  # Of the smaller one's size, between two centres.
_MOST_PEAKS = 1000
_IMAGES_FOR_THRESHOLD = 300


class DetectorInfo(ModelInfo):
    """The contents of `detector.json`. It finds its `classes`, and doesn't tell them apart."""

    KIND = "detector"

    threshold: float = pydantic.Field(default=0.3, gt=0, lt=1)
    """The least score that counts."""

    def new_network(self) -> UNet:
        return UNet(3, self.widths, split=1)


class Detector(Model[DetectorInfo]):
    INFO, MADE_BY = DetectorInfo, "perceive train --detect fish"

    def detect(self, picture: np.ndarray) -> Floats:
        """For bytes shaped (row, column, 3), a row for each thing: the x and y of its centre, its
        width and its height, in shares of the picture's sides, and its score."""
        return _found(self.network, resized(picture, *[self.info.pixels] * 2), self.info.threshold)


def load_detector(model: Detector | PathLike) -> Detector:
    return Detector.load(model)


def count_errors(found: np.ndarray, labelled: np.ndarray) -> Floats:
    """Each image's, as a share of its labelled count, or of one if it has none."""
    return np.abs(found - labelled) / np.maximum(labelled, 1)


@torch.inference_mode()
def _found(network: UNet, picture: np.ndarray, threshold: float) -> Floats:
    cells = network(torch.tensor(picture)[None])[0, :, :, 0, 0]
    scores = (cells[..., 0] + _PRIOR).sigmoid()
    peaks = (scores >= threshold) & (scores == max_pool2d(scores[None], 3, 1, 1)[0])
    centres, sizes = peaks.nonzero().flip(1) + 0.5, cells[peaks][:, 1:].exp()
    # A large thing can have two peaks, of which the first in this order counts.
    order = scores[peaks].argsort(descending=True, stable=True)[:_MOST_PEAKS]
    centres, sizes = centres[order], sizes[order]
    near = (centres[:, None] - centres).abs() < _SAME_THING * torch.minimum(sizes[:, None], sizes)
    rows = torch.column_stack([centres / len(cells), sizes / len(cells), scores[peaks][order]])
    return rows[~near.all(dim=2).tril(-1).any(dim=1)].numpy()


def train_detector(
    data: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    classes: Sequence[str] = ("fish",),
    start_from: Detector | PathLike | None = None,
    steps: int = STEPS,
    pixels: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    force: bool = False,
) -> Detector:
    """Train on the boxes of `classes` in COCO `data`, and save the model at `out`.

    Its threshold is the one that counts best on some of those images.
    """
    if out is not None:
        check_output(out, force, Detector.marker())
    processor, sets = usable_device(device), open_sets(data)
    earlier = None if start_from is None else Detector.load(start_from)
    side = pixels or (earlier.info.pixels if earlier else PIXELS)
    info = DetectorInfo.planned(sets, earlier, seed, classes=classes, pixels=side, steps=steps)
    pictures, boxes = room_for(sum(map(len, sets)), side), list[Floats]()
    with progress("Reading", len(pictures)) as advance:
        for picture, own in (pair for each in sets for pair in each.boxes(classes)):
            pictures[len(boxes)] = resized(picture, side, side)
            boxes.append(own * side)
            advance()
    chances, rng = chances_in(sets), np.random.default_rng(seed)

    def loss_at(network: UNet, step: int) -> Tensor:
        crops = [
            _crop(pictures[row], boxes[row], rng)
            for row in rng.choice(len(boxes), _BATCH, p=chances)
        ]
        seen, wanted = (torch.from_numpy(np.array(part)) for part in zip(*crops, strict=True))
        return _loss(network(filmed(seen, rng).to(processor))[:, :, :, 0, 0], wanted.to(processor))

    network, tried = fitted(info, earlier, processor, loss_at), np.arange(0.05, 0.8, 0.01).round(2)
    rows = rng.choice(len(boxes), _IMAGES_FOR_THRESHOLD, p=chances)
    with one_torch_thread():
        scores = {row: _found(network, pictures[row], tried[0])[:, 4:] for row in np.unique(rows)}
    errors = [
        count_errors((scores[row] >= tried).sum(axis=0), np.array(len(boxes[row]))) for row in rows
    ]
    means = np.mean(errors, axis=0)
    threshold = float(np.median(tried[means <= means.min() + 1e-3]))
    model = Detector(info.model_copy(update={"threshold": threshold}), network)
    if out is not None:
        model.save(out, force)
    return model


def _crop(
    picture: np.ndarray, boxes: Floats, rng: np.random.Generator
) -> tuple[np.ndarray, Floats]:
    """Mostly around a thing. For each cell: its nearness to a centre, and that one's log size."""
    side = min(_CROP, len(picture))
    corner = rng.integers(len(picture) - side + 1, size=2)
    if len(boxes) and rng.random() < 0.8:
        corner = (
            (boxes[rng.choice(len(boxes)), :2] - rng.integers(side, size=2))
            .clip(0, len(picture) - side)
            .astype(int)
        )
    picture = picture[corner[1] :, corner[0] :][:side, :side]
    centres, sizes = (boxes[:, :2] - corner) / 2, boxes[:, 2:] / 2
    if rng.random() < 0.5:
        picture, centres[:, 0] = picture[:, ::-1], side / 2 - centres[:, 0]
    cells, wanted = np.arange(side // 2), np.zeros((side // 2, side // 2, 3), np.float32)
    near = (np.abs(centres - side / 4) < side / 4 + sizes / 2).all(axis=1)
    for (x, y), size in zip(np.floor(centres[near]), sizes[near], strict=True):
        across, down = np.exp(-0.5 * ((cells - [[x], [y]]) / (0.6 + size[:, None] / 9)) ** 2)
        bump = np.outer(down, across)
        nearer = bump > wanted[..., 0]
        wanted[nearer, 0], wanted[nearer, 1:] = bump[nearer], np.log(size)
    return picture, wanted


def _loss(cells: Tensor, wanted: Tensor) -> Tensor:
    """CenterNet's focal loss, which spares the cells near a centre, and the sizes' error there."""
    logits, nearness = cells[..., 0] + _PRIOR, wanted[..., 0]
    centres, scores = nearness == 1, logits.sigmoid()
    missed = (1 - scores) ** 2 * logsigmoid(logits)
    imagined = (1 - nearness) ** 4 * scores**2 * logsigmoid(-logits)
    close = nearness > 0.5
    sizing = (cells[..., 1:] - wanted[..., 1:])[close].abs().sum() / close.sum().clamp(min=1)
    return (
        -torch.where(centres, missed, imagined).sum() / centres.sum().clamp(min=_BATCH)
        + _SIZE_WEIGHT * sizing
    )
