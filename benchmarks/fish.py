"""Schools in the two cages, transfer between them, their speed, and counting. All simulated.

    python benchmarks/fish.py OUT [PART...]

Whatever OUT holds already is used again. `speed` and `counting` need the policies of `cages`.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from training import reeftwin, trained

NEW_HOMES = {
    "sparse": "--cage sparse",
    "yellowtail": "--cage sparse --species yellowtail",
}


def cages(out: Path) -> None:
    rows = {}
    for cage in ("dense", "sparse"):
        for seed in range(2):
            result = trained(out / f"{cage}-{seed}", "--cage", cage, "--seed", seed, task="school")
            rows[f"{cage}, seed {seed}"] = result["metrics"] | {"time": result["time"]}
        rows[f"{cage}, boids"] = result["expert"]
    print(pd.DataFrame(rows).T.to_string(float_format="{:.4g}".format), flush=True)


def transfer(out: Path) -> None:
    """The steps until the reward, as a mean of five points, is that of scratch's last quarter."""
    for home, options in NEW_HOMES.items():
        trained(out / f"{home}-0", *options.split(), task="school")
        going_on = "--from", out / "dense-0", "--steps", 2_000_000
        trained(out / f"{home}-transferred", *options.split(), *going_on, task="school")
        scratch, onward, before = (
            pd.read_csv(out / f"{name}/curve.csv")
            for name in (f"{home}-0", f"{home}-transferred", "dense-0")
        )
        onward = onward[len(before) :].eval(f"steps = steps - {before['steps'].max()}")
        final = scratch["reward"][-len(scratch) // 4 :].mean()
        for share in (0.8, 1.0):
            needed = [
                curve["steps"][curve["reward"].rolling(5).mean() >= share * final].min()
                for curve in (scratch, onward)
            ]
            print(f"{home}, {share:g} of {final:.2f}: steps from scratch and transferred", needed)
        print(
            f"Transferred, it ends at {onward['reward'][-len(onward) // 4 :].mean():.2f}",
            flush=True,
        )


def speed(out: Path) -> None:
    """Sensing, the network and moving, at the dense cage's density, after 20 s of swimming."""
    import psutil

    from reeftwin.core.tensors import one_torch_thread
    from reeftwin.policies import load_policy
    from reeftwin.policies.episodes import Episodes, Setup
    from reeftwin.policies.policy import driver_of

    policy, rng = load_policy(out / "dense-0"), np.random.default_rng(0)
    for count in (300, 3000, 30_000):
        school = Episodes.simulated(
            Setup.create("school", None, {"agents": count}), policy.twin, 1, rng
        )
        school.reset(np.arange(1), school.task.new_layouts(rng, 1, False))
        drive, times = driver_of(policy), []
        with one_torch_thread():
            for _ in range(120):
                start = time.perf_counter()
                school.step(drive(school))
                times.append(time.perf_counter() - start)
        step, memory = statistics.median(times[100:]), psutil.Process().memory_info().rss / 1e9
        pace = f"{1e6 * step / count:.1f} µs each, {0.2 / step:.2f} times real time"
        print(f"{count} fish: {pace}, {memory:.1f} GB", flush=True)


def counting(out: Path) -> None:
    fish = "--fish", out / "dense-0", "--force"
    if not (out / "detector").exists():
        start = time.perf_counter()
        reeftwin("synthesize", "school", "--out", out / "fish", *fish)
        drawn = time.perf_counter()
        reeftwin("perceive", "train", out / "fish", "--detect", "fish", "--out", out / "detector")
        print(f"Drawn in {drawn - start:.0f} s, and trained in {time.perf_counter() - drawn:.0f} s")
    reeftwin(
        "synthesize", "school", "--out", out / "unseen-fish", "--images", 500, "--seed", 1, *fish
    )
    plot = "--plot", out / "counting.png", "--force"
    print(
        reeftwin("perceive", "evaluate", out / "detector", out / "unseen-fish", *plot), flush=True
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (cages, transfer, speed, counting)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
