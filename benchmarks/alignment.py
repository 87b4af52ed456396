"""How well `import` aligns a vehicle's log with motion capture.

python benchmarks/alignment.py DATA [TRIALS]

DATA is the folder of public logs. The simulated dive's true states are written as QTM exports.
"""

import sys
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation, Slerp

from reeftwin.core.frames import NED, WORLDS
from reeftwin.datasets import import_run

POSITION_NOISE, ATTITUDE_NOISE, LOST = 0.002, np.radians(0.2), 0.05


@dataclass(frozen=True)
class Setup:
    """What the import isn't told."""

    offset: float
    drift: float
    markers: Rotation
    lever_arm: np.ndarray
    heading: float
    world: str


def draw(rng: np.random.Generator, world: str) -> Setup:
    return Setup(
        offset=rng.uniform(-60, 60),
        drift=rng.uniform(-2e-4, 2e-4),
        markers=Rotation.random(rng=rng),
        lever_arm=rng.uniform(-0.2, 0.2, 3),
        heading=rng.uniform(-np.pi, np.pi),
        world=world,
    )


def write_export(
    path: Path, truth: pd.DataFrame, rate: int, setup: Setup, rng: np.random.Generator
) -> None:
    """The offset is `setup.offset` at the middle of `truth`."""
    known = truth["t_boot_s"].to_numpy()
    stamps = np.arange(known[0] + 0.1, known[-1] - 0.1, 1 / rate)
    times = stamps - setup.drift * (stamps - stamps.mean())
    quaternions = NED.attitude(truth[["qw", "qx", "qy", "qz"]].to_numpy())
    attitude = Slerp(known, Rotation.from_quat(quaternions, scalar_first=True))(times)
    ned = np.column_stack([np.interp(times, known, truth[x]) for x in ("north", "east", "down")])

    world = Rotation.from_matrix(WORLDS[setup.world]).inv()
    world *= Rotation.from_euler("z", setup.heading)
    position = world.apply(NED.world_vector(ned) + attitude.apply(setup.lever_arm))
    position += rng.normal(0, POSITION_NOISE, position.shape)
    noise = Rotation.from_rotvec(rng.normal(0, ATTITUDE_NOISE, position.shape))
    tracked = world * attitude * setup.markers * noise

    angles = tracked.as_euler("XYZ", degrees=True, suppress_warnings=True)
    matrix = tracked.as_matrix().swapaxes(1, 2).reshape(-1, 9)
    cells = np.column_stack([1000 * position, angles, np.full(len(times), 0.5), matrix])
    cells[rng.random(len(cells)) < LOST] = np.nan
    titles = ["ROV X", "Y", "Z", "Roll", "Pitch", "Yaw", "Residual"]
    table = pd.DataFrame(cells, columns=[*titles, *(f"Rot[{index}]" for index in range(9))])
    table.insert(0, "Time", stamps + setup.offset)
    table.insert(0, "Frame", 1 + np.arange(len(table)))
    header = (
        f"NO_OF_FRAMES\t{len(table)}\nNO_OF_BODIES\t1\nFREQUENCY\t{rate}\n"
        "DATA_INCLUDED\t6D\nBODY_NAMES\tROV\n"
    )
    rows = table.assign(**{"": ""}).to_csv(
        sep="\t", index=False, float_format="%.5f", lineterminator="\n"
    )
    path.write_text(header + rows, encoding="utf-8")


def errors(log: Path, export: Path, setup: Setup) -> tuple[float, float, float, bool]:
    """Of the offset in ms, the drift in ppm, the rotation in degrees, and the up axis."""
    found = import_run([log, export], export.with_name("run"), force=True).info.alignment
    assert found is not None
    markers = Rotation.from_euler("xyz", found.marker_rotation, degrees=True)
    return (
        1e3 * abs(found.clock_offset - setup.offset),
        abs(found.clock_drift_ppm - 1e6 * setup.drift),
        float(np.degrees((markers * setup.markers.inv()).magnitude())),
        found.world != setup.world,
    )


def main(dive: Path, trials: int) -> None:
    truth = pd.read_csv(dive / "dive.truth.csv")
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "dive_6D.tsv")
        for log, rate in product(("dive.tlog", "dive.BIN"), (10, 100)):
            results = []
            for trial in range(trials):
                rng = np.random.default_rng([rate, trial])
                setup = draw(rng, list(WORLDS)[trial % len(WORLDS)])
                write_export(export, truth, rate, setup, rng)
                results.append(errors(dive / log, export, setup))
            offset, drift, rotation, _ = np.max(results, axis=0)
            print(
                f"{log:9} {rate:3} Hz, worst of {trials}: offset {offset:.1f} ms, drift "
                f"{drift:.0f} ppm, rotation {rotation:.2f}°; "
                f"{sum(result[3] for result in results)} wrong up axes"
            )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1], "ardusub-sitl"), int(sys.argv[2]) if sys.argv[2:] else 12)
