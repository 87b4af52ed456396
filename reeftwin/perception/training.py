"""`perceive train`: a segmentation network, from labelled images."""

import os
from collections.abc import Iterable

import numpy as np
import psutil
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, cross_entropy

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Provenance, check_output, sha256
from reeftwin.core.progress import progress
from reeftwin.core.tensors import usable_device
from reeftwin.perception.coco import Labelled
from reeftwin.perception.pictures import resized, resized_labels
from reeftwin.perception.segmenter import (
    SEGMENTER_FILE,
    Segmenter,
    SegmenterInfo,
    load_segmenter,
    new_network,
)

STEPS, PIXELS = 6000, 128

_BATCH = 8
_FASTEST_RATE, _RATE_TO_CONTINUE = 8e-3, 2e-3
_RARITY = 0.4  # A class's weight is its share of the pixels to minus this power.
_LEAST_SHARE = 1e-4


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
    its classes beside any new ones. Each of the `steps` learns from eight images.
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
    pictures, labels, counts = _loaded(sets, info)

    torch.manual_seed(seed)
    network = new_network(info)
    for name, weights in earlier.network.state_dict().items() if earlier else ():
        own = network.state_dict()[name]
        (own[: len(weights)] if own.ndim else own).copy_(weights)  # New classes come last.
    network.to(processor)
    rarity = (counts / counts.sum()).clip(_LEAST_SHARE) ** -_RARITY
    weights = torch.tensor(rarity, dtype=torch.float32, device=processor)
    # Each set is drawn from equally, or a few real images would drown among synthetic ones.
    chances = torch.cat([torch.full((len(each),), 1 / len(each)) for each in sets])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    fastest = _RATE_TO_CONTINUE if earlier else _FASTEST_RATE
    warming = min(steps / 10, 100)
    with progress("Training", steps) as advance:
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = fastest * min((step + 1) / warming, 1 - step / steps)
            drawn = torch.multinomial(chances, _BATCH, replacement=True)
            seen, wanted = _varied(pictures[drawn].to(processor), labels[drawn].to(processor))
            loss = cross_entropy(network(seen), wanted.long(), weights)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            advance(status=f"loss {loss.item():.3f}")
    model = Segmenter(info, network.cpu().eval())
    if out is not None:
        model.save(out, force)
    return model


def _loaded(sets: list[Labelled], info: SegmenterInfo) -> tuple[Tensor, Tensor, np.ndarray]:
    """At the network's size, with the number of pixels of each class."""
    count, side = sum(map(len, sets)), info.pixels
    needed, free = 4 * count * side**2 / 1e9, psutil.virtual_memory().available / 1e9
    if needed > free:
        raise ReeftwinError(f"{count:,} images need {needed:.1f} GB, and {free:.1f} GB are free")
    pictures, labels = (
        np.empty((count, side, side, 3), np.uint8),
        np.empty((count, side, side), np.uint8),
    )
    counts, row = np.zeros(len(info.classes)), 0
    with progress("Reading", count) as advance:
        for each in sets:
            renumbered = np.array([info.classes.index(name) for name in each.classes])
            for picture, own in each:
                pictures[row] = resized(picture, side, side)
                labels[row] = renumbered[resized_labels(own, side, side)]
                counts += np.bincount(labels[row].ravel(), minlength=len(counts))
                row += 1
                advance()
    return torch.from_numpy(pictures), torch.from_numpy(labels), counts


def _varied(pictures: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Mirrored at random, and with a camera's blur, gain and noise."""
    if torch.rand(()) < 0.5:
        pictures, labels = pictures.flip(2), labels.flip(2)
    pictures = pictures.float()
    chances = torch.rand(len(pictures), 1, 1, 5, device=pictures.device)
    gain, blur, noise = chances.split([3, 1, 1], dim=3)
    soft = avg_pool2d(pictures.permute(0, 3, 1, 2), 3, 1, 1, count_include_pad=False)
    pictures = pictures.lerp(soft.permute(0, 2, 3, 1), blur**2) * (0.85 + 0.3 * gain)
    return pictures + 6 * noise**2 * torch.randn_like(pictures[:1]), labels
