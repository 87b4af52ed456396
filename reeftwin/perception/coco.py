"""Reading labelled images in COCO's format."""

import json
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pydantic
from pycocotools import mask as runs

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Settings
from reeftwin.perception.pictures import read_picture

BACKGROUND = "background"
MOST_CLASSES = 255

_LEAST_VISIBLE = 8 / 256**2  # Of an image. Less of a thing than this is not counted.

type _Id = int | str


class _Entry(Settings):
    model_config = pydantic.ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class _Image(_Entry):
    id: _Id
    file_name: str
    width: pydantic.PositiveInt
    height: pydantic.PositiveInt


class _Category(_Entry):
    id: _Id
    name: str


class _Runs(_Entry):
    size: tuple[int, int]
    counts: str | list[pydantic.NonNegativeInt]


class _Annotation(_Entry):
    image_id: _Id
    category_id: _Id
    segmentation: list[list[float]] | _Runs | None = None
    bbox: list[float] | None = None
    area: float | None = None
    iscrowd: bool = False


class _File(_Entry):
    images: list[_Image] = pydantic.Field(min_length=1)
    categories: list[_Category]
    annotations: list[_Annotation]
    info: Any = None


@dataclass(frozen=True)
class Labelled:
    """Iterating gives each picture with its labels, which index `classes`."""

    path: Path
    classes: tuple[str, ...]
    """The first is the background: whatever has no annotation."""
    synthetic: bool
    images: list[_Image]
    annotations: dict[_Id, list[tuple[int, _Annotation]]]
    """Each image's, after their labels."""

    @classmethod
    def open(cls, source: PathLike) -> Self:
        """`source` is a COCO file, or a folder that holds one."""
        path = _annotations_in(Path(source))
        try:
            values = json.loads(path.read_bytes())
        except OSError as error:
            raise ReeftwinError(f"{path}: {error.strerror}") from None
        except ValueError:
            raise ReeftwinError(f"{path}: not JSON, so not COCO's format") from None
        with suppress(KeyError, TypeError, AttributeError):  # Label Studio's, that nobody labelled.
            values["images"] = [
                each for each in values["images"] if each.get("width", 1) is not None
            ]
        file = _File.checked(values, f"{path}: not COCO's format")
        names = {each.id: _tidied(each.name) for each in file.categories}
        used, known = {each.category_id for each in file.annotations}, {i.id for i in file.images}
        if len(known) < len(file.images):
            raise ReeftwinError(f"{path}: two images have the same id")
        if unknown := used - names.keys() or {each.image_id for each in file.annotations} - known:
            raise ReeftwinError(f"{path}: no image or category has the id {unknown.pop()!r}")
        classes = tuple(dict.fromkeys([BACKGROUND, *(n for id, n in names.items() if id in used)]))
        if not 1 < len(classes) <= MOST_CLASSES:
            raise ReeftwinError(
                f"{path}: it labels {len(classes) - 1} classes, not 1 to {MOST_CLASSES - 1}"
            )
        found = defaultdict(list)
        for each in file.annotations:
            found[each.image_id].append((classes.index(names[each.category_id]), each))
        synthetic = isinstance(file.info, dict) and file.info.get("synthetic") is True
        return cls(path, classes, synthetic, file.images, dict(found))

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        every = [each for own in self.annotations.values() for _, each in own]
        if boxes := [each.image_id for each in every if not each.segmentation]:
            first = next(each.file_name for each in self.images if each.id == boxes[0])
            raise ReeftwinError(
                f"{self.path}: {len(boxes)} of its {len(every)} annotations have no mask, as in "
                f"{first}; export polygons or masks, since boxes alone can teach only a detector"
            )
        for image in self.images:
            picture, own = self._picture(image), self.annotations.get(image.id, ())
            with blaming(f"{self.path}: {image.file_name}"):
                masks = [(label, _decoded(each.segmentation or [], image)) for label, each in own]
            labels = np.zeros(picture.shape[:2], np.uint8)
            # People outline the floor first or last, but a small thing is always in front.
            for label, mask in sorted(masks, key=lambda each: -np.count_nonzero(each[1])):
                labels[mask] = label
            yield picture, labels

    def boxes(self, classes: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each picture, with the visible things of those `classes` as rows of x and y of the
        centre, width and height, in shares of its sides."""
        if not (
            labels := {n for n, name in enumerate(self.classes) if name in map(_tidied, classes)}
        ):
            known = ", ".join(self.classes[1:])
            raise ReeftwinError(f"{self.path}: it labels no {' or '.join(classes)}, only {known}")
        for image in self.images:
            rows, least = [], _LEAST_VISIBLE * image.width * image.height
            for label, each in self.annotations.get(image.id, ()):
                if label in labels:
                    if each.iscrowd or not each.bbox or len(each.bbox) != 4:
                        raise ReeftwinError(
                            f"{self.path}: {image.file_name}: give each thing a box of its own"
                        )
                    x, y, width, height = each.bbox
                    if (each.area or width * height) >= least and min(width, height) > 0:
                        rows.append((x + width / 2, y + height / 2, width, height))
            yield (
                self._picture(image),
                np.reshape(rows, (-1, 4)) / ((image.width, image.height) * 2),
            )

    def _picture(self, image: _Image) -> np.ndarray:
        picture = read_picture(self._file_of(image))
        if picture.shape[:2] != (image.height, image.width):
            raise ReeftwinError(
                f"{self.path}: {image.file_name}: it is {picture.shape[1]} × {picture.shape[0]}, "
                f"but was labelled at {image.width} × {image.height}"
            )
        return picture

    @cached_property
    def _last_names(self) -> Counter[str]:
        return Counter(Path(each.file_name.replace("\\", "/")).name for each in self.images)

    def _file_of(self, image: _Image) -> Path:
        """Labelling tools keep them beside the file or its folder, or there in `images`."""
        name, folder = image.file_name.replace("\\", "/"), self.path.parent
        split = self.path.stem.removeprefix("instances_")
        places = folder, folder / "images", folder.parent / "images", folder.parent
        # Label Studio gives the path on its own server, and exports the file by its name alone.
        names = (name, Path(name).name) if self._last_names[Path(name).name] == 1 else (name,)
        found = (place / part / each for each in names for part in ("", split) for place in places)
        return next(filter(Path.is_file, found), folder / name)


def _tidied(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _annotations_in(source: Path) -> Path:
    if not source.is_dir():
        return source
    found = sorted(source.glob("*.json")) or sorted(source.glob("*/*.json"))
    if len(found) != 1:
        listed = ", ".join(each.relative_to(source).as_posix() for each in found) or "none"
        raise ReeftwinError(f"{source}: name one COCO file; the JSON files here: {listed}")
    return found[0]


def _decoded(shape: list[list[float]] | _Runs, image: _Image) -> np.ndarray:
    size = image.height, image.width
    if isinstance(shape, _Runs):
        whole = isinstance(shape.counts, str) or sum(shape.counts) == image.height * image.width
        if shape.size != size or not whole:
            raise ReeftwinError("a mask's size is not the image's")
        encoded = shape.model_dump()
        encoded = encoded if isinstance(shape.counts, str) else runs.frPyObjects(encoded, *size)
    elif polygons := [each for each in shape if len(each) >= 6]:
        if max(abs(value) for each in polygons for value in each) > 10 * max(size):
            raise ReeftwinError("a polygon lies far outside the image")
        encoded = runs.merge(runs.frPyObjects(polygons, *size))
    else:
        return np.zeros(size, dtype=bool)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return runs.decode(encoded).view(bool)
    except ValueError:
        raise ReeftwinError("a mask is damaged") from None
