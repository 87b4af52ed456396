"""`perceive evaluate`: how well a network's masks overlap the labelled ones."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.files import PathLike
from reeftwin.core.pages import Section, check_figure_output, save_figure
from reeftwin.core.progress import progress
from reeftwin.core.shown import Shown
from reeftwin.core.tensors import one_torch_thread
from reeftwin.perception.coco import Labelled
from reeftwin.perception.pictures import painted, resized, resized_labels
from reeftwin.perception.segmenter import Segmenter, load_segmenter

_SHOWN, _SHOWN_SIDE = 6, 320


@dataclass(frozen=True)
class Scores(Shown):
    confusion: pd.DataFrame = field(repr=False)
    """Pixels, by their labelled class and the network's."""
    images: int
    frames_a_second: float
    """One at a time, on one core."""
    synthetic: bool
    trained_on: bool
    """Whether the model was, which makes these scores too good."""
    unknown: tuple[str, ...]
    """The labelled classes that the model lacks."""
    examples: list[tuple[np.ndarray, ...]] = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """For each class that the labels have: its intersection over union, and its pixels."""
        pixels, both = self.confusion.sum(axis=1), np.diag(self.confusion)
        iou = both / (pixels + self.confusion.sum(axis=0) - both)
        return pd.DataFrame({"iou": iou, "pixels": pixels})[pixels > 0]

    @property
    def mean_iou(self) -> float:
        return float(self.to_frame()["iou"].mean())

    def summary(self) -> dict[str, Any]:
        names = "images", "synthetic", "trained_on", "unknown", "frames_a_second", "mean_iou"
        iou = self.to_frame()["iou"].to_dict()
        return {name: getattr(self, name) for name in names} | {"iou": iou}

    def description(self) -> str:
        return (
            f"Mean IoU {self.mean_iou:.3f} on {self.images} {'synthetic ' * self.synthetic}images, "
            f"at {self.frames_a_second:.0f} frames a second on one core."
            + " The model was trained on these, so it will do worse on others." * self.trained_on
            + f" It doesn't know {', '.join(self.unknown)}." * bool(self.unknown)
        )

    def table(self) -> pd.DataFrame:
        return self.to_frame().round(3)

    def figure(self) -> Figure:
        """The first few images, with their labels and the network's."""
        figure = Figure(figsize=(0.3 + 2.1 * len(self.examples), 6.4), layout="constrained")
        grid = figure.subplots(3, len(self.examples), squeeze=False)
        for column, pictures in zip(grid.T, self.examples, strict=True):
            for axes, picture in zip(column, pictures, strict=True):
                axes.imshow(picture)
                axes.set(xticks=[], yticks=[])
        for axes, name in zip(grid[:, 0], ("image", "labels", "network"), strict=True):
            axes.set_ylabel(name)
        return figure

    def sections(self) -> list[Section]:
        return [Section("Segmentation", self.description(), self.table(), self.figure())]


def evaluate_segmenter(
    model: Segmenter | PathLike,
    data: PathLike,
    *,
    plot: PathLike | None = None,
    force: bool = False,
) -> Scores:
    """Score `model` on COCO `data`, at each image's own size, and save some examples at `plot`.

    Classes are matched by name. One that the model lacks scores zero.
    """
    if plot is not None:
        check_figure_output(plot, force)
    model, labelled = load_segmenter(model), Labelled.open(data)
    classes = tuple(dict.fromkeys(model.info.classes + labelled.classes))
    renumbered, count = np.array([classes.index(name) for name in labelled.classes]), len(classes)
    pairs, seconds, examples = (
        np.zeros(count**2, dtype=np.int64),
        [],
        list[tuple[np.ndarray, ...]](),
    )
    with one_torch_thread(), progress("Evaluating", len(labelled)) as advance:
        for picture, own in labelled:
            start = time.perf_counter()
            found = model.segment(picture)
            seconds.append(time.perf_counter() - start)
            wanted = renumbered[own]
            pairs += np.bincount(
                (wanted * count + resized_labels(found, *own.shape)).ravel(), minlength=count**2
            )
            if len(examples) < _SHOWN:
                small = resized(picture, _SHOWN_SIDE, _SHOWN_SIDE)
                examples.append(
                    (small, *(painted(small, each, classes) for each in (wanted, found)))
                )
            advance()
    scores = Scores(
        pd.DataFrame(pairs.reshape(count, count), classes, classes),
        len(labelled),
        1 / float(np.median(seconds)),
        labelled.synthetic,
        model.was_trained_on(labelled),
        classes[len(model.info.classes) :],
        examples,
    )
    if plot is not None:
        save_figure(scores.figure(), plot, force)
    return scores
