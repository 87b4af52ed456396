from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import (
    ActorAttention,
    Agents,
    Algo,
    Cage,
    Curiosity,
    Current,
    Curriculum,
    Demonstrations,
    Device,
    Discrete,
    Dof,
    Fish,
    Force,
    GrabRule,
    Gripper,
    Memory,
    Obs,
    RecipeFile,
    Reef,
    Scheduler,
    Seed,
    Species,
    TaskName,
    TrainingTank,
    TrainingTwin,
    switched_on,
)
from reeftwin.cli.output import print_table
from reeftwin.core.errors import ReeftwinError


def command(
    task: TaskName,
    out: Annotated[Path, typer.Option(metavar="POLICY", help="The folder to write.")],
    twin: TrainingTwin = None,
    tank: TrainingTank = None,
    algo: Algo = None,
    obs: Obs = None,
    pixels: Annotated[
        int | None,
        typer.Option(min=8, max=512, metavar="N", help="Each way. [default: 64; 32 for classes]"),
    ] = None,
    agents: Agents = None,
    discrete: Discrete = None,
    dof: Dof = None,
    reef: Reef = False,
    current: Current = None,
    gripper: Gripper = False,
    cage: Cage = None,
    species: Species = None,
    fish: Fish = None,
    grab_rule: GrabRule = False,
    actor_attention: ActorAttention = False,
    memory: Memory = False,
    curiosity: Curiosity = False,
    curriculum: Curriculum = None,
    demonstrations: Demonstrations = None,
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
    recipe: RecipeFile = None,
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
    from reeftwin.policies.recipe import options_over
    from reeftwin.twin.camera import CameraSettings

    options = options_over(
        recipe,
        {"discrete": discrete, "dof": dof, "current": current}
        | switched_on(reef=reef, gripper=gripper, cage=cage, species=species, grab_rule=grab_rule),
        **switched_on(actor_attention=actor_attention, memory=memory, curiosity=curiosity),
        curriculum=curriculum,
        fish=fish,
        demonstrations=demonstrations,
        twin=twin,
        tank=tank,
        algo=algo,
        obs=obs,
        camera=CameraSettings(width=pixels, height=pixels) if pixels else None,
        agents=agents,
        from_scratch=from_scratch or None,
        start_from=start_from,
        steps=steps,
        seed=seed,
        spread=spread,
        device=device,
        force=force,
    )
    if seeds:
        folders = train_seeds(task, out, seeds, scheduler=scheduler, **options)
        result = compare(folders, scheduler=scheduler)
        print(result.description(), end="\n\n")
        print_table(result.table())
        print(f"Saved {out}, with a policy for each seed")
    elif scheduler:
        raise ReeftwinError("--scheduler spreads seeds over its workers; give --seeds too")
    else:
        steps = train(task, out, **options).info.steps
        print(f"Saved {out} after {steps:,} steps, with its learning curve in curve.png")
