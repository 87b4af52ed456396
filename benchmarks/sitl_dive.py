"""Fit a dive of ArduSub's own simulator from PWM and poses alone, and predict the rest of it.

    python benchmarks/sitl_dive.py DATA/ardusub-sitl/dive.truth.csv

Its physics aren't ours. Its true parameters are those of ArduPilot's SIM_Submarine.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from reeftwin.datasets import import_run
from reeftwin.identification import identify

TRUE_DRAG_OVER_MASS = np.array([48.285, 62.081, 68.978]) / 10.5
SPLIT = 120.0  # In boot time. Steps and sweeps come before it, and the multisine after.
MAP = """
world = "z-down"
body = "forward-right-down"
ignore = ["velocity"]
columns = { time = "t_boot_s", x = "north", y = "east", z = "down" }
"""


def main(log: Path) -> None:
    table = pd.read_csv(log).drop(columns=["p", "q", "r"])
    early, runs = table["t_boot_s"] < SPLIT, []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "map.toml").write_text(MAP, encoding="utf-8")
        for name, rows in (("first", table[early]), ("rest", table[~early])):
            rows.to_parquet(folder / f"{name}.parquet")
            runs.append(
                import_run(folder / f"{name}.parquet", folder / name, map=folder / "map.toml")
            )
        result = identify(runs[0], validate=runs[1])
    print(result.parameter_table().to_string(), result.gap_table(), *result.findings(), sep="\n")
    vehicle = result.twin.record
    found = vehicle["quadratic_drag"] / (vehicle["mass"] + vehicle["added_mass"])
    errors = 100 * (found / TRUE_DRAG_OVER_MASS - 1)
    print("Drag over mass in surge, sway and heave:", *(f"{error:+.1f}%" for error in errors))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
