"""A trained segmentation network."""

import numpy as np
import torch

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.perception.models import Model, ModelInfo
from reeftwin.perception.network import UNet
from reeftwin.perception.pictures import resized

_PIXELS_AT_ONCE = 2**17  # More would leave the cache.


class SegmenterInfo(ModelInfo):
    """The contents of `segmenter.json`."""

    KIND = "segmenter"

    def new_network(self) -> UNet:
        return UNet(len(self.classes), self.widths, split=2)


class Segmenter(Model[SegmenterInfo]):
    INFO, MADE_BY = SegmenterInfo, "perceive train"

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


def load_segmenter(model: Segmenter | PathLike) -> Segmenter:
    return Segmenter.load(model)
