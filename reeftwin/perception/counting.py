"""`count`: how many things a detector finds in each frame of a video, or in labelled images."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output, writing
from reeftwin.core.pages import Section, check_figure_output, save_figure
from reeftwin.core.progress import progress
from reeftwin.core.shown import Shown
from reeftwin.core.tensors import one_torch_thread
from reeftwin.core.video import VideoFile, writing_video
from reeftwin.perception.coco import Labelled
from reeftwin.perception.detector import Detector, count_errors
from reeftwin.perception.pictures import boxed, legible

COUNTS_FILE, VIDEO_FILE = "counts.csv", "counted.mp4"

# FFmpeg's adaptive temporal average, which leaves out the frames in which a pixel really changed.
_DENOISING = "atadenoise", "0a=0.04:0b=0.08:1a=0.04:1b=0.08:2a=0.04:2b=0.08:s=7"


def count(
    video: PathLike, model: Detector | PathLike, out: PathLike, *, force: bool = False
) -> pd.DataFrame:
    """Denoise `video`, and return each frame's `seconds` and `count`.

    The folder `out` gets that table, and the video with a box around each thing.
    """
    check_output(out, force, COUNTS_FILE)
    if Path(video).resolve().is_relative_to(Path(out).resolve()):
        raise ReeftwinError(f"{video}: would be replaced; choose another --out")
    model, frames, rows = Detector.load(model), VideoFile(video, _DENOISING), []
    with one_torch_thread(), writing(out, force, COUNTS_FILE) as draft:
        with (
            writing_video(draft / VIDEO_FILE, False) as add,
            progress("Counting", frames.frames) as advance,
        ):
            for seconds, picture in frames:
                found = model.detect(picture)
                add(
                    seconds,
                    boxed(legible(picture), found, f"{len(found)} {', '.join(model.info.classes)}"),
                )
                rows.append((seconds, len(found)))
                advance()
        counts = pd.DataFrame(rows, columns=["seconds", "count"]).rename_axis("frame")
        counts.to_csv(draft / COUNTS_FILE, float_format="%.3f")
    return counts


@dataclass(frozen=True)
class CountScores(Shown):
    counts: pd.DataFrame = field(repr=False)
    """Each image's, `labelled` and `found`."""
    synthetic: bool
    trained_on: bool
    example: np.ndarray = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        return self.counts.assign(error=count_errors(self.counts["found"], self.counts["labelled"]))

    def summary(self) -> dict[str, Any]:
        means = {f"mean_{name}": mean for name, mean in self.to_frame().mean().items()}
        return {
            "images": len(self.counts),
            "synthetic": self.synthetic,
            "trained_on": self.trained_on,
        } | means

    def description(self) -> str:
        return (
            f"The count's mean error is {self.summary()['mean_error']:.1%} on {len(self.counts)} "
            f"{'synthetic ' * self.synthetic}images."
            + " The model was trained on these, so it will do worse on others."
            * self.trained_on
        )

    def table(self) -> pd.DataFrame:
        """The means, by tens of the labelled count."""
        frame, tens = self.to_frame(), (self.counts["labelled"] - 1).clip(lower=0) // 10 * 10
        groups = frame.groupby(tens.rename(None))
        table = groups.mean().round(3).assign(images=groups.size())
        return table.rename(lambda least: f"{least + (least > 0)} to {least + 10}")

    def figure(self) -> Figure:
        figure = Figure(figsize=(10, 4.8), layout="constrained")
        left, right = figure.subplots(1, 2)
        left.plot(self.counts["labelled"], self.counts["found"], ".", alpha=0.4)
        left.axline((0, 0), slope=1, color="grey", linewidth=1)
        left.set(xlabel="labelled", ylabel="found")
        right.imshow(self.example)
        right.set_axis_off()
        return figure

    def sections(self) -> list[Section]:
        return [Section("Counting", self.description(), self.table(), self.figure())]


def evaluate_detector(
    model: Detector | PathLike, data: PathLike, *, plot: PathLike | None = None, force: bool = False
) -> CountScores:
    """Compare `model`'s counts with those of COCO `data`, and save a picture of that at `plot`."""
    if plot is not None:
        check_figure_output(plot, force)
    model, labelled, rows, most = Detector.load(model), Labelled.open(data), [], -1
    with one_torch_thread(), progress("Evaluating", len(labelled)) as advance:
        for picture, boxes in labelled.boxes(model.info.classes):
            rows.append((len(boxes), len(found := model.detect(picture))))
            if len(boxes) > most:
                most, example = (
                    len(boxes),
                    boxed(legible(picture), found, f"{len(found)} of {len(boxes)}"),
                )
            advance()
    counts = pd.DataFrame(rows, columns=["labelled", "found"])
    scores = CountScores(counts, labelled.synthetic, model.was_trained_on(labelled), example)
    if plot is not None:
        save_figure(scores.figure(), plot, force)
    return scores
