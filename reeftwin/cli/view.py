from typing import Annotated

import typer

from reeftwin.cli.options import FlownTank, FlownTwin, Seed


def command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="POLICY|TASK", help="A folder that train made, or a task for its expert to fly."
        ),
    ] = "coral",
    twin: FlownTwin = None,
    tank: FlownTank = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="[default: until you close it]")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Watch a policy fly, in MuJoCo's viewer. Space pauses, and Enter starts a new layout."""
    from reeftwin.policies import view

    view(source, twin=twin, tank=tank, episodes=episodes, seed=seed)
