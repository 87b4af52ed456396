"""A designed minute against a minute of the default manoeuvre, in the virtual tank. Simulated.

    python benchmarks/design_in_tank.py [SEED...]

As design_variance.py, but over sockets and with effects that the twin lacks. Each minute is flown
once and fitted alone and with the first, so the variance is the ensemble's own estimate.
"""

import dataclasses
import gc
import sys
import tempfile
from pathlib import Path

import numpy as np

from reeftwin.hil.virtual_tank import TankSettings, spawn_tank

SECONDS, SPEED = 60, 4


def main(seeds: list[int]) -> None:
    # Not at the top, or the tank's process would load them too.
    from design_variance import mean_square, predictions, print_ratios

    from reeftwin.hil import record
    from reeftwin.identification import design, gap, identify

    def dive(name: str, tank_seed: int, **manoeuvre):
        """The run without its pulses and its way to the start, and how hard it was flown."""
        tank.restart(TankSettings(seed=tank_seed, speed=SPEED))
        gc.collect()  # Or a fit's garbage could stall the flight, which runs in this process.
        links, out = (tank.vehicle_url, tank.mocap_address), Path(folder) / name
        options = {"tank": tank.tank, "seconds": SECONDS, "confirm": None, "force": True}
        recorded = record(*links, out, excite=True, **options, **manoeuvre)
        trace, run = tank.trace().query("armed > 0"), recorded.run
        tank.restart(TankSettings(speed=0.01))
        if not recorded.ending.planned:
            sys.exit(f"seed {tank_seed}, {name}: {recorded.ending.reason}")
        start = run.start + run.duration - SECONDS - 3
        streams = {stream: table.query(f"time >= {start}") for stream, table in run.streams.items()}
        velocity = np.gradient(trace[["x", "y", "z"]].to_numpy(), trace.time, axis=0)
        return dataclasses.replace(run, streams=streams), {
            "tilt": np.degrees(2 * np.arcsin(np.hypot(trace.qx, trace.qy))).max(),
            "speed": np.linalg.norm(velocity, axis=1).max(),
            "pwm": (trace.filter(like="pwm") - 1500).abs().max(axis=None),
            "touched": (trace.touching | trace.at_surface).any(),
        }

    rows = []
    with spawn_tank() as tank, tempfile.TemporaryDirectory() as folder:
        for tank_seed in seeds:
            first, unseen = (
                dive("first", tank_seed, seed=1)[0],
                dive("unseen", tank_seed, seed=2)[0],
            )
            plan = design(identify(first, trials=1).twin)
            for name, manoeuvre in {"default": {"seed": 3}, "designed": {"plan": plan}}.items():
                run, peaks = dive(name, tank_seed, **manoeuvre)
                for fitted, runs in {"alone": [run], "with the first": [first, run]}.items():
                    twin = identify(runs, trials=1).twin
                    members = predictions(twin.members, unseen)
                    row = {"fitted": fitted, "seed": tank_seed, "manoeuvre": name}
                    row |= mean_square(members - members.mean(axis=0))
                    rows.append(row | {"gap": gap(twin, unseen).position_mm} | peaks)
    print_ratios(rows, "fitted")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [34, 35, 36])
