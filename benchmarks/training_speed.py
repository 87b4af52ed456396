"""The whole `train` command, beside stable-baselines3's PPO at its defaults on one environment.

    python benchmarks/training_speed.py OUT state|camera [SECONDS]

Both are timed to a `clean_success` of 0.90 on 200 new layouts. `train` is run with ever more steps
until it gets there. The baseline is evaluated every minute, with its clock stopped, and is given up
after SECONDS. It gets whichever number of torch threads is faster, and its start-up is free.
"""

import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO
from training import WAYS, trained

from reeftwin.policies import make_vec_env
from reeftwin.policies.episodes import Episodes, Setup, each_array
from reeftwin.policies.evaluation import roll_out
from reeftwin.twin import load_twin

GOAL, EPISODES = 0.90, 200
LADDER = {"state": (125_000, 250_000, 500_000, 1_000_000), "camera": (2_000_000, 5_500_000)}


def success_of(model: PPO, obs: str) -> float:
    setup, rng = Setup.create("coral", obs=obs), np.random.default_rng(1)
    worlds = Episodes.simulated(setup, load_twin(), EPISODES, rng)

    def act(worlds: Episodes) -> np.ndarray:
        rows = each_array(lambda each: each[:, 0], worlds.observe())
        return model.predict(rows, deterministic=True)[0][:, None].astype(float)

    layout = worlds.task.draw_layout(rng, EPISODES, training=False)
    return roll_out(worlds, layout, act).metrics["clean_success"].mean()


def baseline(obs: str, limit: float) -> float:
    """Its steps a second."""
    make_vec_env("coral", 1, obs).reset()  # So that no kernel is loaded on its clock.
    environment = gymnasium.make("reeftwin/Coral-v0", obs=obs)
    model = PPO("MlpPolicy" if obs == "state" else "MultiInputPolicy", environment, seed=0)

    def rollout(threads: int) -> float:
        torch.set_num_threads(threads)
        start = time.perf_counter()
        model.learn(model.n_steps, reset_num_timesteps=False)
        return time.perf_counter() - start

    tries = {threads: min(rollout(threads), rollout(threads)) for threads in (2, 1)}
    threads, success = min(tries, key=tries.get), 0.0
    seconds = 4 * tries[threads]
    while seconds < limit and success < GOAL:
        until = min(seconds + 60, limit)
        while seconds < until:
            seconds += rollout(threads)
        torch.set_num_threads(1)
        success = success_of(model, obs)
        print(
            f"SB3: {success:.3f} after {model.num_timesteps:,} steps, {seconds:.0f} s", flush=True
        )
    return model.num_timesteps / seconds


def main(out: Path, obs: str, limit: float) -> None:
    theirs = baseline(obs, limit)
    print(f"SB3: {theirs:,.0f} steps a second")
    for way in ("ppo",) if obs == "state" else ("scratch-ppo", "camera"):
        result = trained(out / f"{way}-0", *WAYS[way][0].split())
        rate = result["steps"] / result["time"]
        print(f"{way}: {rate:,.0f} steps a second, {rate / theirs:.1f} times as many", flush=True)
    for steps in LADDER[obs]:
        name = "camera-0" if steps == LADDER["camera"][-1] else f"{obs}-{steps}-steps"
        result = trained(out / name, "--obs", obs, "--steps", steps)
        success = result["metrics"]["clean_success"]
        print(f"train --steps {steps}: {success:.3f} in {result['time']:.0f} s", flush=True)
        if success >= GOAL:
            break


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]) if sys.argv[3:] else 600.0)
