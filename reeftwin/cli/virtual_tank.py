from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from reeftwin.cli.options import Force, Seed
from reeftwin.core.errors import ReeftwinError


def command(
    vehicle_port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="PORT", help="UDP, for MAVLink.")
    ],
    mocap_port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="PORT", help="TCP, for QTM.")
    ],
    describe: Annotated[
        Path | None, typer.Option(metavar="TANK.toml", help="Write the tank's description.")
    ] = None,
    seed: Seed = 0,
    layout: Annotated[
        int, typer.Option(min=0, metavar="N", help="Places the objects and the vehicle.")
    ] = 0,
    speed: Annotated[float, typer.Option(metavar="FACTOR", help="Over real time.")] = 1.0,
    vehicles: Annotated[int, typer.Option(metavar="N", help="On that port and the next.")] = 1,
    task: Annotated[
        str | None, typer.Option("--task", metavar="TASK", help="Have its tank and its objects.")
    ] = None,
    gripper: Annotated[bool, typer.Option("--gripper", help="On output 9.")] = False,
    video_port: Annotated[
        int | None, typer.Option(metavar="PORT", help="UDP, to send H.264 video to.")
    ] = None,
    gps_port: Annotated[
        int | None, typer.Option(metavar="PORT", help="TCP, for Water Linked's HTTP API.")
    ] = None,
    nmea_port: Annotated[
        int | None, typer.Option(metavar="PORT", help="UDP, to send NMEA positions to.")
    ] = None,
    healthy: Annotated[int, typer.Option(min=0, metavar="N", help="Healthy corals.")] = 1,
    unhealthy: Annotated[int, typer.Option(min=0, metavar="N", help="Unhealthy corals.")] = 0,
    ballast: Annotated[float, typer.Option(metavar="KG", help="Of lead, to add.")] = 0.0,
    weak_motor: Annotated[
        tuple[int, float] | None,
        typer.Option(metavar="N SHARE", help="A motor, and the share of its thrust that is left."),
    ] = None,
    mocap_rate: Annotated[int, typer.Option(metavar="HZ", help="QTM's frame rate.")] = 100,
    marker_rotation: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="ROLL PITCH YAW", help="Degrees. [default: drawn from the seed]"),
    ] = None,
    parameter: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="One of ArduSub's; repeatable.")
    ] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME@SECONDS[:VALUE]",
            help="After the first arming, or @start+SECONDS; repeatable. Such as leak@10.",
        ),
    ] = None,
    sitl: Annotated[
        bool,
        typer.Option("--sitl", help="Serve physics to ArduSub SITL on --vehicle-port (its 9002)."),
    ] = False,
    force: Force = False,
) -> None:
    """Serve simulated vehicles and their tracking on 127.0.0.1, until Ctrl-C."""
    from reeftwin.hil.virtual_tank import Links, TankSettings, virtual_tank

    if any("=" not in each for each in parameter or ()):
        raise ReeftwinError("--parameter takes NAME=VALUE, as in FS_PILOT_TIMEOUT=0.5")
    values = {
        "seed": seed,
        "layout": layout,
        "speed": speed,
        "vehicles": vehicles,
        "task": task,
        "gripper": gripper,
        "video_port": video_port,
        "gps_port": gps_port,
        "nmea_port": nmea_port,
        "healthy": healthy,
        "unhealthy": unhealthy,
        "ballast": ballast,
        "weak_motors": dict([weak_motor] if weak_motor else []),
        "mocap_rate": mocap_rate,
        "marker_rotation": marker_rotation,
        "parameters": dict(each.split("=", 1) for each in parameter or ()),
        "faults": fault or (),
        "sitl": sitl,
    }

    def announce(links: Links) -> None:
        ports = links.vehicle_ports
        link = " ".join(f"--vehicle udpout:127.0.0.1:{port}" for port in ports)
        link = f"SITL's physics on UDP {ports[0]}," if sitl else link
        print(f"A simulated tank: {link} --mocap 127.0.0.1:{links.mocap_port}", flush=True)
        if video_port:
            print(f"Its video: --camera udp://127.0.0.1:{video_port}", flush=True)
        for addresses in zip(*links.gps, strict=True):
            print("Or in place of --mocap:", *(f"--gps {each}" for each in addresses), flush=True)

    with suppress(KeyboardInterrupt):
        virtual_tank(
            TankSettings.checked(values, ""),
            vehicle_port,
            mocap_port,
            describe,
            force=force,
            on_ready=announce,
            on_event=lambda time, text: print(f"{time:9.3f} s  {text}", flush=True),
        )
