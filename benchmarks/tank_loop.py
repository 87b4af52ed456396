"""The whole loop in the virtual tank, over sockets: record, identify, train and fly. Simulated.

    python benchmarks/tank_loop.py OUT [SEED...]

Whatever OUT holds already is used again, so an interrupted run goes on where it was.
"""

import json
import sys
from pathlib import Path

import numpy as np

from reeftwin.hil.virtual_tank import TankSettings, spawn_tank

LAYOUTS = 20
DIVE_SPEED = 5
FLIGHT_SPEED = 2.5  # The computer's own delays count this many times over.


def main(out: Path, seeds: list[int]) -> None:
    from reeftwin.hil import fly, record  # Not at the top, or the tank's process would load torch.
    from reeftwin.identification import identify
    from reeftwin.policies import train

    def flight(policy: Path, name: str, **settings: float) -> dict:
        result = out / f"{name}.json"
        if not result.exists():
            tank.restart(TankSettings(**{"speed": FLIGHT_SPEED, **settings}))
            links = tank.vehicle_url, tank.mocap_address, tank.tank
            summary = fly(policy, *links, out / name, confirm=None, force=True).summary()
            result.write_text(json.dumps(summary | {"touched": bool(tank.trace().touching.any())}))
        return json.loads(result.read_text())

    def describe(label: str, flights: list[dict]) -> None:
        flown = [each for each in flights if each["metrics"]]
        p95 = np.array([each["path_error"]["p95"] for each in flown])
        print(
            f"{label}: {sum(each['completed'] for each in flights)} of {len(flights)} completed, "
            f"{sum(each['metrics']['delivered'] for each in flown):.0f} delivered, "
            f"{sum(each['metrics']['unhealthy_touched'] for each in flown):.0f} unhealthy touched, "
            f"{sum(each['touched'] for each in flights)} contacts; path_error p95: median "
            f"{np.median(p95):.1f} mm, worst {p95.max():.1f} mm, {(p95 <= 35).sum()} within 35 mm",
            *{each["ended"] for each in flights if not each["completed"]},
            sep="\n  ",
            flush=True,
        )

    with spawn_tank() as tank:
        if not (out / "uncalibrated").exists():
            train("coral", out / "uncalibrated")
        for seed in seeds:
            dive, twin, policy = (out / f"{name}-{seed}" for name in ("dive", "twin", "policy"))
            if not policy.exists():
                tank.restart(TankSettings(seed=seed, speed=DIVE_SPEED))
                links = tank.vehicle_url, tank.mocap_address
                record(*links, dive, excite=True, tank=tank.tank, confirm=None, force=True)
                tank.restart(TankSettings(speed=1))
                print(identify(dive, twin, force=True).gap_table(), flush=True)
                train("coral", policy, twin=twin)
        for policy_name, flown_on in (("policy-{}", seeds), ("uncalibrated", seeds[:1])):
            for seed in flown_on:
                each = out / policy_name.format(seed)
                flights = [
                    flight(each, f"{each.name}-{seed}-{layout}", seed=seed, layout=layout)
                    for layout in range(1, LAYOUTS + 1)
                ]
                describe(f"seed {seed}, {each.name}", flights)
        for seed in seeds[:1]:
            crowded = flight(
                out / f"policy-{seed}", f"five-{seed}", seed=seed, healthy=5, unhealthy=5, speed=1
            )
            describe(f"seed {seed}, five and five in real time", [crowded])
            print(f"  pose to sticks, 99th percentile: {crowded['loop_delay_p99_ms']:.2f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(seed) for seed in sys.argv[2:]] or [11, 12, 13])
