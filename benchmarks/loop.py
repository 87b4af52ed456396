"""The loop at its defaults in the virtual tank, from the published twin. Simulated.

    python benchmarks/loop.py OUT rounds [SEED...]    # three rounds on each seed
    python benchmarks/loop.py OUT changes [SEED]      # ten unchanged rounds, then 0.3 kg of ballast

Whatever OUT holds already is used again.
"""

import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from reeftwin.hil.virtual_tank import TankSettings
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.identification import gap
from reeftwin.workflows import init_project, status

BALLAST = 0.3


def run_to(folder: Path, seed: int, rounds: int, ballast: float = 0.0) -> None:
    """A round at a time, since the loop itself stops when they no longer help."""
    path = init_project(folder, virtual=True, force=True)
    path.write_text(path.read_text().replace("seed = 0", f"ballast = {ballast}\nseed = {seed}"))
    while sum(each.finished for each in status(folder).ledger.rounds) < rounds:
        start, command = time.perf_counter(), [sys.executable, "-m", "reeftwin", "loop", path]
        subprocess.run([*command, "--rounds", "1"], check=True, stdout=subprocess.DEVNULL)
        print(f"seed {seed}: a round took {time.perf_counter() - start:.0f} s", flush=True)


def describe(folder: Path, seed: int, ballasted_from: float = float("inf")) -> None:
    rows, result = {}, status(folder)
    for played in result.ledger.rounds:
        ballast = BALLAST * (played.number >= ballasted_from)
        hidden = draw_hidden(TankSettings(seed=seed, ballast=ballast)).twin
        truth, found = gap(hidden, folder / "runs" / played.gap.run), played.gap
        rows[played.number] = {
            "configuration": played.configuration,
            "on": found.run,
            "published": str(found.first_twin),
            "twin": str(found.twin),
            "true parameters": f"{truth.position_mm:.1f} mm, {truth.attitude_deg:.1f}°",
            "fall": found.first_twin.position_mm / found.twin.position_mm,
            "fall °": found.first_twin.attitude_deg / found.twin.attitude_deg,
            "over true": found.twin.position_mm / truth.position_mm,
            "over true °": found.twin.attitude_deg / truth.attitude_deg,
            "new over old": played.verdict.ratio,
        }
    print(pd.DataFrame(rows).T.infer_objects().round(2).to_string(), *result.findings(), sep="\n")


def main(out: Path, what: str, seeds: list[int]) -> None:
    for seed in seeds or ([11, 12, 13] if what == "rounds" else [11]):
        folder = out / f"seed-{seed}"
        if what == "rounds":
            run_to(folder, seed, 3)
            describe(folder, seed)
        else:
            run_to(folder, seed, 11)  # The first has no twin to raise an alarm against.
            run_to(folder, seed, 13, BALLAST)
            describe(folder, seed, ballasted_from=12)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], [int(seed) for seed in sys.argv[3:]])
