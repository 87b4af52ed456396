"""`perceive train`: a segmentation network, from labelled images."""

from collections.abc import Iterable

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from reeftwin.core.files import PathLike, check_output
from reeftwin.core.tensors import usable_device
from reeftwin.perception.examples import Examples
from reeftwin.perception.models import fitted, open_sets
from reeftwin.perception.network import UNet
from reeftwin.perception.segmenter import (
    Segmenter,
    SegmenterInfo,
)

STEPS, PIXELS = 15_000, 128

_WHOLE_EVERY = 5  # Steps. The others learn from close-ups.
_BALANCE = 0.7  # At 1 all pixels count the same, and at 0 all classes.
_STEPS_REMEMBERED = 50


def train_segmenter(
    data: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    start_from: Segmenter | PathLike | None = None,
    steps: int = STEPS,
    pixels: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    force: bool = False,
) -> Segmenter:
    """Train on COCO `data`, from `synthesize` or a labelling tool, and save the model at `out`.

    Classes of the same name in several sets are one. `start_from` goes on from a model, and keeps
    its classes beside any new ones.
    """
    if out is not None:
        check_output(out, force, Segmenter.marker())
    processor, sets = usable_device(device), open_sets(data)
    earlier = None if start_from is None else Segmenter.load(start_from)
    known = [
        *(earlier.info.classes if earlier else ()),
        *(n for each in sets for n in each.classes),
    ]
    classes, side = (
        tuple(dict.fromkeys(known)),
        pixels or (earlier.info.pixels if earlier else PIXELS),
    )
    info = SegmenterInfo.planned(sets, earlier, seed, classes=classes, pixels=side, steps=steps)
    examples, rng, difficulty = (
        Examples(sets, info),
        np.random.default_rng(seed),
        np.ones(len(classes)),
    )

    def loss_at(network: UNet, step: int) -> torch.Tensor:
        whole = step > min(steps / 10, 100) and step % _WHOLE_EVERY == 0
        network.train(not whole)  # So the normalisation's statistics are all of one kind.
        seen, wanted = examples.whole(rng) if whole else examples.close_ups(rng, difficulty)
        wanted = wanted.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3)
        wanted = wanted.flatten().long().to(processor)
        errors = cross_entropy(network(seen.to(processor)).flatten(0, -2), wanted, reduction="none")
        counts = wanted.bincount(minlength=len(classes))
        by_class = errors.new_zeros(len(classes)).index_add(0, wanted, errors) / counts.clamp(min=1)
        if not whole:
            change = (by_class.detach().cpu().numpy() - difficulty) * (counts > 0).cpu().numpy()
            difficulty[:] += change / _STEPS_REMEMBERED
        return (by_class * counts**_BALANCE).sum() / (counts**_BALANCE).sum()

    model = Segmenter(info, fitted(info, earlier, processor, loss_at))
    if out is not None:
        model.save(out, force)
    return model
