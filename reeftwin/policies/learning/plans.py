"""What a call of `train` asks for, with its defaults filled in and its conflicts refused."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance
from reeftwin.core.progress import note
from reeftwin.core.tank import Tank
from reeftwin.datasets.run import Run
from reeftwin.policies.demonstrations import open_demonstrations
from reeftwin.policies.episodes import Setup, spaces_of
from reeftwin.policies.eyes import Vision
from reeftwin.policies.hyperparameters import Hyperparameters
from reeftwin.policies.learning.choices import Choices
from reeftwin.policies.networks import PPO_FAMILY
from reeftwin.policies.policy import Policy, PolicyInfo, load_policy
from reeftwin.policies.recipe import EXPERT
from reeftwin.policies.tank_choice import choose_tank, tank_going_on
from reeftwin.policies.tasks import task_named
from reeftwin.policies.tasks.settings import Ramp
from reeftwin.policies.wildlife import Wildlife
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.camera import CameraSettings

_MEMORY = 128
_MILDEST = 0.1
_LAYOUTS_TRIED = 512
_SHARE_TO_CONTINUE = 0.25


class Order(NamedTuple):
    """A training that can begin, on any computer."""

    plan: PolicyInfo
    """What the finished policy's `policy.json` will say."""
    twin: Twin
    earlier: Policy | None
    earlier_folder: Path | None
    recordings: tuple[Run, ...] = ()
    """To clone."""
    fish: Wildlife | None = None

    def changed(self, **fields: Any) -> Self:
        return self._replace(plan=self.plan.model_copy(update=fields))

    def with_seed(self, seed: int) -> Self:
        return self.changed(made_by=self.plan.made_by.model_copy(update={"seed": seed}))

    def going_on_from(self, folder: Path) -> Self:
        """With these settings and fewer steps. It stays as it is if that network can't serve."""
        earlier = load_policy(folder)
        if Choices.of(earlier.info) != Choices.of(self.plan):
            return self
        plan = _continued(earlier, self.plan, max(round(self.plan.steps * _SHARE_TO_CONTINUE), 1))
        if plan.algo != "bc":  # It is past cloning.
            plan = plan.model_copy(update={"demonstrations": ()})
            return self._replace(plan=plan, earlier=earlier, earlier_folder=folder, recordings=())
        return self._replace(plan=plan, earlier=earlier, earlier_folder=folder)


def place_order(
    task: str,
    *,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    algo: str | None = None,
    obs: str | None = None,
    camera: CameraSettings | None = None,
    agents: int | None = None,
    from_scratch: bool = False,
    actor_attention: bool = False,
    memory: bool = False,
    curiosity: bool = False,
    curriculum: bool | None = None,
    demonstrations: Iterable[Run | PathLike] | None = None,
    fish: Policy | PathLike | None = None,
    start_from: Policy | PathLike | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: dict[str, Any] | None = None,
    hyperparameters: dict[str, float] | None = None,
    spread: float | None = None,
) -> Order:
    """The arguments are those of `train`."""
    if steps is not None and steps < 1:
        raise ReeftwinError("train for at least one step")
    if not 0 <= seed < 2**32:
        raise ReeftwinError(f"a seed is from 0 to {2**32 - 1}")
    earlier = None if start_from is None else load_policy(start_from)
    if earlier:
        twin = earlier.twin if twin is None else load_twin(twin, earlier.twin.frame)
    twin, settings = load_twin(twin), task_named(task).Settings.spelt_out(settings or {})
    if agents is not None:
        settings = settings | {"agents": agents}
    checked = task_named(task).Settings.checked(settings, task)
    fixed = checked.model_dump(include=set(Choices._fields), exclude_unset=True)
    from_scratch |= checked.needs_demonstrations and obs == "camera" and not (algo or earlier)
    flags = {"from_scratch": from_scratch, "actor_attention": actor_attention, "memory": memory}
    asked = Choices(
        task, algo, obs, camera=camera, **{n: v or None for n, v in flags.items()}, **fixed
    )
    choices, setup = _setup(asked, twin, earlier, tank, settings, spread, seed)
    if curriculum is not None:
        setup = _with_curriculum(setup, curriculum)

    unguided = algo is None and not earlier and choices.way != "taught"
    if demonstrations is None and (
        choices.algo == "bc" or (unguided and checked.needs_demonstrations)
    ):
        demonstrations = [EXPERT]
    names, recordings = open_demonstrations(demonstrations or (), setup)
    if conflict := _conflict(choices, bool(names), curiosity):
        raise ReeftwinError(conflict)
    if checked.needs_demonstrations and not (names or earlier):
        note("Exploring finds few rewards here. Without --algo, it first clones the expert.")

    usual = choices.defaults(cloning=bool(names))
    kept = earlier.info.hyperparameters if earlier and choices.algo != "bc" else Hyperparameters()
    given = Hyperparameters.checked(hyperparameters or {}, "hyperparameters")
    inputs = {f"twin {twin.name}": twin.digest} | {f"run {r.name}": r.digest for r in recordings}
    if wildlife := Wildlife.of(fish, task):
        if setup.camera is None:
            raise ReeftwinError(
                "only a camera sees --fish; give --obs camera, segmentation or classes"
            )
        inputs["fish"] = wildlife.digest
    plan = PolicyInfo(
        setup=setup,
        algo=choices.algo,
        obs=choices.obs,
        layers=usual.layers,
        vision=_vision(choices, setup),
        actor_attention=bool(choices.actor_attention),
        memory=bool(choices.memory),
        curiosity=curiosity,
        demonstrations=names,
        hyperparameters=usual.hyperparameters.changed_by(kept).changed_by(given),
        steps=steps or usual.steps,
        made_by=Provenance(command="train", inputs=inputs, seed=seed),
    )
    if earlier:
        plan = _continued(earlier, plan, steps or round(usual.steps * _SHARE_TO_CONTINUE))
    folder = None if start_from is None or isinstance(start_from, Policy) else Path(start_from)
    return Order(plan, twin, earlier, folder, recordings, wildlife)


def _setup(
    asked: Choices,
    twin: Twin,
    earlier: Policy | None,
    tank: Tank | PathLike | None,
    settings: dict[str, Any],
    spread: float | None,
    seed: int,
) -> tuple[Choices, Setup]:
    if earlier:
        choices, base = Choices.of(earlier.info), earlier.info.setup
        if task_named(choices.task).FISH and asked.agents:  # One senses the same in any school.
            choices = choices._replace(
                agents=asked.agents, algo=choices.algo.replace("ippo", "ppo")
            )
        asked.require_those_of(choices)
        choices = choices._replace(algo=asked.algo or choices.algo).completed()
        chosen = tank_going_on(tank, twin, earlier.twin, base)
    else:
        choices = asked.completed()
        kind = task_named(choices.task)
        weights = {"taught": kind.TEACHERS_REWARDS, "from scratch": kind.FROM_SCRATCH_REWARDS}
        first = settings | choices.settings | {"rewards": dict(weights.get(choices.way, ()))}
        base = Setup.create(choices.task, None, first, choices.obs, choices.camera)
        chosen = choose_tank(tank, twin, base)
    setup = _changed(base, chosen.tank, settings | choices.settings, spread)
    with blaming(chosen.source or setup.task):
        task = setup.make_task(1)
        task.draw_layout(np.random.default_rng(seed), min(_LAYOUTS_TRIED, 3 * task.EPISODES), False)
        spaces_of(task)
    return choices, setup


def _with_curriculum(setup: Setup, wanted: bool) -> Setup:
    """Every penalty begins mild, unless it has a ramp of its own; or else none does."""
    options = setup.options
    ramps = dict.fromkeys(options.curriculum, Ramp(first=1))
    if wanted:
        penalties = [term for term, weight in options.rewards.items() if weight < 0]
        own = {term: ramp for term, ramp in options.curriculum.items() if ramp.first != 1}
        ramps = dict.fromkeys(penalties, Ramp(first=_MILDEST)) | own
    written = {term: ramp.model_dump() for term, ramp in ramps.items()}
    return setup.model_copy(update={"settings": setup.settings | {"curriculum": written}})


def _conflict(choices: Choices, cloning: bool, curiosity: bool) -> str | None:
    if cloning and (choices.algo not in (*PPO_FAMILY, "bc") or choices.way == "taught"):
        return f"--demonstrations is for bc, {', '.join(PPO_FAMILY)}, with no teacher"
    if choices.algo == "bc" and not cloning:
        return "bc needs --demonstrations"
    if curiosity and (choices.algo == "bc" or choices.way == "taught"):
        return "--curiosity is for a policy that learns from its rewards, with no teacher"
    return None


def _vision(choices: Choices, setup: Setup) -> Vision | None:
    if task_named(setup.task).grid_shape:
        return Vision(channels=(8, 8), features=64)
    if choices.way == "on classes":
        return Vision(channels=(32, 32), groups=tuple(setup.make_task(1).class_groups()))
    return Vision(memory=None if choices.from_scratch else _MEMORY) if setup.camera else None


def _continued(earlier: Policy, plan: PolicyInfo, steps: int) -> PolicyInfo:
    inputs = plan.made_by.inputs | {"policy": earlier.digest}
    changes = {
        "layers": earlier.info.layers,
        "vision": earlier.info.vision,
        "steps": earlier.info.steps + steps,
        "made_by": plan.made_by.model_copy(update={"inputs": inputs}),
    }
    return plan.model_copy(update=changes)


def _changed(base: Setup, tank: Tank, settings: dict[str, Any], spread: float | None) -> Setup:
    checked = Setup.create(base.task, tank, base.settings | settings).settings
    # Weights that aren't given stay the base's, which need not be the task's defaults.
    given = {name: checked["rewards"][name] for name in settings.get("rewards", ())}
    checked["rewards"] |= base.settings["rewards"] | given
    varied = {} if spread is None else {"spread": spread, "floor": spread}
    return Setup.checked(dict(base) | {"tank": tank, "settings": checked} | varied, "train")
