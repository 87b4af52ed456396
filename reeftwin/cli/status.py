from pathlib import Path
from typing import Annotated, Any

import typer

from reeftwin.cli.options import Force, Json, ProjectFile
from reeftwin.cli.output import print_json, print_table


def command(
    project: ProjectFile = Path("PROJECT.toml"),
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the gap over the rounds.")
    ] = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Show a project's rounds, its gap over time, and what made each twin and policy."""
    from reeftwin.workflows import status

    result = status(project, plot=plot, force=force)
    if json:
        print_json(result.summary())
        return
    print_rounds(result)
    if lineage := result.lineage():
        print("", *lineage, sep="\n")
    if plot:
        print(f"Saved {plot}")


def print_rounds(status: Any) -> None:
    print(status.description())
    if status.ledger.rounds:
        print()
        print_table(status.table())
    for line in status.findings():
        print(line)
