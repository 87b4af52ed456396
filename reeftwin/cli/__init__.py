"""The `reeftwin` command. Each module imports the library only when it runs, to start quickly."""

import sys

import typer

from reeftwin.cli import import_
from reeftwin.core.errors import ReeftwinError

app = typer.Typer(
    help="Calibrate a digital twin of an underwater robot, and train policies on it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("import")(import_.command)


@app.callback()
def _keep_subcommands() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="reeftwin")
    except (ReeftwinError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
