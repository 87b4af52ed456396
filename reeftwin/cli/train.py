from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force, Seed


def command(
    task: Annotated[str, typer.Argument(metavar="TASK", help="coral, or one from --tasks.")],
    out: Annotated[Path, typer.Option(metavar="POLICY", help="The folder to write.")],
    twin: Annotated[
        str, typer.Option("--twin", metavar="TWIN", help="A twin file, von-benzon or wu.")
    ] = "von-benzon",
    tank: Annotated[
        Path | None,
        typer.Option(metavar="TANK.toml", help="[default: the twin's, or 6 x 3 x 1.5 m]"),
    ] = None,
    algo: Annotated[str, typer.Option(metavar="NAME", help="The algorithm: ppo.")] = "ppo",
    obs: Annotated[str, typer.Option(metavar="KIND", help="What it observes: state.")] = "state",
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Actions to learn from.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Train a policy on a twin."""
    from reeftwin.policies import train

    policy = train(
        task, out, twin=twin, tank=tank, algo=algo, obs=obs, steps=steps, seed=seed, force=force
    )
    print(f"Saved {out}, after {policy.info.steps:,} steps")
