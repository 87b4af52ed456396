from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A piloted tour of the tank.")],
    out: Annotated[Path, typer.Option(metavar="TANK.toml", help="The file to write.")],
    force: Force = False,
) -> None:
    """Draft a tank's description from a recording, for you to correct."""
    from reeftwin.hil.tank_draft import draft_tank

    draft_tank(run, out, force=force)
    print(out.read_text(encoding="utf-8"), f"Saved {out}", sep="\n")
