from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import (
    VIDEOS,
    Configuration,
    Force,
    LowVoltage,
    MarkerRotation,
    Mix,
    Mocap,
    Seed,
    SystemId,
    Vehicle,
    Yes,
)
from reeftwin.core.errors import ReeftwinError


def command(
    vehicle: Vehicle,
    mocap: Mocap,
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder to write.")],
    seconds: Annotated[
        float | None, typer.Option(metavar="N", help="[default: until Ctrl-C; 90 with --excite]")
    ] = None,
    excite: Annotated[
        bool, typer.Option("--excite", help="Arm, and fly the identification manoeuvre.")
    ] = False,
    plan: Annotated[
        Path | None, typer.Option(metavar="PLAN.json", help="From `design`: fly this instead.")
    ] = None,
    tank: Annotated[Path | None, typer.Option(metavar="TANK.toml", help="Needed to arm.")] = None,
    camera: Annotated[str | None, typer.Option(metavar="SOURCE", help=VIDEOS)] = None,
    body: Annotated[str | None, typer.Option(metavar="NAME", help="The vehicle's, in QTM.")] = None,
    marker_rotation: MarkerRotation = None,
    configuration: Configuration = None,
    mix_configurations: Mix = False,
    seed: Seed = 0,
    system_id: SystemId = 255,
    low_voltage: LowVoltage = 13.0,
    yes: Yes = False,
    force: Force = False,
) -> None:
    """Record a run while a pilot flies, or fly an identification manoeuvre."""
    from reeftwin.hil.recording import record
    from reeftwin.hil.safety.limits import SafetyLimits
    from reeftwin.hil.sortie import ask_in_terminal

    result = record(
        vehicle,
        mocap,
        out,
        seconds=seconds,
        excite=excite,
        plan=plan,
        tank=tank,
        camera=camera,
        body=body,
        marker_rotation=marker_rotation,
        configuration=configuration,
        mix_configurations=mix_configurations,
        seed=seed,
        system_id=system_id,
        limits=SafetyLimits.checked({"low_voltage": low_voltage}, "record"),
        confirm=None if yes else ask_in_terminal,
        force=force,
    )
    print(f"Saved {out}{' (simulated)' * result.simulated}: {result.ending.reason}")
    if not result.ending.planned:
        raise ReeftwinError(f"stopped early: {result.ending.reason}")
