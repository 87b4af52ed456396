"""`perceive train`: a segmentation network, from labelled images."""

import os
from collections.abc import Iterable

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Provenance, check_output, sha256
from reeftwin.core.progress import progress
from reeftwin.core.tensors import one_torch_thread, usable_device
from reeftwin.perception.coco import Labelled
from reeftwin.perception.examples import Examples
from reeftwin.perception.segmenter import (
    SEGMENTER_FILE,
    Segmenter,
    SegmenterInfo,
    load_segmenter,
    new_network,
)

STEPS, PIXELS = 15_000, 128

_WHOLE_EVERY = 5  # Steps. The others learn from close-ups.
_BALANCE = 0.7  # At 1 all pixels count the same, and at 0 all classes.
_STEPS_REMEMBERED = 50
_FASTEST_RATE, _RATE_TO_CONTINUE = 8e-3, 2e-3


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
        check_output(out, force, SEGMENTER_FILE)
    processor, earlier = usable_device(device), start_from and load_segmenter(start_from)
    sets = list(map(Labelled.open, [data] if isinstance(data, str | os.PathLike) else data))
    if not sets:
        raise ReeftwinError("name at least one set of labelled images")
    known = [*([earlier.info] if earlier else ()), *sets]
    inputs = {
        f"{each.path.resolve().parent.name}/{each.path.name}": sha256(each.path) for each in sets
    }
    inputs |= {"segmenter": earlier.digest} if earlier else {}
    values = {
        "classes": tuple(dict.fromkeys(name for each in known for name in each.classes)),
        "pixels": pixels or (earlier.info.pixels if earlier else PIXELS),
        "steps": steps,
        "synthetic": all(each.synthetic for each in known),
        "made_by": Provenance(command="perceive train", inputs=inputs, seed=seed),
    }
    info = SegmenterInfo.checked(values | ({"widths": earlier.info.widths} if earlier else {}), "")
    examples, rng = Examples(sets, info), np.random.default_rng(seed)

    torch.manual_seed(seed)
    network = new_network(info)
    if earlier:
        network.take_over(earlier.network)
    network.to(processor)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    fastest, warming = _RATE_TO_CONTINUE if earlier else _FASTEST_RATE, min(steps / 10, 100)
    difficulty = np.ones(len(info.classes))
    with one_torch_thread(), progress("Training", steps) as advance:
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = fastest * min((step + 1) / warming, 1 - step / steps)
            whole = step > warming and step % _WHOLE_EVERY == 0
            network.train(not whole)  # So the normalisation's statistics are all of one kind.
            seen, wanted = examples.whole(rng) if whole else examples.close_ups(rng, difficulty)
            wanted = wanted.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3)
            scores = network(seen.to(processor)).flatten(0, -2)
            wanted = wanted.flatten().long().to(processor)
            errors = cross_entropy(scores, wanted, reduction="none")
            pixels = wanted.bincount(minlength=len(info.classes))
            by_class = errors.new_zeros(len(pixels)).index_add(0, wanted, errors) / pixels.clamp(
                min=1
            )
            weights = pixels**_BALANCE
            loss = (by_class * weights).sum() / weights.sum()
            if not whole:
                change = (by_class.detach().cpu().numpy() - difficulty) * (pixels > 0).cpu().numpy()
                difficulty += change / _STEPS_REMEMBERED
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            advance(status=f"loss {loss.item():.3f}")
    model = Segmenter(info, network.cpu().eval())
    if out is not None:
        model.save(out, force)
    return model
