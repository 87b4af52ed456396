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
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page on the twin and its gap.")
]
Figures = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save that page's plots and tables: PDF and CSV.")
]
