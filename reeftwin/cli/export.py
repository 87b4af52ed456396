from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force
from reeftwin.core.errors import ReeftwinError


def command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="TWIN|POLICY", help="A twin file, von-benzon, wu or a policy's folder."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="[default: TWIN-export or POLICY.onnx, here]"),
    ] = None,
    force: Force = False,
) -> None:
    """Write a twin as models for MuJoCo and Gazebo, or a policy as ONNX."""
    if Path(source).is_dir():
        from reeftwin.policies import export_policy

        model = export_policy(source, out or f"{Path(source).resolve().name}.onnx", force=force)
        print(f"Saved {model}")
        return
    from reeftwin.twin.export import GAZEBO_FOLDER, MJCF_FILE, export_twin
    from reeftwin.twin.twin import BUILT_IN

    if source not in BUILT_IN and not Path(source).exists():
        names = ", ".join(BUILT_IN)
        raise ReeftwinError(f"{source}: no such twin file or policy; the built-in twins: {names}")
    folder = export_twin(source, out or f"{Path(source).stem}-export", force=force)
    print(f"Saved {folder / MJCF_FILE} for MuJoCo, and {folder / GAZEBO_FOLDER} for Gazebo")
    print("Each model opens with a list of what it can't express.")
