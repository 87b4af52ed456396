from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Episodes, Fish, Force, Json, Scheduler, Seed
from reeftwin.cli.output import print_json, print_table


def command(
    policies: Annotated[
        list[Path], typer.Argument(metavar="POLICY...", help="Folders that train made.")
    ],
    twin: Annotated[
        str | None,
        typer.Option("--twin", metavar="TWIN", help="The vehicle. [default: the last policy's]"),
    ] = None,
    tank: Annotated[
        Path | None, typer.Option(metavar="TANK.toml", help="[default: --twin's, or that policy's]")
    ] = None,
    episodes: Episodes = None,
    seed: Seed = 0,
    fish: Fish = None,
    scheduler: Scheduler = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw their success and times.")
    ] = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Fly several policies on the same vehicle and layouts."""
    from reeftwin.policies import compare

    result = compare(
        policies,
        twin=twin,
        tank=tank,
        episodes=episodes,
        seed=seed,
        fish=fish,
        scheduler=scheduler,
        plot=plot,
        force=force,
    )
    if json:
        print_json(result.summary())
        return
    print(result.description(), end="\n\n")
    print_table(result.table())
    if plot:
        print(f"Saved {plot}")
