from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force, Json, Mix, Seed
from reeftwin.cli.output import print_json, print_table


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The runs to fit.")],
    out: Annotated[Path, typer.Option(metavar="TWIN.json", help="Where to save the twin.")],
    validate: Annotated[
        list[Path] | None, typer.Option(metavar="RUN", help="A run to test on. Repeat for more.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TWIN", help="The twin to centre the priors on.")
    ] = None,
    known: Annotated[
        Path | None, typer.Option(metavar="KNOWN.toml", help="What was weighed or measured.")
    ] = None,
    mix_configurations: Mix = False,
    seed: Seed = 0,
    json: Json = False,
    force: Force = False,
) -> None:
    """Fit a twin to runs."""
    from reeftwin.identification import identify

    result = identify(
        runs,
        out,
        validate=validate or (),
        start=start,
        known=known,
        mix_configurations=mix_configurations,
        seed=seed,
        force=force,
    )
    if json:
        print_json(result.summary())
        return
    print_table(result.parameter_table())
    bounds = f"At a bound: {', '.join(result.at_bounds) or 'none'}"
    print(bounds, *result.left_out_lines(), sep="\n", end="\n\n")
    print("Median gap after 2 s" + (" (simulated):" if result.twin.simulated else ":"))
    print_table(result.gap_table())
    print(f"Saved {out}")
