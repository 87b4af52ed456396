"""The site: `make docs`."""

from pathlib import Path

import typer

import reeftwin
from reeftwin.cli import app

project, release = "reeftwin", reeftwin.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme, html_title, html_show_copyright = "furo", "reeftwin", False
default_role = "code"
myst_heading_anchors = 3
autodoc_member_order, autodoc_typehints, autodoc_preserve_defaults = "bysource", "none", True


def _with_every_command(_app: object, page: str, source: list[str]) -> None:
    if page == "commands":
        top = typer.Context(typer.main.get_command(app), info_name="reeftwin", terminal_width=92)
        source[0] += _help_beneath(top)


def _help_beneath(group: typer.Context) -> str:
    text = ""
    for name, command in group.command.commands.items():
        own = typer.Context(command, group, name)
        title = own.command_path.removeprefix("reeftwin ")
        page = f"\n## {title}\n\n```text\n{command.get_help(own)}\n```\n"
        text += _help_beneath(own) if hasattr(command, "commands") else page
    return text


def _with_the_repositorys_pages(_app: object, page: str, source: list[str]) -> None:
    """Links lead from a page to its neighbours, also from the files outside this folder."""
    outside = {"index": "README.md", "changelog": "CHANGELOG.md", "contributing": "CONTRIBUTING.md"}
    if page in outside:
        text = (Path(__file__).parents[1] / outside[page]).read_text(encoding="utf-8")
        source[0] = text.replace("](docs/", "](") + source[0].partition("-->")[2]
    for page, name in outside.items():
        source[0] = (
            source[0].replace(f"](../{name}", f"]({page}.md").replace(f"]({name}", f"]({page}.md")
        )


def setup(sphinx: object) -> None:
    sphinx.connect("source-read", _with_the_repositorys_pages)
    sphinx.connect("source-read", _with_every_command)
