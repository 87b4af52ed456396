"""`perceive predict`: a network's classes, drawn over pictures and videos."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output, unused_path, writing
from reeftwin.core.progress import progress
from reeftwin.core.tensors import one_torch_thread
from reeftwin.core.video import VideoFile, writing_video
from reeftwin.perception.pictures import legible, painted, read_picture, resized_labels
from reeftwin.perception.segmenter import Segmenter, load_segmenter

SHARES_FILE = "shares.csv"

_VIDEOS = ".mp4", ".mkv", ".mov", ".avi", ".webm", ".ts"  # Those that are looked for in a folder.


@dataclass(frozen=True)
class Prediction:
    folder: Path
    shares: pd.DataFrame = field(repr=False)
    """Of each picture or frame that each class covers, indexed by `file` and `seconds`."""


def predict(
    model: Segmenter | PathLike,
    files: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    force: bool = False,
) -> Prediction:
    """Draw `model`'s classes over pictures, videos and folders of them, into the folder `out`.

    A picture also gets `NAME-classes.png`, whose values index the columns of `shares.csv`.
    """
    check_output(out, force, SHARES_FILE)
    model, rows = load_segmenter(model), {}
    paths = _files_in([files] if isinstance(files, str | os.PathLike) else files, Path(out))
    videos = {path: VideoFile(path) for path in paths if not _is_picture(path)}
    total = len(paths) + sum(each.frames - 1 for each in videos.values())
    with (
        one_torch_thread(),
        writing(out, force, SHARES_FILE) as draft,
        progress("Predicting", total) as advance,
    ):

        def look(path: Path, seconds: float, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            labels, classes = model.segment(picture), model.info.classes
            rows[str(path), seconds] = (
                np.bincount(labels.ravel(), minlength=len(classes)) / labels.size
            )
            advance()
            return painted(legible(picture), labels, classes), labels

        for path in paths:
            if path in videos:
                with writing_video(unused_path(draft / f"{path.stem}.mp4"), False) as add:
                    for seconds, picture in videos[path]:
                        add(seconds, look(path, seconds, picture)[0])
            else:
                drawn, labels = look(path, 0.0, picture := read_picture(path))
                Image.fromarray(drawn).save(
                    name := unused_path(draft / f"{path.stem}.jpg"), quality=90
                )
                whole = resized_labels(labels, *picture.shape[:2])
                Image.fromarray(whole).save(draft / f"{name.stem}-classes.png")
        index = pd.MultiIndex.from_tuples(rows, names=["file", "seconds"])
        shares = pd.DataFrame(list(rows.values()), index, list(model.info.classes))
        shares.to_csv(draft / SHARES_FILE, float_format="%.6g")
    return Prediction(Path(out), shares)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")


def _files_in(given: Iterable[PathLike], out: Path) -> list[Path]:
    paths: list[Path] = []
    for path in map(Path, given):
        if not path.exists():
            raise ReeftwinError(f"{path}: no such file")
        if path.resolve().is_relative_to(out.resolve()):
            raise ReeftwinError(f"{path}: would be replaced; choose another --out")
        inside = (
            each
            for each in path.glob("[!.]*")
            if _is_picture(each) or each.suffix.lower() in _VIDEOS
        )
        paths += sorted(inside) if path.is_dir() else [path]
    if not paths:
        raise ReeftwinError("there is no picture or video there")
    return list(dict.fromkeys(paths))
