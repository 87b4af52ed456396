"""The teams' tasks and the open sea, trained at their defaults and evaluated on 200 new episodes.

    python benchmarks/teams.py OUT [WAY...]

Simulated. Whatever OUT holds already is used again.
"""

import sys
from pathlib import Path

import pandas as pd
from training import trained

SEA = "--reef --current 0.2"
# The task, the options of `train`, and how many seeds.
WAYS = {
    "nursery-ab-mappo": ("nursery", "--algo ab-mappo", 3),
    "nursery-mappo": ("nursery", "--algo mappo", 3),
    "nursery-ippo": ("nursery", "--algo ippo", 3),
    "survey": ("survey", "", 3),
    "survey-reef": ("survey", "--reef --dof 6 --steps 2000000", 1),
    "survey-dqn": ("survey", "--algo dqn --steps 3000000", 1),
    "survey-a2c": ("survey", "--algo a2c --discrete --steps 6000000", 1),
    "coral-3": ("coral", SEA, 3),
    "coral-6": ("coral", f"{SEA} --dof 6", 3),
}


def scripted() -> None:
    """The experts that no policy's evaluation shows."""
    import numpy as np

    from reeftwin.policies.episodes import Episodes, Setup
    from reeftwin.policies.evaluation import roll_out
    from reeftwin.policies.tasks.survey import Survey
    from reeftwin.twin import load_twin

    Survey.EXPERT_TURNS_BACK_AT_ONCE = False
    for task, agents in (("nursery", 1), ("survey", 3)):
        setup, rng = Setup.create(task, settings={"agents": agents}), np.random.default_rng(0)
        worlds = Episodes.simulated(setup, load_twin(), 200, rng)
        flown = roll_out(worlds, worlds.task.new_layouts(rng, 200, False), Episodes.expert)
        print(task, agents, flown.metrics.mean().round(3).to_dict())


def main(out: Path, ways: list[str]) -> None:
    for way in ways:
        if way == "scripted":
            scripted()
            continue
        (task, options, seeds), rows = WAYS[way], {}
        for seed in range(seeds):
            result = trained(out / f"{way}-{seed}", *options.split(), "--seed", seed, task=task)
            cost = {name: result[name] for name in ("steps", "time")}
            rows[f"{way}, seed {seed}"] = result["metrics"] | cost
        table = pd.DataFrame(rows | {"expert": result["expert"]}).T
        print(table.to_string(float_format="{:.4g}".format), flush=True)
        curve = pd.read_csv(out / f"{way}-0/curve.csv")
        if "action_entropy" in curve:
            print(f"Least action_entropy while training: {curve['action_entropy'].min():.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or [*WAYS, "scripted"])
