from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project's folder.")] = Path(),
    virtual: Annotated[
        bool, typer.Option("--virtual", help="For the virtual tank, not a real one.")
    ] = False,
    force: Force = False,
) -> None:
    """Start a project for the loop: write a commented PROJECT.toml."""
    from reeftwin.workflows import init_project

    path = init_project(folder, virtual=virtual, force=force)
    print(f"Saved {path}")
    if not virtual:
        print(f"Fill in its [vehicle], or drop logs into {path.parent / 'inbox'}.")
    print("Then run reeftwin loop in its folder.")
