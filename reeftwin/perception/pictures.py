"""Pictures as arrays, shaped (row, column, 3)."""

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageOps

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike

_PALETTE = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)], bytes=True)[:, :3]
_TINT, _SATURATION = 0.55, 0.25  # A thing's own colour would pass for a class's.
_FADING = tuple(
    (_SATURATION * np.eye(3, 4) + (1 - _SATURATION) * np.array([0.3, 0.59, 0.11, 0])).flat
)
_LEAST_LEGIBLE = 384  # Pixels high.


def read_picture(path: PathLike) -> np.ndarray:
    """The right way up, as a labelling tool shows it."""
    try:
        with Image.open(path) as image:
            if image.mode.startswith("I;16"):
                return np.dstack([np.asarray(image) >> 8] * 3).astype(np.uint8)
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "not a readable picture"
        raise ReeftwinError(f"{path}: {cause}") from None


def resized(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    image = Image.fromarray(picture)
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2.0))


def resized_labels(labels: np.ndarray, height: int, width: int) -> np.ndarray:
    """`labels` are shaped (..., row, column). Each new pixel takes the label at its centre."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip((height, width), labels.shape[-2:], strict=True)
    )
    return labels[..., rows, :][..., columns]


def painted(picture: np.ndarray, labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    """`picture`, tinted by `labels` of any size, with a key. The first class is left clear."""
    colours = _PALETTE[(np.arange(len(classes)) - 1) % len(_PALETTE)]
    height, width = picture.shape[:2]
    tints = np.dstack([colours[labels], (labels > 0) * np.uint8(255 * _TINT)])
    over = Image.fromarray(tints).resize((width, height), Image.Resampling.NEAREST)
    image = Image.fromarray(picture).convert("RGB", _FADING)
    image.paste(over, mask=over)
    draw, size = ImageDraw.Draw(image), max(height // 22, 8)
    present = np.flatnonzero(np.bincount(labels.ravel(), minlength=len(classes))[1:]) + 1
    for line, label in enumerate(present.tolist()):
        at = size / 2, size * (0.3 + 1.2 * line)
        colour, edge = tuple(colours[label].tolist()), max(size // 10, 1)
        draw.text(
            at, classes[label], colour, font_size=size, stroke_width=edge, stroke_fill="black"
        )
    return np.asarray(image)


def legible(picture: np.ndarray) -> np.ndarray:
    """Enlarged, if it is too small to write on."""
    factor = -(-_LEAST_LEGIBLE // len(picture))
    return (
        resized(picture, factor * len(picture), factor * picture.shape[1])
        if factor > 1
        else picture
    )


def boxed(picture: np.ndarray, boxes: np.ndarray, caption: str) -> np.ndarray:
    """A row of `boxes` starts with the centre and the size, in shares of the picture's sides."""
    image = Image.fromarray(picture)
    draw, size = ImageDraw.Draw(image), image.height // 18
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])
    for box in (corners * (image.size * 2)).tolist():
        draw.rectangle(box, outline="yellow", width=max(image.height // 500, 1))
    draw.text(
        (size / 2, size / 3),
        caption,
        "white",
        font_size=size,
        stroke_width=size // 10,
        stroke_fill="black",
    )
    return np.asarray(image)
