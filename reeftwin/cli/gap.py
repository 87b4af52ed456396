from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Figures, Force, Json, Report
from reeftwin.cli.output import print_json, print_table


def command(
    twin: Annotated[str, typer.Argument(metavar="TWIN", help="A twin file, von-benzon or wu.")],
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The runs to predict.")],
    horizon: Annotated[float, typer.Option(metavar="SECONDS", help="How far to predict.")] = 2.0,
    windows: Annotated[
        Path | None, typer.Option(metavar="FILE.parquet", help="Save a row for each window.")
    ] = None,
    report: Report = None,
    figures: Figures = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Measure how well a twin predicts runs."""
    from reeftwin.identification import gap

    result = gap(
        twin, runs, horizon=horizon, windows=windows, report=report, figures=figures, force=force
    )
    if json:
        print_json(result.summary())
        return
    print(result.description(), end="\n\n")
    print_table(result.table())
    for path in filter(None, (windows, report, figures)):
        print(f"Saved {path}")
