"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

Force = Annotated[bool, typer.Option("--force", help="Replace an existing result.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed repeats a result.")]
_LINKS = "udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or a serial port."
_SOURCES = "QTM's HOST:PORT (22223), or an underwater GPS: http://HOST or nmea:HOST:PORT."
Vehicle = Annotated[str, typer.Option(metavar="URL", help=_LINKS)]
Vehicles = Annotated[list[str], typer.Option(metavar="URL", help=f"{_LINKS} One for each.")]
Mocap = Annotated[str, typer.Option("--mocap", "--gps", metavar="ADDRESS", help=_SOURCES)]
Mocaps = Annotated[
    list[str],
    typer.Option("--mocap", "--gps", metavar="ADDRESS", help=f"{_SOURCES} A GPS for each."),
]
Yes = Annotated[bool, typer.Option("--yes", help="Arm without asking.")]
SystemId = Annotated[int, typer.Option(min=1, max=255, help="The one that the vehicle obeys.")]
LowVoltage = Annotated[float, typer.Option(metavar="VOLTS", help="Stop below this.")]
MarkerRotation = Annotated[
    tuple[float, float, float] | None,
    typer.Option(metavar="ROLL PITCH YAW", help="Of the marker body on the vehicle, in degrees."),
]
Configuration = Annotated[
    str | None, typer.Option(metavar="NAME", help="Your name for its payload, ballast and markers.")
]
Mix = Annotated[bool, typer.Option("--mix-configurations", help="Allow ones that differ.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
]
Storage = Annotated[
    str | None, typer.Option(metavar="URL", help="Keep the study in this PostgreSQL database.")
]
FlownTwin = Annotated[
    str | None,
    typer.Option("--twin", metavar="TWIN", help="The vehicle to fly. [default: the policy's]"),
]
FlownTank = Annotated[
    Path | None, typer.Option(metavar="TANK.toml", help="[default: --twin's, or the policy's]")
]
Episodes = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="New layouts to try. [default: 200; 2 for school]"),
]
TaskName = Annotated[
    str,
    typer.Argument(
        metavar="TASK", help="coral, nursery, survey, cleanup, school, or one from --tasks."
    ),
]
TrainingTwin = Annotated[
    str | None,
    typer.Option("--twin", metavar="TWIN", help="A twin file, or wu. [default: von-benzon]"),
]
TrainingTank = Annotated[
    Path | None, typer.Option(metavar="TANK.toml", help="[default: the twin's, or the task's]")
]
Agents = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Vehicles. [default: the task's; 3 for a team's --algo]"),
]
Reef = Annotated[bool, typer.Option("--reef", help="Over the built-in reef, at sea.")]
Gripper = Annotated[bool, typer.Option("--gripper", help="For coral: work two real fingers.")]
Perception = Annotated[
    Path | None, typer.Option(metavar="MODEL", help="Give the policy this network's classes.")
]
Fish = Annotated[
    str | None, typer.Option(metavar="POLICY|boids", help="A school that swims before the camera.")
]
Cage = Annotated[
    str | None, typer.Option(metavar="NAME", help="For school: dense, the default, or sparse.")
]
Species = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="For school: salmon, yellowtail or sea_bream; repeatable."),
]
VIDEOS = "The vehicle's video: udp://HOST:PORT, rtsp://HOST:PORT/PATH or a file."
ProjectFile = Annotated[
    Path, typer.Argument(metavar="[PROJECT.toml]", help="The project's file, or its folder.")
]
Device = Annotated[
    str, typer.Option(metavar="NAME", help="Where the network learns: cpu, cuda or mps.")
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page on the twin and its gap.")
]
Figures = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save that page's plots and tables: PDF and CSV.")
]


def switched_on(**flags: object) -> dict[str, Any]:
    """Those that were given, so that the others keep a recipe's value or their default."""
    return {name: value for name, value in flags.items() if value}
