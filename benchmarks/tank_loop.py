"""The whole loop in the virtual tank, over sockets: record, identify, train and fly. Simulated.

    python benchmarks/tank_loop.py OUT [SEED...]

Whatever OUT holds already is used again, so an interrupted run goes on where it was.
"""

import gc
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from reeftwin.hil.virtual_tank import SpawnedTank, TankSettings, spawn_tank

LAYOUTS = 20
DIVE_SPEED = 3
FLIGHT_SPEED = 2.5  # The computer's own delays count this many times over.


class Lab:
    """It imports the library late, or the tank's process would load torch too."""

    def __init__(self, out: Path, tank: SpawnedTank) -> None:
        self.out, self.tank = out, tank

    def policy(self, name: str, **options: object) -> Path:
        from reeftwin.policies import train

        if not (self.out / name).exists():
            self.tank.restart(TankSettings(speed=0.01))
            train("coral", self.out / name, **options)
        return self.out / name

    def calibrated(self, seed: int) -> Path:
        from reeftwin.hil import record
        from reeftwin.identification import identify

        tank, dive, twin = self.tank, self.out / f"dive-{seed}", self.out / f"twin-{seed}"
        if not twin.exists():
            self._restart(seed=seed, speed=DIVE_SPEED)
            links = tank.vehicle_url, tank.mocap_address
            record(*links, dive, excite=True, tank=tank.tank, confirm=None, force=True)
            tank.restart(TankSettings(speed=0.01))
            print(identify(dive, twin, force=True).gap_table(), flush=True)
        return self.policy(f"policy-{seed}", twin=twin)

    def flight(self, policy: Path, name: str, **settings: float) -> dict:
        from reeftwin.hil import fly

        tank, result = self.tank, self.out / f"{name}.json"
        if not result.exists():
            self._restart(**{"speed": FLIGHT_SPEED, **settings})
            links = tank.vehicle_url, tank.mocap_address, tank.tank
            summary = fly(policy, *links, self.out / name, confirm=None, force=True).summary()
            result.write_text(json.dumps(summary | {"touched": bool(tank.trace().touching.any())}))
        return json.loads(result.read_text())

    def flights(self, policy: Path, seed: int, layouts: int) -> list[dict]:
        return [
            self.flight(policy, f"{policy.name}-{seed}-{layout}", seed=seed, layout=layout)
            for layout in range(1, layouts + 1)
        ]

    def _restart(self, **settings: float) -> None:
        gc.collect()  # Or a fit's garbage could stall the flight, which runs in this process.
        self.tank.restart(TankSettings(**settings))


def describe(label: str, flights: list[dict]) -> None:
    flown = pd.DataFrame([each["metrics"] for each in flights if each["metrics"]])
    p95 = np.array([each["path_error"]["p95"] for each in flights if each["path_error"]])
    clean = flown.query("clean_success == 1")
    print(
        f"{label}: {len(clean)} of {len(flights)} clean, in {clean['seconds'].mean():.1f} s, "
        f"{flown['delivered'].sum():.0f} delivered, "
        f"{flown['unhealthy_touched'].sum():.0f} unhealthy touched, "
        f"{sum(each['touched'] for each in flights)} contacts; path_error p95: median "
        f"{np.median(p95):.1f} mm, worst {p95.max():.1f} mm, {(p95 <= 35).sum()} within 35 mm",
        *{each["ended"] for each in flights if not each["completed"]},
        sep="\n  ",
        flush=True,
    )


def main(out: Path, seeds: list[int]) -> None:
    with spawn_tank() as tank:
        lab = Lab(out, tank)
        for seed in seeds:
            describe(f"seed {seed}", lab.flights(lab.calibrated(seed), seed, LAYOUTS))
        describe("uncalibrated", lab.flights(lab.policy("published"), seeds[0], LAYOUTS))
        crowd = {"seed": seeds[0], "healthy": 5, "unhealthy": 5, "speed": 1}
        crowded = lab.flight(lab.calibrated(seeds[0]), f"five-{seeds[0]}", **crowd)
        describe(f"seed {seeds[0]}, five and five in real time", [crowded])
        print(f"  pose to sticks, 99th percentile: {crowded['loop_delay_p99_ms']:.2f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(seed) for seed in sys.argv[2:]] or [11, 12, 13])
