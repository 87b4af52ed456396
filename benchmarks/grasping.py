"""Segmentation, `cleanup`, G.E.A.R's ways to learn, and `coral` with its gripper. All simulated.

    python benchmarks/grasping.py OUT [PART...]

Whatever OUT holds already is used again.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from training import reeftwin, trained

EQUAL_STEPS = 1_000_000
WAYS = {
    "ppo": "--algo ppo",
    "memory": "--algo ppo --memory",
    "curiosity": "--algo ppo --curiosity",
    "curriculum": "--algo ppo --curriculum",
    "grab-rule": "--algo ppo --grab-rule",
    "cloning": "--algo bc",
    "cloning-then-ppo": "",
}


def show(rows: dict[str, dict]) -> None:
    table = {name: row["metrics"] | {"time": row.get("time")} for name, row in rows.items()}
    table["expert"] = next(iter(rows.values()))["expert"]
    print(pd.DataFrame(table).T.to_string(float_format="{:.4g}".format), flush=True)


def segmentation(out: Path) -> None:
    if not (out / "segmenter").exists():
        start = time.perf_counter()
        reeftwin("synthesize", "cleanup", "--out", out / "images", "--force")
        drawn = time.perf_counter()
        reeftwin("perceive", "train", out / "images", "--out", out / "segmenter")
        print(f"Drawn in {drawn - start:.0f} s, and trained in {time.perf_counter() - drawn:.0f} s")
    reeftwin(
        "synthesize", "cleanup", "--out", out / "unseen", "--images", 1000, "--seed", 1, "--force"
    )
    plot = "--plot", out / "segmentation.png", "--force"
    print(reeftwin("perceive", "evaluate", out / "segmenter", out / "unseen", *plot), flush=True)


def cleanup(out: Path, name: str = "cleanup", *options: object) -> None:
    rows = {"true masks": trained(out / name, *options, task="cleanup")}
    if (out / "segmenter").exists():
        perceiving = "--perception", out / "segmenter", "--json"
        rows["the network's"] = json.loads(reeftwin("evaluate", out / name, *perceiving))
    show(rows)


def classes(out: Path) -> None:
    """With no depth, as for a real camera."""
    cleanup(out, "classes", "--obs", "classes")


def ways(out: Path) -> None:
    steps = "--steps", EQUAL_STEPS
    show(
        {
            name: trained(out / name, *options.split(), *steps, task="cleanup")
            for name, options in WAYS.items()
        }
    )


def gripper(out: Path) -> None:
    show(
        {
            f"seed {seed}": trained(out / f"gripper-{seed}", "--gripper", "--seed", seed)
            for seed in range(3)
        }
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (segmentation, cleanup, classes, ways, gripper)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
