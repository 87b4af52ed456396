"""Physics steps a second: the batched coral environment beside bare `mujoco.batch`.

python benchmarks/environment_speed.py [WORLDS...]
"""

import statistics
import sys
import time

import numpy as np
from mujoco.batch import Batch

from reeftwin.core.workers import core_count
from reeftwin.policies import make_vec_env

ROUNDS, ACTIONS, PHYSICS_STEPS_AN_ACTION = 9, 20, 5


def compare(worlds: int) -> None:
    environment = make_vec_env("coral", worlds)
    environment.reset()
    episodes = environment.episodes
    simulation = episodes.plant.simulation
    for _ in range(250):  # Until episodes end and restart at their usual pace.
        environment.step(episodes.expert())

    bare = Batch(simulation.model, worlds, core_count())
    rates: dict[str, list[float]] = {"environment": [], "bare": []}
    steps = worlds * ACTIONS * PHYSICS_STEPS_AN_ACTION
    for _ in range(ROUNDS):
        seconds = 0.0
        for _ in range(ACTIONS):
            actions = episodes.expert()
            start = time.perf_counter()
            environment.step(actions)
            seconds += time.perf_counter() - start
        rates["environment"].append(steps / seconds)

        bare.bind("qpos")[:] = simulation.pose[:, 0]
        bare.bind("mocap_pos")[:] = simulation.objects
        start = time.perf_counter()
        for _ in range(ACTIONS * PHYSICS_STEPS_AN_ACTION):
            bare.step()
        rates["bare"].append(steps / (time.perf_counter() - start))

    ours, theirs = (statistics.median(rates[name]) for name in ("environment", "bare"))
    ratio = np.median(np.divide(rates["environment"], rates["bare"]))
    print(f"{worlds:5} worlds: environment {ours:9,.0f}, bare {theirs:9,.0f}, ratio {ratio:.2f}")


if __name__ == "__main__":
    for count in sys.argv[1:] or (64, 512, 1024, 5120):
        compare(int(count))
