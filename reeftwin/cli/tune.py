from pathlib import Path
from typing import Annotated, Any

import typer

from reeftwin.cli.options import (
    Device,
    Episodes,
    Force,
    Json,
    Scheduler,
    Seed,
    Storage,
    switched_on,
)
from reeftwin.cli.output import print_json, print_table
from reeftwin.cli.training_options import with_training_options
from reeftwin.core.errors import ReeftwinError


@with_training_options
def command(
    task: str,
    options: dict[str, Any],
    out: Annotated[
        Path, typer.Option(metavar="RECIPE.toml", help="Where to save the best settings.")
    ] = Path("recipe.toml"),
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
        **options | switched_on(steps=steps),
    )
    if json:
        print_json(result.summary())
        return
    print(result.description(), end="\n\n")
    print_table(result.table())
    print(f"Saved {out}, for reeftwin train --recipe")
