from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import (
    Agents,
    Force,
    Gripper,
    Reef,
    Seed,
    TaskName,
    TrainingTank,
    TrainingTwin,
    switched_on,
)


def command(
    task: TaskName,
    out: Annotated[Path, typer.Option(metavar="DATA", help="The folder to write.")],
    images: Annotated[int, typer.Option(min=1, metavar="N", help="How many.")] = 8000,
    pixels: Annotated[int, typer.Option(min=8, max=2048, metavar="N", help="Each way.")] = 128,
    twin: TrainingTwin = None,
    tank: TrainingTank = None,
    agents: Agents = None,
    gripper: Gripper = False,
    reef: Reef = False,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Draw labelled images of a task's scene, in COCO's format."""
    from reeftwin.workflows.synthesis import synthesize

    settings = switched_on(agents=agents, gripper=gripper, reef=reef)
    annotations = synthesize(
        task,
        out,
        images=images,
        pixels=pixels,
        twin=twin,
        tank=tank,
        settings=settings,
        seed=seed,
        force=force,
    )
    print(f"Saved {images:,} synthetic images, with their labels in {annotations}")
