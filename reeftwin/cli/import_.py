import gc
from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Configuration, Force, MarkerRotation


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="One dive's .tlog, .BIN, QTM TSV, bag or tables."),
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder to write.")],
    map: Annotated[
        Path | None,
        typer.Option("--map", metavar="MAP.toml", help="Other column names, units or frames."),
    ] = None,
    body: Annotated[
        str | None, typer.Option(metavar="NAME", help="The vehicle's tracked body, or bag topic.")
    ] = None,
    world: Annotated[
        str | None,
        typer.Option(
            metavar="AXIS", help="Motion capture's vertical, such as y-up, if it is alone."
        ),
    ] = None,
    offset: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Motion-capture time less the vehicle's boot time."),
    ] = None,
    marker_rotation: MarkerRotation = None,
    configuration: Configuration = None,
    force: Force = False,
) -> None:
    """Turn the logs of one dive into a run."""
    # Searching the libraries for garbage, as they load and at exit, is a quarter of a short import.
    gc.disable()
    from reeftwin.datasets import import_run

    gc.freeze()
    gc.enable()

    run = import_run(
        files,
        out,
        map=map,
        body=body,
        world=world,
        offset=offset,
        marker_rotation=marker_rotation,
        configuration=configuration,
        force=force,
    )
    print(f"{out}: {run.duration:.1f} s")
    for stream, table in run.streams.items():
        lost = int(table.isna().any(axis=1).sum())
        print(f"  {stream}: {len(table):,} samples" + (f", {lost:,} lost" if lost else ""))
    if run.info.alignment:
        print(run.info.alignment.description())
    for note in run.info.notes:
        print(note)
