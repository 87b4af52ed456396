from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import (
    Episodes,
    Fish,
    FlownTank,
    FlownTwin,
    Force,
    Json,
    Perception,
    Scheduler,
    Seed,
)
from reeftwin.cli.output import print_json, print_table


def command(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="A folder that train made.")],
    twin: FlownTwin = None,
    tank: FlownTank = None,
    episodes: Episodes = None,
    seed: Seed = 0,
    perception: Perception = None,
    fish: Fish = None,
    scheduler: Scheduler = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="[default: a new POLICY-paths.png beside it]"),
    ] = None,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE.mp4", help="Film the first layout.")
    ] = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Compare a policy with the scripted expert, and plot their paths."""
    from reeftwin.core.files import unused_path
    from reeftwin.policies import evaluate

    plot = plot or unused_path(Path(f"{policy.resolve()}-paths.png"))
    result = evaluate(
        policy,
        twin=twin,
        tank=tank,
        episodes=episodes,
        seed=seed,
        perception=perception,
        fish=fish,
        scheduler=scheduler,
        plot=plot,
        video=video,
        force=force,
    )
    if json:
        print_json(result.summary() | {"plot": str(plot), "video": video and str(video)})
        return
    print(result.description(), end="\n\n")
    print_table(result.table())
    for path in filter(None, (plot, video)):
        print(f"Saved {path}")
