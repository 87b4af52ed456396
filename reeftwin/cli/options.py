"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Force = Annotated[bool, typer.Option("--force", help="Replace an existing result.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed repeats a result.")]
Vehicle = Annotated[
    str,
    typer.Option(
        metavar="URL", help="udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT or a serial port."
    ),
]
Mocap = Annotated[str, typer.Option(metavar="HOST:PORT", help="QTM's address; its port is 22223.")]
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
Episodes = Annotated[int, typer.Option(min=1, metavar="N", help="New layouts to try.")]
TaskName = Annotated[str, typer.Argument(metavar="TASK", help="coral, or one from --tasks.")]
TrainingTwin = Annotated[
    str | None,
    typer.Option("--twin", metavar="TWIN", help="A twin file, or wu. [default: von-benzon]"),
]
TrainingTank = Annotated[
    Path | None, typer.Option(metavar="TANK.toml", help="[default: the twin's, or 6 x 3 x 1.5 m]")
]
Algo = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="ppo, sac or ippo. [default: ppo; sac for a teacher]"),
]
Obs = Annotated[str | None, typer.Option(metavar="KIND", help="state or camera. [default: state]")]
Agents = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Vehicles. [default: 1, or 3 for ippo]")
]
ProjectFile = Annotated[
    Path, typer.Argument(metavar="[PROJECT.toml]", help="The project's file, or its folder.")
]
Device = Annotated[
    str, typer.Option(metavar="NAME", help="Where the network learns: cpu, cuda or mps.")
]
RecipeFile = Annotated[
    Path | None,
    typer.Option(metavar="RECIPE.toml", help="Options, hyperparameters and the task's settings."),
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page on the twin and its gap.")
]
Figures = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save that page's plots and tables: PDF and CSV.")
]
