"""A policy and the scripted expert, on the same new episodes."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.cluster import mapping_on
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike
from reeftwin.core.pages import Section, check_figure_output, save_figure
from reeftwin.core.progress import Advance, progress
from reeftwin.core.shown import Shown
from reeftwin.core.tank import Tank
from reeftwin.core.tensors import one_torch_thread
from reeftwin.core.video import check_video_output
from reeftwin.perception.segmenter import Segmenter
from reeftwin.policies.episodes import Episodes, Setup
from reeftwin.policies.paths import Track, paths_figure
from reeftwin.policies.perceiving import perceive_with, segmenter_for
from reeftwin.policies.policy import Driver, Policy, driver_of, load_policy
from reeftwin.policies.tank_choice import tank_going_on
from reeftwin.policies.tasks import Task, task_named, with_task
from reeftwin.policies.tasks.task import Chart
from reeftwin.policies.video import Film, filming
from reeftwin.policies.wildlife import Wildlife
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.plant import Layout

_WORLDS_AT_ONCE, _AGENTS_AT_ONCE = 512, 16_000
_PLOTTED, _AGENTS_PLOTTED = 4, 200
_EVALUATION_STREAM = 1  # Keeps these layouts apart from those of training with the same seed.


@dataclass(frozen=True)
class Rollouts:
    metrics: pd.DataFrame
    """A row for each episode."""
    tracks: list[Track]
    """The first few episodes."""


@dataclass(frozen=True)
class Course:
    """A vehicle, a tank and layouts, which are flown in parts that don't depend on each other."""

    vehicle: Twin
    tank: Tank
    layout: Layout
    stream: tuple[int, int]
    segmenter: Segmenter | None = None
    """Whose classes the policy gets."""
    fish: Wildlife | None = None

    @classmethod
    def of(
        cls,
        policy: Policy,
        twin: Twin | PathLike | None,
        tank: Tank | PathLike | None,
        episodes: int | None,
        seed: int,
        fish: Wildlife | None = None,
        stream: int = _EVALUATION_STREAM,
    ) -> Self:
        episodes = task_named(policy.info.setup.task).EPISODES if episodes is None else episodes
        if episodes < 1:
            raise ReeftwinError("evaluate at least one episode")
        vehicle = policy.twin if twin is None else load_twin(twin, policy.twin.frame)
        chosen = tank_going_on(tank, vehicle, policy.twin, policy.info.setup)
        setup = policy.info.setup.model_copy(update={"tank": chosen.tank})
        with blaming(chosen.source or setup.task):
            rng = np.random.default_rng([seed, stream])
            layout = setup.make_task(1).new_layouts(rng, episodes, False)
        return cls(vehicle, chosen.tank, layout, (seed, stream), fish=fish)

    @property
    def parts(self) -> range:
        """The first episode of each."""
        size = min(_WORLDS_AT_ONCE, max(_AGENTS_AT_ONCE // self.layout.pose.shape[1], 1))
        return range(0, len(self.layout.pose), size)

    def setup_of(self, policy: Policy, expert: bool = False) -> Setup:
        setup = policy.info.setup.model_copy(update={"tank": self.tank})
        if not expert:
            return setup
        settings = setup.settings | {"grab_rule": False}
        return setup.model_copy(update={"camera": None, "settings": settings})

    def fly(
        self,
        policy: Policy,
        expert: bool,
        first: int,
        advance: Advance = lambda amount=1, status="": None,
        film: Film | None = None,
    ) -> Rollouts:
        """One part, by `policy` or by the `expert` with that policy's autopilot."""
        rows, setup = slice(first, first + self.parts.step), self.setup_of(policy, expert)
        part = Layout(self.layout.pose[rows], self.layout.objects[rows])
        rng = np.random.default_rng([*self.stream, 1 + first])
        fish = self.fish if setup.camera or film else None  # Unseen, they change nothing.
        worlds = Episodes.simulated(
            setup, policy.twin, len(part.pose), rng, true_twin=self.vehicle, fish=fish
        )
        if worlds.sight and self.segmenter:
            perceive_with(worlds.sight, self.segmenter)
        driver = Episodes.expert if expert else driver_of(policy)
        with one_torch_thread():
            return roll_out(worlds, part, driver, advance, film)


@dataclass(frozen=True)
class Evaluation(Shown):
    policy: Rollouts = field(repr=False)
    expert: Rollouts = field(repr=False)
    twin: Twin = field(repr=False)
    task: Task = field(repr=False)
    layout: Layout = field(repr=False)
    perceived: bool = False
    """Whether the policy had a network's classes."""

    def summary(self) -> dict[str, Any]:
        return {
            "episodes": len(self.policy.metrics),
            "twin": self.twin.name,
            "simulated": True,
            "perception": self.perceived,
            "metrics": self.policy.metrics.mean().to_dict(),
            "expert": self.expert.metrics.mean().to_dict(),
        }

    def description(self) -> str:
        how = f"simulated on {self.twin.name}" + ", with the network's classes" * self.perceived
        return f"Means over {len(self.policy.metrics)} episodes, {how}."

    def table(self) -> pd.DataFrame:
        means = {"policy": self.policy.metrics.mean(), "expert": self.expert.metrics.mean()}
        return pd.DataFrame(means).map("{:.3f}".format)

    def figure(self) -> Figure:
        tracks = {"policy": self.policy.tracks, "expert": self.expert.tracks}
        return paths_figure(self.task, self.layout, tracks)

    def to_frame(self) -> pd.DataFrame:
        """The metrics, indexed by `driver` and `episode`."""
        tables = {"policy": self.policy.metrics, "expert": self.expert.metrics}
        return pd.concat(tables, names=["driver", "episode"])

    def sections(self) -> list[Section]:
        return [
            Section("The policy and the expert", self.description(), self.table(), self.figure())
        ]


def evaluate(
    policy: Policy | PathLike,
    *,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    episodes: int | None = None,
    seed: int = 0,
    perception: Segmenter | PathLike | None = None,
    fish: Policy | PathLike | None = None,
    scheduler: str | None = None,
    plot: PathLike | None = None,
    video: PathLike | None = None,
    force: bool = False,
) -> Evaluation:
    """Fly `policy` and the expert on new layouts, and save a picture of their paths at `plot`.

    The vehicle is `twin`, by default the policy's own, with sensor noise and no randomisation.
    The autopilot always knows only the policy's twin, as it would in the tank.
    Without a `tank`, it is the policy's, unless `twin` brings a scene of its own.
    With a `perception` model, a policy on classes gets that network's in place of the true ones.
    `fish`, a policy for `school` or `"boids"`, swim before the camera.
    `video` names an MP4 file for the policy's flight through the first layout.
    A Dask `scheduler` changes only the speed.
    """
    if plot is not None:
        check_figure_output(plot, force)
    if video is not None:
        check_video_output(video, force)
    policy = load_policy(policy)
    course = Course.of(
        policy, twin, tank, episodes, seed, Wildlife.of(fish, policy.info.setup.task)
    )
    if perception is not None:
        course = replace(course, segmenter=segmenter_for(policy, perception))
    task = course.setup_of(policy).make_task(1)
    jobs = [(expert, first) for expert in (False, True) for first in course.parts]
    # The film is made here, and so is whatever can show its progress.
    here = len(jobs) if scheduler is None else int(video is not None)
    parts: list[Rollouts] = []
    with (
        mapping_on(scheduler) as run,
        progress("Evaluating", 2 * len(course.layout.pose)) as advance,
    ):
        with filming(video, course.vehicle, force) if video else nullcontext() as film:
            for job in jobs[:here]:
                parts.append(course.fly(policy, *job, advance, None if parts else film))
        elsewhere = with_task(policy.info.setup.task, lambda job: course.fly(policy, *job))
        for part in run(elsewhere, jobs[here:]):
            parts.append(part)
            advance(len(part.metrics))
    learned, scripted = (
        Rollouts(pd.concat([each.metrics for each in half], ignore_index=True), half[0].tracks)
        for half in (parts[: len(course.parts)], parts[len(course.parts) :])
    )
    result = Evaluation(
        learned, scripted, course.vehicle, task, course.layout, perception is not None
    )
    if plot is not None:
        save_figure(result.figure(), plot, force)
    return result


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
    poses = [worlds.plant.state.pose[:_PLOTTED, :_AGENTS_PLOTTED].copy()]
    charts: list[Chart | None] = [None] * len(poses[0])
    while running.any():
        outcome = worlds.step(act(worlds))
        poses.append(worlds.plant.state.pose[:_PLOTTED, :_AGENTS_PLOTTED].copy())
        lengths += running
        if film and running[0]:
            film(worlds)
        ended = running & (outcome.finished | outcome.timed_out)
        if ended.any():
            for name, values in worlds.metrics().items():
                metrics[name][ended] = values[ended]
            for world in np.flatnonzero(ended[:_PLOTTED]).tolist():
                charts[world] = worlds.task.chart(world)
            running &= ~ended
            if worlds.sight:
                worlds.sight.resting[:] = ~running
            advance(int(ended.sum()))
    paths = [path[:steps] for path, steps in zip(np.stack(poses, axis=1), lengths, strict=False)]
    return Rollouts(pd.DataFrame(metrics), list(map(Track, paths, charts, strict=True)))
