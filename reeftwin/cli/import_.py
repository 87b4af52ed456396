from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="CSV or Parquet tables of one dive, on one clock."),
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder to write.")],
    map: Annotated[
        Path | None,
        typer.Option("--map", metavar="MAP.toml", help="Other column names, units or frames."),
    ] = None,
    force: Force = False,
) -> None:
    """Turn the logs of one dive into a run."""
    from reeftwin.datasets import import_run

    run = import_run(files, out, map=map, force=force)
    print(f"{out}: {run.duration:.1f} s")
    for stream, table in run.streams.items():
        lost = int(table.isna().any(axis=1).sum())
        print(f"  {stream}: {len(table):,} samples" + (f", {lost:,} lost" if lost else ""))
