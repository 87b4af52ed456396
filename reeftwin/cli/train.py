from pathlib import Path
from typing import Annotated, Any

import typer

from reeftwin.cli.options import (
    Device,
    Force,
    Scheduler,
    Seed,
    switched_on,
)
from reeftwin.cli.output import print_table
from reeftwin.cli.training_options import with_training_options
from reeftwin.core.errors import ReeftwinError


@with_training_options
def command(
    task: str,
    options: dict[str, Any],
    out: Annotated[Path, typer.Option(metavar="POLICY", help="The folder to write.")],
    pixels: Annotated[
        int | None,
        typer.Option(min=8, max=512, metavar="N", help="Each way. [default: 64; 32 for classes]"),
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Learn from the camera with no teacher.")
    ] = False,
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="POLICY", help="Go on from this policy.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Actions to learn from.")
    ] = None,
    seed: Seed = 0,
    spread: Annotated[
        float | None,
        typer.Option(min=0, metavar="WIDTHS", help="Of the priors, to vary each vehicle by."),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Train so many seeds into --out, and compare them."),
    ] = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    force: Force = False,
) -> None:
    """Train a policy on a twin. After an interruption, the same command resumes."""
    from reeftwin.policies import compare, train, train_seeds
    from reeftwin.twin.camera import CameraSettings

    camera = CameraSettings(width=pixels, height=pixels) if pixels else None
    options |= switched_on(
        camera=camera, from_scratch=from_scratch, start_from=start_from, steps=steps
    )
    options |= {"seed": seed, "device": device, "force": force} | (
        {} if spread is None else {"spread": spread}
    )
    if seeds:
        folders = train_seeds(task, out, seeds, scheduler=scheduler, **options)
        result = compare(folders, fish=options.get("fish"), scheduler=scheduler)
        print(result.description(), end="\n\n")
        print_table(result.table())
        print(f"Saved {out}, with a policy for each seed")
    elif scheduler:
        raise ReeftwinError("--scheduler spreads seeds over its workers; give --seeds too")
    else:
        steps = train(task, out, **options).info.steps
        print(f"Saved {out} after {steps:,} steps, with its learning curve in curve.png")
