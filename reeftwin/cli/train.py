from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force, Seed


def command(
    task: Annotated[str, typer.Argument(metavar="TASK", help="coral, or one from --tasks.")],
    out: Annotated[Path, typer.Option(metavar="POLICY", help="The folder to write.")],
    twin: Annotated[
        str | None,
        typer.Option("--twin", metavar="TWIN", help="A twin file, or wu. [default: von-benzon]"),
    ] = None,
    tank: Annotated[
        Path | None,
        typer.Option(metavar="TANK.toml", help="[default: the twin's, or 6 x 3 x 1.5 m]"),
    ] = None,
    algo: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="ppo, sac or ippo. [default: ppo; sac for a teacher]"),
    ] = None,
    obs: Annotated[
        str | None, typer.Option(metavar="KIND", help="state or camera. [default: state]")
    ] = None,
    pixels: Annotated[
        int | None, typer.Option(min=8, max=512, metavar="N", help="Each way. [default: 64]")
    ] = None,
    agents: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Vehicles. [default: 1, or 3 for ippo]")
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Learn from the camera with no teacher.")
    ] = False,
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="POLICY", help="Go on from this policy.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Actions to learn from.")
    ] = None,
    seed: Seed = 0,
    spread: Annotated[
        float | None,
        typer.Option(min=0, metavar="WIDTHS", help="Of the priors, to vary each vehicle by."),
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="NAME", help="Where the network learns: cpu, cuda or mps.")
    ] = "cpu",
    force: Force = False,
) -> None:
    """Train a policy on a twin. After an interruption, the same command resumes."""
    from reeftwin.policies import train
    from reeftwin.twin.camera import CameraSettings

    policy = train(
        task,
        out,
        twin=twin,
        tank=tank,
        algo=algo,
        obs=obs,
        camera=CameraSettings(width=pixels, height=pixels) if pixels else None,
        agents=agents,
        from_scratch=from_scratch,
        start_from=start_from,
        steps=steps,
        seed=seed,
        spread=spread,
        device=device,
        force=force,
    )
    print(f"Saved {out} after {policy.info.steps:,} steps, with its learning curve in curve.png")
