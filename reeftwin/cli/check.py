import os
from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force, Json
from reeftwin.cli.output import print_json, print_table


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder that import made.")],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="[default: timeline.png in the run]")
    ] = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Tell whether a run is worth fitting, and plot its timeline."""
    from reeftwin.datasets import check

    usual = run / "timeline.png"
    wanted = os.access(run, os.W_OK) and (force or not usual.exists())
    quality = check(run, plot=plot or (usual if wanted else None), force=force)
    plot = plot or (usual if usual.exists() else None)
    summary = quality.summary()
    if json:
        print_json(summary | {"plot": plot and str(plot)})
        return
    print_table(quality.table().astype(object).fillna("-"))
    for label, key in (("Armed", "armed_seconds"), ("Under water", "submerged_seconds")):
        if summary[key] is not None:
            print(f"{label}: {summary[key]:.0f} s")
    print("Excited:", ", ".join(f"{a} {s:.0f} s" for a, s in quality.excited_seconds.items()))
    if quality.run.info.alignment:
        print(quality.run.info.alignment.description())
    print("", *quality.findings(), sep="\n")
    if plot:
        print(f"\nTimeline: {plot}")
