"""The `reeftwin` command. Each module imports the library only when it runs, to start quickly."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli import (
    check,
    compare,
    count,
    demo,
    design,
    evaluate,
    export,
    fly,
    gap,
    identify,
    import_,
    init,
    loop,
    perceive,
    record,
    status,
    synthesize,
    tank,
    teleop,
    train,
    tune,
    view,
    virtual_tank,
)
from reeftwin.core.errors import ReeftwinError

app = typer.Typer(
    help="Calibrate a digital twin of an underwater robot, and train policies on it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS = (
    demo,
    init,
    loop,
    status,
    import_,
    record,
    tank,
    check,
    identify,
    gap,
    design,
    train,
    tune,
    evaluate,
    compare,
    view,
    teleop,
    export,
    fly,
    virtual_tank,
    synthesize,
    count,
)
for module in _COMMANDS:
    app.command(module.__name__.rpartition(".")[2].rstrip("_").replace("_", "-"))(module.command)
app.add_typer(perceive.app, name="perceive")


@app.callback()
def _before_any_command(
    tasks: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.py", help="Run this first, to add your tasks."),
    ] = None,
) -> None:
    for path in tasks or ():
        from reeftwin.policies.tasks import load_tasks

        load_tasks(path)


def main() -> None:
    try:
        app(prog_name="reeftwin")
    except (ReeftwinError, OSError) as error:
        # A database's URL may have been typed where a file's name belongs.
        print("error:", re.sub(r"(:/+[^:/@\s]*):\S*@", r"\1:***@", str(error)), file=sys.stderr)
        sys.exit(1)
