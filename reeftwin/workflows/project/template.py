"""`init_project`: a new project's folder."""

from pathlib import Path

import jinja2

from reeftwin.core.files import PathLike, writing
from reeftwin.workflows.project.folder import INBOX, project_file


def init_project(folder: PathLike = ".", *, virtual: bool = False, force: bool = False) -> Path:
    """Write a commented `PROJECT.toml` in `folder`, for a real tank or the `virtual` one."""
    path = project_file(folder)
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), trim_blocks=True)
    text = templates.get_template("PROJECT.toml.jinja").render(virtual=virtual)
    with writing(path, force) as draft:
        draft.write_text(text + "\n", encoding="utf-8")
    if not virtual:
        (path.parent / INBOX).mkdir(exist_ok=True)
    return path
