"""Writing synthetic images and their labels in COCO's format."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as runs

from reeftwin.core.files import Provenance

ANNOTATIONS_FILE = "annotations.json"


class CocoWriter:
    """Fills a folder with `images`, `depth`, `classes` and, once it is closed, the annotations."""

    def __init__(self, folder: Path, classes: tuple[str, ...], made_by: Provenance) -> None:
        """A category's id is its index in `classes`, of which the first gets no annotations."""
        self._folder = folder
        self._file: dict[str, Any] = {
            "info": {"synthetic": True, "made_by": made_by.model_dump()},
            "licenses": [],
            "categories": [{"id": n, "name": name} for n, name in enumerate(classes)][1:],
            "images": [],
            "annotations": [],
        }
        for part in ("images", "depth", "classes"):
            (folder / part).mkdir()

    def add(
        self, colour: np.ndarray, depth: np.ndarray, things: np.ndarray, labels: np.ndarray
    ) -> None:
        """`things` has a number for each pixel, and `labels` the class of each such number."""
        images, annotations = self._file["images"], self._file["annotations"]
        number, (height, width) = len(images) + 1, things.shape
        millimetres = np.where(depth < 65.535, np.round(1000 * depth), 0).astype(np.uint16)
        names = {}
        for key, part, pixels in (
            ("file_name", "images", colour),
            ("depth_file_name", "depth", millimetres),
            ("classes_file_name", "classes", labels[things].astype(np.uint8)),
        ):
            names[key] = f"{part}/{number:06}.png"
            Image.fromarray(pixels).save(self._folder / names[key], compress_level=1)
        images.append({"id": number, "width": width, "height": height, **names})
        for thing in np.unique(things).tolist():
            if labels[thing]:
                encoded = runs.encode(np.asfortranarray(things == thing))
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": number,
                        "category_id": int(labels[thing]),
                        "segmentation": encoded | {"counts": encoded["counts"].decode()},
                        "bbox": runs.toBbox(encoded).tolist(),
                        "area": int(runs.area(encoded)),
                        "iscrowd": 0,
                    }
                )

    def close(self) -> None:
        (self._folder / ANNOTATIONS_FILE).write_text(json.dumps(self._file), encoding="utf-8")
