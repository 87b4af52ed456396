"""Does calibration pay? Three policies fly the same layouts of the virtual tank. Simulated.

    python benchmarks/calibration_pays.py OUT [SEED...]

Whatever OUT holds already is used again, also from tank_loop.py.
"""

import sys
from pathlib import Path

from tank_loop import Lab, describe

from reeftwin.hil.virtual_tank import spawn_tank

LAYOUTS = 5
WIDE = 1.0  # The whole width of each prior; `train` uses a quarter.


def main(out: Path, seeds: list[int]) -> None:
    with spawn_tank() as tank:
        lab = Lab(out, tank)
        guessed = {"published": lab.policy("published"), "wide": lab.policy("wide", spread=WIDE)}
        flights = {name: [] for name in (*guessed, "calibrated")}
        for seed in seeds:
            for name, policy in (guessed | {"calibrated": lab.calibrated(seed)}).items():
                flights[name] += lab.flights(policy, seed, LAYOUTS)
                describe(f"seed {seed}, {name}", flights[name][-LAYOUTS:])
        for name, flown in flights.items():
            describe(name, flown)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(seed) for seed in sys.argv[2:]] or [11, 12, 13, 14, 15])
