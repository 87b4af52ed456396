from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force


def command(
    video: Annotated[Path, typer.Argument(metavar="VIDEO", help="Any that FFmpeg reads.")],
    model: Annotated[
        Path, typer.Option("--model", metavar="MODEL", help="From perceive train --detect.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: VIDEO-count beside it]")
    ] = None,
    force: Force = False,
) -> None:
    """Count the fish in each frame of a video."""
    from reeftwin.perception import count

    out = out or video.with_name(f"{video.stem}-count")
    counts = count(video, model, out, force=force)["count"]
    spread = f"from {counts.min()} to {counts.max()}"
    print(f"A median of {counts.median():g} in {len(counts):,} frames, {spread}")
    print(f"Saved {out}, with counts.csv and counted.mp4")
