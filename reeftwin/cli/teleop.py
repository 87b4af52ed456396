from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Gripper, Seed, TaskName, TrainingTank, TrainingTwin, switched_on


def command(
    task: TaskName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to add each episode to.")],
    twin: TrainingTwin = None,
    tank: TrainingTank = None,
    gripper: Gripper = False,
    episodes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="[default: until you close it]")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Fly the twin by keyboard or gamepad, to make demonstrations for train."""
    from reeftwin.policies import teleop

    settings = switched_on(gripper=gripper)
    runs = teleop(task, out, twin=twin, tank=tank, settings=settings, episodes=episodes, seed=seed)
    print(f"Added {len(runs)} simulated runs to {out}, for reeftwin train --demonstrations")
