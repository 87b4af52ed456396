"""Saving plots, alone or on self-contained HTML pages with text and tables."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output, unused_path, writing

FIGURES_FILE = "contents.csv"

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("reeftwin.core", "."), autoescape=True)


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    points: Sequence[str] = ()
    data: pd.DataFrame | None = None
    """The numbers behind it, unrounded, where they aren't just its table."""

    def _repr_html_(self) -> str:
        return sections_html([self])


def sections_html(sections: Sequence[Section]) -> str:
    """For a notebook's cell."""
    template = _TEMPLATES.get_template("sections.html.jinja")
    return template.render(sections=sections, heading="h4", as_png=_as_png)


def write_page(path: PathLike, title: str, sections: Sequence[Section], force: bool) -> None:
    page = _TEMPLATES.get_template("page.html.jinja").render(
        title=title, sections=sections, heading="h2", as_png=_as_png
    )
    with writing(path, force) as draft:
        draft.write_text(page, encoding="utf-8")


def write_figures(folder: PathLike, sections: Sequence[Section], force: bool) -> None:
    """Each section's figure as a PDF file, and its numbers as CSV."""
    contents = {}
    with writing(folder, force, FIGURES_FILE) as draft:
        for section in sections:
            stem = re.sub(r"\W+", "-", section.title.lower()).strip("-")[:80]
            if section.figure:
                section.figure.savefig(path := unused_path(draft / f"{stem}.pdf"))
                contents[path.name] = section.title
            if (table := section.table if section.data is None else section.data) is not None:
                numbered = table.index.name is None and table.index.dtype.kind == "i"
                table.to_csv(path := unused_path(draft / f"{stem}.csv"), index=not numbered)
                contents[path.name] = section.title
        pd.Series(contents, name="title").to_csv(draft / FIGURES_FILE, index_label="file")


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
