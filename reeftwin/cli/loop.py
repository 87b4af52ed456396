from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Json, ProjectFile, Scheduler, Storage
from reeftwin.cli.output import print_json
from reeftwin.cli.status import print_rounds


def command(
    project: ProjectFile = Path("PROJECT.toml"),
    rounds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="At most. [default: the project's]")
    ] = None,
    logs_only: Annotated[
        bool, typer.Option("--logs-only", help="Leave the vehicle alone, and use the inbox.")
    ] = False,
    scheduler: Scheduler = None,
    storage: Storage = None,
    json: Json = False,
) -> None:
    """Repeat record, identify, train, fly and gap. It goes on from wherever it was stopped."""
    from reeftwin.workflows import loop

    result = loop(project, rounds=rounds, logs_only=logs_only, scheduler=scheduler, storage=storage)
    if json:
        print_json(result.summary())
        return
    print_rounds(result)
    print(f"Stopped: {result.stopped}")
