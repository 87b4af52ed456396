"""Three vehicles in the virtual tank, in real time and over sockets. Simulated.

    python benchmarks/team_flights.py POLICY [--gps] [LAYOUT...]

The tank has seed 11, so train POLICY on a twin of that seed's first vehicle. The others differ.
"""

import itertools
import sys
import tempfile

import numpy as np

from reeftwin.hil.virtual_tank import TankSettings, spawn_tank


def main(folder: str, gps: bool, layouts: list[int]) -> None:
    from reeftwin.hil import fly
    from reeftwin.policies import load_policy

    policy = load_policy(folder)
    task, count = policy.info.setup.task, policy.info.setup.options.agents
    with spawn_tank(TankSettings(speed=0.01)) as tank, tempfile.TemporaryDirectory() as out:
        for layout in layouts:
            sources = {"gps_port": 0} if gps else {}
            tank.restart(TankSettings(seed=11, task=task, vehicles=count, layout=layout, **sources))
            links = tank.vehicle_urls, tank.gps_addresses or tank.mocap_address, tank.tank
            flight = fly(policy, *links, out, confirm=None, force=True, mix_configurations=True)
            traces = [tank.trace(vehicle=each) for each in range(count)]
            pairs = itertools.combinations(traces, 2)
            truth = {
                "touched": any(each.touching.any() for each in traces),
                "closest": min(float(np.hypot(a.x - b.x, a.y - b.y).min()) for a, b in pairs),
            }
            print(layout, flight.summary() | truth, flush=True)


if __name__ == "__main__":
    numbers = [int(each) for each in sys.argv[2:] if each != "--gps"]
    main(sys.argv[1], "--gps" in sys.argv, numbers or [1, 2, 3])
