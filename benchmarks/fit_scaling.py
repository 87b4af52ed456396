"""The time and peak memory of the whole `reeftwin identify` command, as the data grow tenfold.

    python benchmarks/fit_scaling.py [--seconds SECONDS] [--real RUN...]

It fits simulated dives, or with `--real` those runs and then ten copies of each. Peak memory is
measured on Linux and macOS only.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from import_speed import process

from reeftwin.datasets.run import load_runs
from reeftwin.hil.virtual_tank import TankSettings
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.workflows.simulated_dive import simulated_dive

WARM_UP_SECONDS = 15
JITTER = 1e-4  # Metres: far below any tracker's noise, but no two copies are the same run.


def simulated_cases(vehicle, seconds, factor):
    dives = [simulated_dive(vehicle, f"dive{seed}", seconds, seed) for seed in range(factor)]
    return {
        "one dive": dives[:1],
        "one long dive": [simulated_dive(vehicle, "long", factor * seconds, seed=0)],
        "many dives": dives,
    }


def real_cases(runs, factor):
    rng = np.random.default_rng(0)

    def jittered(run, number):
        poses = run.streams["pose"].copy()
        poses[["x", "y", "z"]] += rng.normal(0, JITTER, (len(poses), 3))
        return replace(run, name=f"{run.name}-{number}", streams=run.streams | {"pose": poses})

    copies = [jittered(run, number) for number in range(1, factor) for run in runs]
    return {"the runs": runs, "with copies": runs + copies}


def command(runs, trials):
    """Seconds and peak GB. The folder is new, so there is no study to resume."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, run.name) for run in runs]
        for run, folder in zip(runs, folders, strict=True):
            run.save(folder)
        options = ["--out", Path(scratch, "twin.json"), *(["--trials", str(trials)] * bool(trials))]
        return np.array(process("-m", "reeftwin", "identify", *folders, *options))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=120, help="of the shortest simulated dive")
    parser.add_argument("--real", nargs="+", type=Path, metavar="RUN", help="fit these instead")
    parser.add_argument("--factor", type=int, default=10, help="how many times the data")
    parser.add_argument("--trials", type=int, help="by default, as many as identify's default")
    options = parser.parse_args()

    vehicle = draw_hidden(TankSettings(seed=0)).twin
    if options.real:
        cases = real_cases(load_runs(options.real), options.factor)
    else:
        cases = simulated_cases(vehicle, options.seconds, options.factor)
    command([simulated_dive(vehicle, "warm-up", WARM_UP_SECONDS, seed=0)], 1)  # Caches the kernels.
    # What any size costs flatters the ratios, so they are also given without it.
    imports = np.array(process("-c", "import reeftwin.cli, reeftwin.identification"))
    print(f"Imports alone: {imports[0]:.1f} s, {imports[1]:.2f} GB", flush=True)

    smallest = None
    for name, runs in cases.items():
        used = command(runs, options.trials)
        line = (
            f"{name:13} {len(runs):3} run(s), {sum(run.duration for run in runs):6.0f} s of data: "
            f"{used[0]:.1f} s, {used[1]:.2f} GB"
        )
        if smallest is None:
            smallest = used
        else:
            line += "; {:.1f} × the time, {:.1f} × the memory".format(*used / smallest)
            line += " (less imports: {:.1f} ×, {:.1f} ×)".format(
                *(used - imports) / (smallest - imports)
            )
        print(line, flush=True)


if __name__ == "__main__":
    main()
