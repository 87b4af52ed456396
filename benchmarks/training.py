"""Each way to train the coral task, at its defaults, and evaluated on 200 new layouts. Simulated.

    python benchmarks/training.py OUT [WAY...]

Whatever OUT holds already is used again. With the three ways from scratch, it draws their curves.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

SCRATCH = "--obs camera --from-scratch --algo"
# The options of `train`, and how many seeds.
WAYS = {
    "ppo": ("", 3),
    "sac": ("--algo sac", 3),
    "ippo": ("--algo ippo", 3),
    "camera": ("--obs camera", 1),
    "scratch-ppo": (f"{SCRATCH} ppo", 1),
    "scratch-sac": (f"{SCRATCH} sac", 1),
    "scratch-ippo": (f"{SCRATCH} ippo", 1),
}


def reeftwin(*arguments: object) -> str:
    command = [sys.executable, "-m", "reeftwin", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def trained(policy: Path, *options: object, task: str = "coral") -> dict:
    """The evaluation, with the whole `train` command's `time` and its `steps`."""
    result = policy.with_suffix(".json")
    if not result.exists():
        start = time.perf_counter()
        reeftwin("train", task, "--out", policy, "--force", *options)
        cost = {"time": time.perf_counter() - start}
        cost["steps"] = json.loads((policy / "policy.json").read_text())["steps"]
        result.write_text(json.dumps(json.loads(reeftwin("evaluate", policy, "--json")) | cost))
    return json.loads(result.read_text())


def main(out: Path, ways: list[str]) -> None:
    for way in ways:
        options, seeds = WAYS[way]
        rows = {}
        for seed in range(seeds):
            result = trained(out / f"{way}-{seed}", *options.split(), "--seed", seed)
            rows[f"{way}, seed {seed}"] = result["metrics"] | {
                n: result[n] for n in ("steps", "time")
            }
        table = pd.DataFrame(rows | {"expert": result["expert"]}).T
        table["deliveries a second"] = table["delivered"] / table["seconds"]
        print(table.to_string(float_format="{:.4g}".format), flush=True)

    files = {algo.upper(): out / f"scratch-{algo}-0/curve.csv" for algo in ("ppo", "sac", "ippo")}
    if all(file.exists() for file in files.values()):
        from reeftwin.policies.curves import curves_figure

        curves = {name: pd.read_csv(file) for name, file in files.items()}
        curves["IPPO"]["delivered"] /= 3
        figure = curves_figure(curves, "delivered")
        figure.axes[1].set_ylabel("delivered by each vehicle, latest episodes")
        figure.savefig(out / "from-scratch.png", dpi=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(WAYS))
