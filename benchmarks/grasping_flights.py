"""Grasping in the virtual tank, in real time and over sockets. Simulated.

    python benchmarks/grasping_flights.py POLICY [SEGMENTER]

A coral policy carries one coral. A cleanup policy on classes flies by the tank's H.264 stream.
"""

import socket
import sys
import tempfile

from reeftwin.hil.virtual_tank import TankSettings, spawn_tank


def main(policy: str, segmenter: str | None = None) -> None:
    from reeftwin.hil import fly

    scene, seeing = {"gripper": True, "unhealthy": 2}, {}
    if segmenter:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        scene = {"task": "cleanup", "video_port": port}
        seeing = {"perception": segmenter, "camera": f"udp://127.0.0.1:{port}"}
    with spawn_tank(TankSettings(speed=0.01)) as tank, tempfile.TemporaryDirectory() as out:
        for layout in (1, 2, 3):
            tank.restart(TankSettings(seed=11, layout=layout, **scene))
            links = tank.vehicle_url, tank.mocap_address, tank.tank
            flight = fly(policy, *links, out, confirm=None, force=True, **seeing)
            events = tank.events()["text"]
            truth = {
                "events": events[events.str.match("grasped|landed")].tolist(),
                "touched": bool(tank.trace().touching.any()),
                "last object": tank.layout.objects[-1, :2].round(3).tolist(),
            }
            print(layout, flight.summary() | truth, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
