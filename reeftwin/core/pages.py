"""Saving plots, alone or on self-contained HTML pages with text and tables."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output, writing

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("reeftwin.core", "."), autoescape=True)


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    figure: Figure | None = None


def write_page(path: PathLike, title: str, sections: Sequence[Section], force: bool) -> None:
    page = _TEMPLATES.get_template("page.html.jinja").render(
        title=title, sections=sections, as_png=_as_png
    )
    with writing(path, force) as draft:
        draft.write_text(page, encoding="utf-8")


def _as_png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return base64.b64encode(image.getvalue()).decode()


def check_figure_output(path: PathLike, force: bool) -> None:
    if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ReeftwinError(f"{path}: name the plot .png, .pdf or .svg")
    check_output(path, force)


def save_figure(figure: Figure, path: PathLike, force: bool) -> None:
    with writing(path, force) as draft:
        figure.savefig(draft, dpi=130)
