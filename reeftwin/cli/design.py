from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force, Seed


def command(
    twin: Annotated[str, typer.Argument(metavar="TWIN", help="A twin file, von-benzon or wu.")],
    out: Annotated[Path, typer.Option(metavar="PLAN.json", help="Where to save the plan.")],
    tank: Annotated[
        Path | None, typer.Option(metavar="TANK.toml", help="By default, the twin's own.")
    ] = None,
    seconds: Annotated[float, typer.Option(metavar="N", help="How long to fly.")] = 60.0,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Plan the manoeuvre that most reduces a twin's uncertainty."""
    from reeftwin.identification import design

    plan = design(twin, out, tank=tank, seconds=seconds, seed=seed, force=force)
    print(plan.description())
    print(f"Saved {out}. Fly it with: reeftwin record --excite --plan {out} ...")
