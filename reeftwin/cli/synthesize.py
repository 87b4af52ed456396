from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import (
    Agents,
    Cage,
    Fish,
    Force,
    Gripper,
    Reef,
    Seed,
    Species,
    TaskName,
    TrainingTank,
    TrainingTwin,
    switched_on,
)


def command(
    task: TaskName,
    out: Annotated[Path, typer.Option(metavar="DATA", help="The folder to write.")],
    images: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="[default: 8000; 3000 for school]")
    ] = None,
    pixels: Annotated[
        int | None,
        typer.Option(min=8, max=2048, metavar="N", help="Each way. [default: 128; 256 for school]"),
    ] = None,
    twin: TrainingTwin = None,
    tank: TrainingTank = None,
    agents: Agents = None,
    gripper: Gripper = False,
    cage: Cage = None,
    species: Species = None,
    fish: Fish = None,
    reef: Reef = False,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Draw labelled images of a task's scene, in COCO's format."""
    from reeftwin.workflows.synthesis import synthesize

    settings = switched_on(agents=agents, gripper=gripper, cage=cage, species=species, reef=reef)
    annotations = synthesize(
        task,
        out,
        images=images,
        pixels=pixels,
        fish=fish,
        twin=twin,
        tank=tank,
        settings=settings,
        seed=seed,
        force=force,
    )
    print(f"Saved {out}: synthetic images, with their labels in {annotations}")
