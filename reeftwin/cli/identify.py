from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Figures, Force, Json, Mix, Report, Scheduler, Seed, Storage
from reeftwin.cli.output import print_json, print_table


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The runs to fit.")],
    out: Annotated[Path, typer.Option(metavar="TWIN.json", help="Where to save the twin.")],
    validate: Annotated[
        list[Path] | None, typer.Option(metavar="RUN", help="A run to test on. Repeat for more.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TWIN", help="The twin to continue from.")
    ] = None,
    known: Annotated[
        Path | None, typer.Option(metavar="KNOWN.toml", help="What was weighed or measured.")
    ] = None,
    mix_configurations: Mix = False,
    seed: Seed = 0,
    trials: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many models and starts to try.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Threads. By default, one for each core.")
    ] = None,
    scheduler: Scheduler = None,
    storage: Storage = None,
    report: Report = None,
    figures: Figures = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Fit a twin to runs."""
    from reeftwin.core.studies import study_file
    from reeftwin.identification import identify
    from reeftwin.twin.sections import scene_table

    result = identify(
        runs,
        out,
        validate=validate or (),
        start=start,
        known=known,
        mix_configurations=mix_configurations,
        seed=seed,
        trials=trials,
        workers=workers,
        scheduler=scheduler,
        storage=storage,
        report=report,
        figures=figures,
        force=force,
    )
    if json:
        print_json(result.summary())
        return
    print_table(result.parameter_table())
    if result.twin.scene and len(scene := scene_table(result.twin.scene)):
        print_table(scene)
    print(*result.findings(), sep="\n", end="\n\n")
    print("Median gap after 2 s" + (" (simulated):" if result.twin.simulated else ":"))
    print_table(result.gap_table())
    for path in filter(None, (out, None if storage else study_file(out), report, figures)):
        print(f"Saved {path}")
