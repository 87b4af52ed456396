"""The cost of an agent's step in teams of 3 and 30, and `nursery` beside VMAS.

python benchmarks/team_speed.py    # needs the `benchmarks` extra
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
import vmas

from reeftwin.core.workers import core_count
from reeftwin.policies import make_vec_env

ROUNDS, STEPS = 7, 20


def ours(task: str, agents: int, rows: int) -> tuple[Callable[[], object], float]:
    """A function that takes a step of random actions, and the seconds that a step simulates."""
    environment = make_vec_env(task, rows, settings={"agents": agents})
    environment.reset()
    actions = np.array([[environment.action_space.sample() for _ in range(rows)] for _ in range(8)])
    rng = np.random.default_rng(0)
    return lambda: environment.step(rng.choice(actions)), environment.episodes.task.STEP_SECONDS


def theirs(rows: int) -> tuple[Callable[[], object], float]:
    """`navigation`: agents go to their goals and can collide, with five discrete actions."""
    worlds = rows // 3
    environment = vmas.make_env("navigation", worlds, continuous_actions=False, n_agents=3)
    return (
        lambda: environment.step([torch.randint(5, (worlds, 1)) for _ in range(3)]),
        environment.world.dt,
    )


def costs(steppers: list[Callable[[], object]], rows: int) -> list[float]:
    """Microseconds for an agent's step: medians of alternating rounds."""
    times: list[list[float]] = [[] for _ in steppers]
    for _ in range(1 + ROUNDS):
        for step, taken in zip(steppers, times, strict=True):
            start = time.perf_counter()
            for _ in range(STEPS):
                step()
            taken.append(1e6 * (time.perf_counter() - start) / STEPS / rows)
    return [statistics.median(each[1:]) for each in times]


if __name__ == "__main__":
    torch.set_num_threads(core_count())
    for task in ("nursery", "survey", "coral"):
        few, many = costs([ours(task, agents, 510)[0] for agents in (3, 30)], 510)
        print(f"{task}: {few:.1f} µs with 3, {many:.1f} µs with 30, ratio {many / few:.2f}")
    for rows in (48, 510, 5100):
        (step, seconds), (vmas_step, vmas_seconds) = ours("nursery", 3, rows), theirs(rows)
        cost, vmas_cost = costs([step, vmas_step], rows)
        print(
            f"{rows // 3} worlds: nursery {1e6 / cost:,.0f} agent steps a second, VMAS "
            f"{1e6 / vmas_cost:,.0f}; ratio {vmas_cost / cost:.2f}, and for each simulated second "
            f"{vmas_cost / cost * seconds / vmas_seconds:.2f}"
        )
