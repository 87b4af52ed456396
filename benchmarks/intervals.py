"""Do the 95% intervals hold the truth? Default `identify` on many simulated vehicles.

    python benchmarks/intervals.py [FIRST_SEED COUNT]

Each flies 90 s in open water, pushed about at random under attitude hold, and by unsteady water.
Its poses come at 10 Hz with no velocities, with white noise, a wandering error and lost frames.
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from reeftwin.hil.virtual_tank import TankSettings
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.identification import Known, identify
from reeftwin.twin import Twin
from reeftwin.twin.dynamics import TIME_STEP
from reeftwin.twin.standing import LEARNED, parameter_frame
from reeftwin.workflows.simulated_dive import simulated_dive

SECONDS = 90
WATER = np.array([0.3, 0.3, 0.3, 0.02, 0.02, 0.02])  # RMS in N and N·m, changing over a second.
WANDER = np.array([0.002, 0.002, 0.002, 0.003, 0.003, 0.003])  # In m and rad, over three seconds.


def coloured(rng: np.random.Generator, count: int, memory: float) -> np.ndarray:
    """Six channels of unit variance, which forget in `memory` samples."""
    kept = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal((count, 6)), axis=0)


def fitted(seed: int) -> tuple[Twin, Twin]:
    rng = np.random.default_rng(seed)
    vehicle = draw_hidden(TankSettings(seed=seed)).twin
    if seed % 2:
        vehicle = vehicle.with_parameters(drag_centre=tuple(rng.normal(0, 0.01, 6)))
    water = WATER * coloured(rng, round(SECONDS / TIME_STEP), 1 / TIME_STEP)
    run = simulated_dive(vehicle, "dive", SECONDS, seed, outside=water)

    poses = run.streams["pose"].iloc[::5].copy()
    wander = WANDER * coloured(rng, len(poses), 30)
    attitudes = Rotation.from_quat(poses.loc[:, "qw":"qz"].to_numpy().copy(), scalar_first=True)
    poses.loc[:, "x":"z"] += wander[:, :3]
    poses.loc[:, "qw":"qz"] = (attitudes * Rotation.from_rotvec(wander[:, 3:])).as_quat(
        scalar_first=True
    )
    run.streams["pose"] = poses[rng.random(len(poses)) > 0.02]
    run.streams["pwm"] = run.streams["pwm"].round({f"pwm{motor}": 0 for motor in range(1, 9)})
    known = Known(fixed={"voltage": vehicle.parameters["voltage"]})
    return vehicle, identify(run, known=known).twin


def main(first: int = 100, count: int = 30) -> None:
    frames = []
    for seed in range(first, first + count):
        vehicle, twin = fitted(seed)
        frame = parameter_frame(twin).assign(truth=vehicle.vector)[~LEARNED].dropna()
        frame["held"] = frame["truth"].between(frame["low"], frame["high"])
        vague = [*twin.ensemble.undetermined, *twin.ensemble.weakly_determined]
        frames.append(frame.assign(determined=~frame.index.isin(vague)))
        own = frames[-1].query("determined")
        print(
            f"seed {seed}: {own['held'].sum()} of {len(own)};", twin.history.structure, flush=True
        )

    table = pd.concat(frames)
    table["width"] = table["high"] - table["low"]
    table["share"] = (table["width"] / table["truth"].abs()).replace(np.inf, np.nan)
    determined = table.query("determined")
    by_name = determined.groupby(lambda name: name.partition(".")[0], sort=False)
    columns = {"held": "mean", "determined": "sum", "width": "median", "share": "median"}
    print(by_name.agg(columns | {"unit": "first"}).to_string(float_format="{:.3g}".format))
    print(
        f"Determined: {determined['held'].mean():.1%} of {len(determined)} intervals hold the truth"
    )
    print(f"The others: {table.query('not determined')['held'].mean():.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
