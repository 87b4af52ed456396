from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.output import print_table


def command(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Its folder. A second demo gets one of its own.")
    ] = Path("reeftwin-demo"),
) -> None:
    """Try the whole loop on a simulated vehicle, in a few minutes."""
    from reeftwin.workflows import demo

    result = demo(out)
    print("All of these figures are simulated.", end="\n\n")
    print_table(result.table)
    print(f"Report: {result.report}")
