from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import (
    VIDEOS,
    Configuration,
    Force,
    Json,
    LowVoltage,
    Mix,
    Mocaps,
    Perception,
    SystemId,
    Vehicles,
    Yes,
)
from reeftwin.cli.output import print_json
from reeftwin.core.errors import ReeftwinError


def command(
    policy: Annotated[Path, typer.Argument(metavar="POLICY", help="A folder that train made.")],
    vehicle: Vehicles,
    mocap: Mocaps,
    tank: Annotated[Path, typer.Option(metavar="TANK.toml", help="The walls and the objects.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The folder to write.")],
    perception: Perception = None,
    camera: Annotated[list[str] | None, typer.Option(metavar="SOURCE", help=VIDEOS)] = None,
    configuration: Configuration = None,
    mix_configurations: Mix = False,
    system_id: SystemId = 255,
    low_voltage: LowVoltage = 13.0,
    yes: Yes = False,
    json: Json = False,
    force: Force = False,
) -> None:
    """Fly a policy on the vehicle or a team, and record it."""
    from reeftwin.hil.flight import fly
    from reeftwin.hil.safety.limits import SafetyLimits
    from reeftwin.hil.sortie import ask_in_terminal

    flight = fly(
        policy,
        vehicle,
        mocap,
        tank,
        out,
        perception=perception,
        camera=camera or (),
        configuration=configuration,
        mix_configurations=mix_configurations,
        system_id=system_id,
        limits=SafetyLimits.checked({"low_voltage": low_voltage}, "fly"),
        confirm=None if yes else ask_in_terminal,
        force=force,
    )
    if json:
        print_json(flight.summary())
    else:
        for name, value in (flight.metrics or {}).items():
            print(f"{name}: {value:g}")
        if flight.path_error:
            print(
                "path_error:", ", ".join(f"{k} {mm:.0f} mm" for k, mm in flight.path_error.items())
            )
        print(f"Saved {out}{' (simulated)' * flight.simulated}: {flight.ending.reason}")
        if flight.plot:
            print(f"Paths: {flight.plot}")
    if not flight.ending.planned:
        raise ReeftwinError(f"stopped early: {flight.ending.reason}")
