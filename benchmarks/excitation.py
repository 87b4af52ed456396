"""`record --excite` on many vehicles of the virtual tank: does any touch anything? Simulated.

python benchmarks/excitation.py [FIRST_SEED COUNT]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from reeftwin.hil.virtual_tank import TankSettings, spawn_tank

SPEED = 6
DRIFT_SECONDS = 3.0


def main(first: int = 100, count: int = 50) -> None:
    from reeftwin.hil import record

    finished = touched = 0
    with spawn_tank() as tank, tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            tank.restart(TankSettings(seed=seed, layout=seed, speed=SPEED))
            links, out = (tank.vehicle_url, tank.mocap_address), Path(folder) / "run"
            ending = record(
                *links, out, excite=True, tank=tank.tank, confirm=None, force=True
            ).ending
            tank.wait(DRIFT_SECONDS)
            trace = tank.trace()
            # Left alone for longer, a buoyant vehicle floats up, whatever was flown.
            disarmed = trace.time[trace.armed > 0].max()
            contacts = trace.time[trace.touching | trace.at_surface] - disarmed
            contact = bool((contacts < DRIFT_SECONDS).any())
            when = f" (first {contacts.min():+.1f} s from disarming)" if len(contacts) else ""
            tilt = np.degrees(2 * np.arcsin(np.hypot(trace.qx, trace.qy))).max()
            print(f"seed {seed}: {ending.reason}; contact {contact}{when}; tilt {tilt:.0f}°")
            sys.stdout.flush()
            finished, touched = finished + ending.planned, touched + contact
    print(f"{finished} of {count} finished; {touched} touched a wall, the floor or the surface")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
