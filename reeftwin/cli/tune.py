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
    Episodes,
    Fish,
    Force,
    GrabRule,
    Gripper,
    Json,
    Memory,
    Obs,
    RecipeFile,
    Reef,
    Scheduler,
    Seed,
    Species,
    Storage,
    TaskName,
    TrainingTank,
    TrainingTwin,
    switched_on,
)
from reeftwin.cli.output import print_json, print_table
from reeftwin.core.errors import ReeftwinError


def command(
    task: TaskName,
    out: Annotated[
        Path, typer.Option(metavar="RECIPE.toml", help="Where to save the best settings.")
    ] = Path("recipe.toml"),
    twin: TrainingTwin = None,
    tank: TrainingTank = None,
    algo: Algo = None,
    obs: Obs = None,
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
    recipe: RecipeFile = None,
    trials: Annotated[int, typer.Option(min=1, metavar="N", help="Trainings to try.")] = 24,
    steps: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="For each. [default: a quarter of train's]"),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="METRIC=VALUE", help="Seek this in place of success; repeatable."),
    ] = None,
    episodes: Episodes = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    storage: Storage = None,
    device: Device = "cpu",
    json: Json = False,
    force: Force = False,
) -> None:
    """Search for hyperparameters and reward weights. The same command resumes."""
    from reeftwin.policies import tune
    from reeftwin.policies.recipe import options_over

    try:
        targets = {
            name.strip(): float(value) for name, value in (each.split("=") for each in target or ())
        }
    except ValueError:
        raise ReeftwinError("--target takes METRIC=VALUE, as in milling=0.7") from None
    result = tune(
        task,
        out,
        trials=trials,
        episodes=episodes,
        targets=targets,
        seed=seed,
        scheduler=scheduler,
        storage=storage,
        device=device,
        force=force,
        **options_over(
            recipe,
            {"discrete": discrete, "dof": dof, "current": current}
            | switched_on(
                reef=reef, gripper=gripper, cage=cage, species=species, grab_rule=grab_rule
            ),
            **switched_on(actor_attention=actor_attention, memory=memory, curiosity=curiosity),
            curriculum=curriculum,
            fish=fish,
            demonstrations=demonstrations,
            twin=twin,
            tank=tank,
            algo=algo,
            obs=obs,
            agents=agents,
            steps=steps,
        ),
    )
    if json:
        print_json(result.summary())
        return
    print(result.description(), end="\n\n")
    print_table(result.table())
    print(f"Saved {out}, for reeftwin train --recipe")
