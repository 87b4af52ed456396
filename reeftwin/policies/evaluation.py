"""A policy and the scripted expert, on the same new episodes."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike
from reeftwin.core.pages import check_figure_output, save_figure
from reeftwin.core.progress import Advance, progress
from reeftwin.core.tank import Tank
from reeftwin.policies.episodes import Episodes, Setup
from reeftwin.policies.paths import paths_figure
from reeftwin.policies.policy import Policy, load_policy
from reeftwin.policies.tank_choice import tank_going_on
from reeftwin.policies.threads import one_torch_thread
from reeftwin.policies.video import Film, check_video_output, filming
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.plant import Layout
from reeftwin.twin.scene import Scene

Driver: TypeAlias = Callable[[Episodes], Floats]

DEFAULT_EPISODES = 200

_WORLDS_AT_ONCE = 512
_PLOTTED = 4
_EVALUATION_STREAM = 1  # Keeps these layouts apart from those of training with the same seed.


@dataclass(frozen=True)
class Rollouts:
    metrics: pd.DataFrame
    """A row for each episode."""
    paths: list[Floats]
    """The first few episodes' poses, each shaped (step, agent, 7)."""


@dataclass(frozen=True)
class Evaluation:
    policy: Rollouts = field(repr=False)
    expert: Rollouts = field(repr=False)
    twin: Twin = field(repr=False)
    scene: Scene = field(repr=False)
    layout: Layout = field(repr=False)

    def summary(self) -> dict[str, Any]:
        return {
            "episodes": len(self.policy.metrics),
            "twin": self.twin.name,
            "simulated": True,
            "metrics": self.policy.metrics.mean().to_dict(),
            "expert": self.expert.metrics.mean().to_dict(),
        }

    def description(self) -> str:
        return f"Means over {len(self.policy.metrics)} episodes, simulated on {self.twin.name}."

    def table(self) -> pd.DataFrame:
        means = {"policy": self.policy.metrics.mean(), "expert": self.expert.metrics.mean()}
        return pd.DataFrame(means).map("{:.3f}".format)

    def figure(self) -> Figure:
        paths = {"policy": self.policy.paths, "expert": self.expert.paths}
        return paths_figure(self.scene, self.layout, paths)


def evaluate(
    policy: Policy | PathLike,
    *,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    plot: PathLike | None = None,
    video: PathLike | None = None,
    force: bool = False,
) -> Evaluation:
    """Fly `policy` and the expert on new layouts, and save a picture of their paths at `plot`.

    The vehicle is `twin`, by default the policy's own, with sensor noise and no randomisation.
    The autopilot always knows only the policy's twin, as it would in the tank.
    Without a `tank`, it is the policy's, unless `twin` brings a scene of its own.
    `video` names an MP4 file for the policy's flight through the first layout.
    """
    if plot is not None:
        check_figure_output(plot, force)
    if video is not None:
        check_video_output(video, force)
    if episodes < 1:
        raise ReeftwinError("evaluate at least one episode")
    policy = load_policy(policy)
    vehicle = policy.twin if twin is None else load_twin(twin, policy.twin.frame)
    chosen = tank_going_on(tank, vehicle, policy.twin, policy.info.setup)
    setup = policy.info.setup.model_copy(update={"tank": chosen.tank})
    with blaming(chosen.source or setup.task):
        task = setup.make_task(1)
        layout = task.draw_layout(
            np.random.default_rng([seed, _EVALUATION_STREAM]), episodes, False
        )

    def fly(flown: Setup, driver: Callable[[], Driver], film: Film | None = None) -> Rollouts:
        parts = []
        for first in range(0, episodes, _WORLDS_AT_ONCE):
            rows = slice(first, first + _WORLDS_AT_ONCE)
            part = Layout(layout.pose[rows], layout.objects[rows])
            rng = np.random.default_rng([seed, _EVALUATION_STREAM, 1 + first])
            worlds = Episodes.simulated(flown, policy.twin, len(part.pose), rng, true_twin=vehicle)
            parts.append(roll_out(worlds, part, driver(), advance, None if first else film))
        return Rollouts(pd.concat([p.metrics for p in parts], ignore_index=True), parts[0].paths)

    with one_torch_thread(), progress("Evaluating", 2 * episodes) as advance:
        with filming(video, task, vehicle, force) if video else nullcontext() as film:
            learned = fly(setup, lambda: driver_of(policy), film)
        scripted = fly(setup.model_copy(update={"camera": None}), lambda: Episodes.expert)
    result = Evaluation(learned, scripted, vehicle, task.scene, layout)
    if plot is not None:
        save_figure(result.figure(), plot, force)
    return result


def driver_of(policy: Policy) -> Driver:
    """For one episode in each world."""
    pilot = policy.pilot()
    return lambda worlds: pilot(worlds.observe())


def roll_out(
    worlds: Episodes,
    layout: Layout,
    act: Driver,
    advance: Advance = lambda amount=1, status="": None,
    film: Film | None = None,
) -> Rollouts:
    """Run one episode in each world to its end, and `film` the first."""
    count = len(layout.pose)
    worlds.reset(np.arange(count), layout)
    metrics = worlds.metrics()
    running, lengths = np.ones(count, dtype=bool), np.ones(count, dtype=int)
    poses = [worlds.plant.state.pose[:_PLOTTED].copy()]
    while running.any():
        outcome = worlds.step(act(worlds))
        poses.append(worlds.plant.state.pose[:_PLOTTED].copy())
        lengths += running
        if film and running[0]:
            film(worlds)
        ended = running & (outcome.finished | outcome.timed_out)
        if ended.any():
            for name, values in worlds.metrics().items():
                metrics[name][ended] = values[ended]
            running &= ~ended
            advance(int(ended.sum()))
    paths = [path[:steps] for path, steps in zip(np.stack(poses, axis=1), lengths, strict=False)]
    return Rollouts(pd.DataFrame(metrics), paths)
