"""`compare`: several policies on the same vehicle and the same new layouts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binomtest, sem

from reeftwin.core.arrays import Floats
from reeftwin.core.cluster import mapping_on
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.core.pages import Section, check_figure_output, save_figure
from reeftwin.core.progress import progress
from reeftwin.core.shown import Shown
from reeftwin.core.tank import Tank
from reeftwin.policies.curves import curves_figure
from reeftwin.policies.evaluation import Course
from reeftwin.policies.policy import Policy, load_policy
from reeftwin.policies.tasks import task_named, with_task
from reeftwin.policies.wildlife import Wildlife
from reeftwin.twin import Twin

_EXPERT = "scripted expert"
_WAYS_TO_LEARN = {"rewards", "curriculum", "altitude_penalty", "discrete", "dof", "grab_rule"}


@dataclass(frozen=True)
class Comparison(Shown):
    policies: dict[str, Policy] = field(repr=False)
    twin: Twin = field(repr=False)
    episodes: pd.DataFrame = field(repr=False)
    """The metrics, indexed by `policy` and `episode`."""
    success: str
    """The metric that the task is judged by."""

    def to_frame(self) -> pd.DataFrame:
        """Each policy's means, and the expert's."""
        return self.episodes.groupby("policy", sort=False).mean()

    def summary(self) -> dict[str, Any]:
        means = self.to_frame().to_dict("index")
        return {
            "episodes": len(self.episodes.loc[_EXPERT]),
            "twin": self.twin.name,
            "simulated": True,
            "expert": means.pop(_EXPERT),
            "policies": means,
        }

    def description(self) -> str:
        count = len(self.episodes.loc[_EXPERT])
        return f"Means over the same {count} episodes, simulated on {self.twin.name}."

    def table(self) -> pd.DataFrame:
        return self.to_frame().rename_axis(None).map("{:.3f}".format)

    def figure(self) -> Figure:
        """Success with its 95% interval, and how long the episodes took."""
        groups = dict(list(self.episodes.groupby("policy", sort=False)))
        figure = Figure(figsize=(10, 1.2 + 0.45 * len(groups)), layout="constrained")
        left, right = figure.subplots(1, 2, sharey=True)
        rows, success = np.arange(len(groups)), [each[self.success] for each in groups.values()]
        reach = np.abs([_interval(each) - each.mean() for each in success]).T
        left.errorbar([each.mean() for each in success], rows, xerr=reach, fmt="o", capsize=3)
        seconds = [each["seconds"] for each in groups.values()]
        right.boxplot(seconds, positions=rows, orientation="horizontal", widths=0.5)
        left.set_yticks(rows, list(groups), parse_math=False)
        left.invert_yaxis()
        for axes, label in ((left, f"{self.success}, with its 95% interval"), (right, "seconds")):
            axes.set_xlabel(label)
            axes.grid(axis="x", alpha=0.3)
        return figure

    def curves(self) -> Section:
        """How each one's training went."""
        curves = {name: each.curve for name, each in self.policies.items() if len(each.curve)}
        if not curves:
            return Section("Learning curves", "None of these policies has one.")
        figure, data = curves_figure(curves, self.success), pd.concat(curves, names=["policy"])
        return Section("Learning curves", figure=figure, data=data)

    def sections(self) -> list[Section]:
        return [Section("Policies", self.description(), self.table(), self.figure())]


def compare(
    policies: Iterable[PathLike] | Mapping[str, Policy | PathLike],
    *,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    episodes: int | None = None,
    seed: int = 0,
    fish: Policy | PathLike | None = None,
    scheduler: str | None = None,
    plot: PathLike | None = None,
    force: bool = False,
) -> Comparison:
    """Fly `policies`, given as folders or by name, and the expert, as `evaluate` would the last.

    So by default the vehicle is the last one's twin, while each autopilot knows only its own.
    """
    if plot is not None:
        check_figure_output(plot, force)
    named = policies if isinstance(policies, Mapping) else _by_name(list(map(Path, policies)))
    opened = {name: load_policy(each) for name, each in named.items()}
    if not opened:
        raise ReeftwinError("name at least one policy")
    last_name, last = list(opened.items())[-1]
    for name, policy in opened.items():
        if _job_of(policy) != _job_of(last):
            raise ReeftwinError(
                f"{name}: its task or its settings differ from those of {last_name} in more than "
                "the rewards and the actions, so they can't fly the same layouts"
            )
    course = Course.of(last, twin, tank, episodes, seed, Wildlife.of(fish, last.info.setup.task))
    entrants = [*((policy, False) for policy in opened.values()), (last, True)]
    jobs = [(*entrant, first) for entrant in entrants for first in course.parts]
    tables = []
    with mapping_on(scheduler) as run, progress("Comparing", len(jobs)) as advance:
        for flown in run(with_task(last.info.setup.task, lambda job: course.fly(*job)), jobs):
            tables.append(flown.metrics)
            advance()
    index = pd.MultiIndex.from_product(
        [[*opened, _EXPERT], range(len(course.layout.pose))], names=["policy", "episode"]
    )
    success = task_named(last.info.setup.task).SUCCESS
    result = Comparison(opened, course.vehicle, pd.concat(tables).set_axis(index), success)
    if plot is not None:
        save_figure(result.figure(), plot, force)
    return result


def _interval(values: pd.Series) -> Floats:
    """Of their mean. Successes get Wilson's, which isn't empty when all are alike."""
    if values.isin((0, 1)).all():
        return np.array(binomtest(int(values.sum()), len(values)).proportion_ci(method="wilson"))
    return values.mean() + np.array([-1.96, 1.96]) * (sem(values) if len(values) > 1 else 0)


def _by_name(folders: list[Path]) -> dict[str, Path]:
    names = [folder.resolve().name for folder in folders]
    distinct = names if len(set(names)) == len(names) else map(str, folders)
    return dict(zip(distinct, folders, strict=True))


def _job_of(policy: Policy) -> tuple[str, dict[str, Any]]:
    setup = policy.info.setup
    return setup.task, setup.options.model_dump(exclude=_WAYS_TO_LEARN)
