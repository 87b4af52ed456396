"""A trained segmentation network, and the folder that holds it."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pydantic
import torch

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Document, PathLike, Provenance, writing
from reeftwin.core.tensors import reading_tensors, write_tensors
from reeftwin.perception.coco import MOST_CLASSES
from reeftwin.perception.network import SIDE_MULTIPLE, UNet
from reeftwin.perception.pictures import resized

SEGMENTER_FILE, WEIGHTS_FILE = "segmenter.json", "weights.npz"

_PIXELS_AT_ONCE = 2**17  # More would leave the cache.


class SegmenterInfo(Document):
    """The contents of `segmenter.json`."""

    KIND = "segmenter"

    classes: tuple[str, ...] = pydantic.Field(min_length=2, max_length=MOST_CLASSES)
    pixels: int = pydantic.Field(ge=2 * SIDE_MULTIPLE, le=1024, multiple_of=SIDE_MULTIPLE)
    """Each picture is squeezed to a square of this side."""
    widths: tuple[int, int, int, int] = (16, 32, 48, 64)
    steps: pydantic.PositiveInt
    synthetic: bool
    """Whether it has seen no real image."""
    made_by: Provenance


@dataclass(frozen=True)
class Segmenter:
    info: SegmenterInfo
    network: UNet = field(repr=False)

    @property
    def digest(self) -> str:
        """A SHA-256 of the weights."""
        weights = torch.cat([each.flatten() for each in self.network.parameters()])
        return hashlib.sha256(weights.detach().numpy().tobytes()).hexdigest()

    @torch.inference_mode()
    def segment(self, pictures: np.ndarray) -> np.ndarray:
        """Indices into `info.classes`, at the network's own size, for bytes shaped
        (..., row, column, 3)."""
        if pictures.dtype != np.uint8 or pictures.ndim < 3 or pictures.shape[-1] != 3:
            raise ReeftwinError("a picture is bytes, shaped (row, column, 3)")
        side, rows = self.info.pixels, pictures.reshape(-1, *pictures.shape[-3:])
        if rows.shape[1:3] != (side, side):
            rows = np.array([resized(each, side, side) for each in rows])
        labels = np.empty((len(rows), side // 2, 2, side // 2, 2), np.uint8)
        for first in range(0, len(rows), count := max(_PIXELS_AT_ONCE // side**2, 1)):
            scores = self.network(torch.tensor(rows[first : first + count]))
            labels[first : first + count] = scores.max(dim=-1).indices.transpose(2, 3).numpy()
        return labels.reshape(*pictures.shape[:-3], side, side)

    def save(self, folder: PathLike, force: bool = False) -> None:
        with writing(folder, force, SEGMENTER_FILE) as draft:
            self.info.write(draft / SEGMENTER_FILE)
            write_tensors(draft / WEIGHTS_FILE, self.network.state_dict())


def new_network(info: SegmenterInfo) -> UNet:
    return UNet(len(info.classes), info.widths).to(memory_format=torch.channels_last)


def load_segmenter(model: Segmenter | PathLike) -> Segmenter:
    if isinstance(model, Segmenter):
        return model
    if not Path(model, SEGMENTER_FILE).is_file():
        raise ReeftwinError(
            f"{model}: not a segmentation model, which is a folder with {SEGMENTER_FILE}; "
            "`reeftwin perceive train` makes one"
        )
    info = SegmenterInfo.read(Path(model, SEGMENTER_FILE))
    with torch.random.fork_rng(devices=[]):
        network = new_network(info)
    with reading_tensors(Path(model, WEIGHTS_FILE)) as weights:
        network.load_state_dict(weights)
    return Segmenter(info, network.eval())
