from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force


def command(
    twin: Annotated[str, typer.Argument(metavar="TWIN", help="A twin file, von-benzon or wu.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="The folder to write. [default: TWIN-export, here]"),
    ] = None,
    force: Force = False,
) -> None:
    """Write a twin as models for MuJoCo and Gazebo."""
    from reeftwin.twin.export import GAZEBO_FOLDER, MJCF_FILE, export_twin

    folder = export_twin(twin, out or f"{Path(twin).stem}-export", force=force)
    print(f"Saved {folder / MJCF_FILE} for MuJoCo, and {folder / GAZEBO_FOLDER} for Gazebo")
    print("Each model opens with a list of what it can't express.")
