"""`tune`: a search for the hyperparameters and reward weights that train the best policy."""

import copy
import hashlib
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from reeftwin.core.cluster import mapping_on
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output
from reeftwin.core.pages import Section
from reeftwin.core.progress import progress
from reeftwin.core.shown import Shown
from reeftwin.core.studies import Search, opened_study, run_trials, storage_for
from reeftwin.policies.evaluation import Course
from reeftwin.policies.hyperparameters import Hyperparameters
from reeftwin.policies.learning.plans import Order, place_order
from reeftwin.policies.policy import PolicyInfo
from reeftwin.policies.recipe import Recipe
from reeftwin.policies.tasks import task_named, with_task
from reeftwin.policies.training import carry_out
from reeftwin.policies.vec_env import TaskVecEnv

type _Range = FloatDistribution | IntDistribution

TRIALS = 24

_WAVE = 8
_SHARE_OF_STEPS = 0.25
_PACE_WEIGHT = 0.1  # Taking twice the expert's time costs this much success.
_COLLISION_WEIGHT = 0.1
_TUNING_STREAM = 2  # Keeps these layouts apart from those of `evaluate`.
_WEIGHT_RANGE = 3.0
_RANGES: dict[str, _Range] = {
    "learning_rate": FloatDistribution(2e-4, 5e-3, log=True),
    "gamma": FloatDistribution(0.95, 0.995),
    "gae_lambda": FloatDistribution(0.7, 0.98),
    "n_epochs": IntDistribution(1, 8),
    "ent_coef": FloatDistribution(0.0, 0.02),
    "tau": FloatDistribution(0.005, 0.1, log=True),
}


@dataclass(frozen=True)
class Tuning(Shown):
    recipe: Recipe
    """The best trial's."""
    trials: pd.DataFrame = field(repr=False)
    """Each trial's `score`, metrics and choices. The first has the settings that it began from."""

    def to_frame(self) -> pd.DataFrame:
        return self.trials

    def summary(self) -> dict[str, Any]:
        return {
            "simulated": True,
            "best": int(self.trials["score"].idxmax()),
            "recipe": self.recipe.options,
            "trials": self.trials.to_dict("records"),
        }

    def description(self) -> str:
        return (
            f"The best of {len(self.trials)} simulated trials. Its score is partly luck, so train "
            "with its recipe and evaluate that."
        )

    def table(self) -> pd.DataFrame:
        best = self.trials["score"].idxmax()
        columns = {"at first": self.trials.loc[0], f"best (trial {best})": self.trials.loc[best]}
        return pd.DataFrame(columns).map("{:.4g}".format)

    def sections(self) -> list[Section]:
        return [Section("Tuning", self.description(), self.table())]


def tune(
    task: str,
    out: PathLike | None = None,
    *,
    trials: int = TRIALS,
    steps: int | None = None,
    episodes: int | None = None,
    targets: dict[str, float] | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    storage: str | None = None,
    device: str = "cpu",
    force: bool = False,
    **options: Any,
) -> Tuning:
    """Search around a training with `options`, as `train` takes them, and save the best at `out`.

    Each trial trains for `steps`, by default a quarter of the usual, and flies the same `episodes`.
    Given `targets` for some metrics, it seeks those values and not success.
    The study is kept beside `out`, or in the PostgreSQL database at the URL `storage`, and the same
    call resumes from it. A Dask `scheduler` changes only the speed.
    """
    episodes, targets = task_named(task).EPISODES if episodes is None else episodes, targets or {}
    if trials < 1 or episodes < 1:
        raise ReeftwinError("give at least one trial and one episode")
    if out is not None:
        check_output(out, force)
    kept_in = storage_for(storage, out)
    order = place_order(task, seed=seed, steps=steps, **options)._replace(earlier_folder=None)
    if steps is None and order.earlier is None:
        order = order.changed(steps=round(order.plan.steps * _SHARE_OF_STEPS))
    metrics = _metrics_of(order) if targets else []
    for name, value in targets.items():
        if name not in metrics or not math.isfinite(value):
            raise ReeftwinError(
                f"{name}={value}: a target is a number for one of {', '.join(metrics)}"
            )
    if not targets and task_named(task).FISH:
        raise ReeftwinError(
            "a school has no success to score; give targets, as in --target milling=0.7"
        )
    space, first = _space(order.plan)
    search = Search(
        with_task(task, partial(_score, order, space, episodes, targets, device)),
        lambda _, place: None if place else first,
        (_WAVE,),
        seed,
    )
    question = hashlib.sha256(
        f"{episodes} {order.plan.essence}{targets or ''}".encode()
    ).hexdigest()[:12]
    with (
        mapping_on(scheduler) as run,
        opened_study(kept_in, f"tune-{task}-{question}", "maximize") as study,
        progress("Tuning", trials) as advance,
    ):
        done = run_trials(study, search, trials, run, advance)
    scored = {place: trial for place, trial in enumerate(done) if trial.value is not None}
    if 0 not in scored:
        raise ReeftwinError("the training diverged with the settings that it began from")
    rows = {
        place: {"score": trial.value, **trial.user_attrs["metrics"], **trial.params}
        for place, trial in scored.items()
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("trial")
    best = _applied(order, done[table["score"].idxmax()].params).plan
    recipe = Recipe(
        algo=best.algo,
        obs=best.obs,
        from_scratch=best.obs == "camera" and not best.taught,
        actor_attention=best.actor_attention,
        memory=best.memory,
        curiosity=best.curiosity,
        demonstrations=tuple(map(str, options.get("demonstrations") or best.demonstrations))
        or None,
        spread=options.get("spread"),
        hyperparameters=best.hyperparameters,
        settings=best.setup.settings,
    )
    if out is not None:
        recipe.save(out, force)
    return Tuning(recipe, table)


def _metrics_of(order: Order) -> list[str]:
    rows = TaskVecEnv(order.plan.setup, order.twin, 1, 0)
    rows.reset()
    return list(rows.episodes.metrics())


def _space(plan: PolicyInfo) -> tuple[dict[str, _Range], dict[str, Any]]:
    """The range and the first value of each choice. A weight keeps its sign, and zero stays so."""
    first: dict[str, Any] = dict(plan.hyperparameters.given)
    space = {name: copy.copy(_RANGES[name]) for name in first}
    for name, each in space.items():
        each.low, each.high = min(each.low, first[name]), max(each.high, first[name])
    for term, weight in plan.setup.settings["rewards"].items():
        if weight:
            ends = sorted((weight / _WEIGHT_RANGE, weight * _WEIGHT_RANGE))
            space[f"rewards.{term}"], first[f"rewards.{term}"] = FloatDistribution(*ends), weight
    return space, first


def _applied(order: Order, choices: dict[str, Any]) -> Order:
    rounded = {name: float(f"{value:.3g}") for name, value in choices.items()}
    setup, given = order.plan.setup, {n: v for n, v in rounded.items() if n in _RANGES}
    rewards = {t: rounded.get(f"rewards.{t}", w) for t, w in setup.settings["rewards"].items()}
    return order.changed(
        hyperparameters=Hyperparameters.model_validate(given),
        setup=setup.model_copy(update={"settings": setup.settings | {"rewards": rewards}}),
    )


def _score(
    order: Order,
    space: dict[str, _Range],
    episodes: int,
    targets: dict[str, float],
    device: str,
    trial: optuna.Trial,
    known: list[FrozenTrial],
    place: int,
) -> float:
    """From the task's metrics, never its reward, which the trial chose."""
    choices = {
        name: trial.suggest_int(name, each.low, each.high)
        if isinstance(each, IntDistribution)
        else trial.suggest_float(name, each.low, each.high, log=each.log)
        for name, each in space.items()
    }
    try:
        policy = carry_out(_applied(order, choices), None, device, force=False)
    except ValueError:  # The weights became NaN, which torch's distributions refuse.
        raise optuna.TrialPruned from None
    course = Course.of(
        policy, None, None, episodes, order.plan.made_by.seed or 0, order.fish, _TUNING_STREAM
    )

    def means(expert: bool) -> pd.Series:
        return pd.concat(
            [course.fly(policy, expert, first).metrics for first in course.parts]
        ).mean()

    learned = means(expert=False)
    trial.set_user_attr("metrics", learned.to_dict())
    if targets:
        return -sum(
            abs(learned[name] - value) / (abs(value) or 1) for name, value in targets.items()
        )
    scripted = means(expert=True)
    pace = learned["seconds"] / scripted["seconds"]
    costs = _PACE_WEIGHT * (pace - 1) + _COLLISION_WEIGHT * learned.get("collisions", 0.0)
    return learned[task_named(order.plan.setup.task).SUCCESS] - costs
