"""Small projects, and logs to drop into them."""

import os

from reeftwin.datasets.run import COLUMNS
from tests.identification.support import VEHICLE, noisy
from tests.support import POSE, simulated_log

QUICK = "[record]\ndesign = false\n[identify]\ntrials = 1\n"
TRAINING = '[train]\ntask = "coral"\nsteps = 256\nsettings = { seconds = 4, healthy = 1 }\n'
BALLASTED = VEHICLE.with_parameters(mass=13.8, net_buoyancy=1.0 - 2.7)


def project_in(folder, text=QUICK):
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    (folder / "PROJECT.toml").write_text(text)
    return folder


def log_of(seed, vehicle=VEHICLE):
    log = noisy(simulated_log(vehicle, 26, effort=1, seed=seed, rate=25), seed)
    return log[["time", *POSE, *COLUMNS["velocity"], *COLUMNS["pwm"]]]


def drop(folder, name, seed, vehicle=VEHICLE):
    """A later seed is a newer file."""
    log_of(seed, vehicle).to_csv(path := folder / "inbox" / f"{name}.csv", index=False)
    os.utime(path, (seed, seed))


def stamps(folder):
    """When each result was written."""
    kinds = ("runs/*/*.parquet", "twins/*.json", "policies/*/weights.npz")
    return {path: path.stat().st_mtime_ns for kind in kinds for path in folder.glob(kind)}
