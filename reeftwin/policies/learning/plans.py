"""What a call of `train` asks for, with its defaults filled in and its conflicts refused."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance
from reeftwin.core.tank import Tank
from reeftwin.policies.episodes import Setup
from reeftwin.policies.hyperparameters import Hyperparameters
from reeftwin.policies.learning.choices import Choices
from reeftwin.policies.networks import Vision
from reeftwin.policies.policy import Policy, PolicyInfo, load_policy
from reeftwin.policies.tank_choice import choose_tank, tank_going_on
from reeftwin.policies.tasks import task_named
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.camera import CameraSettings

_MEMORY = 128
_LAYOUTS_TRIED = 512
_SHARE_TO_CONTINUE = 0.25


class Order(NamedTuple):
    """A training that can begin, on any computer."""

    plan: PolicyInfo
    """What the finished policy's `policy.json` will say."""
    twin: Twin
    earlier: Policy | None
    earlier_folder: Path | None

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
    start_from: Policy | PathLike | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: dict[str, Any] | None = None,
    hyperparameters: dict[str, float] | None = None,
    spread: float | None = None,
) -> Order:
    """The arguments are those of `train`."""
    earlier = None if start_from is None else load_policy(start_from)
    if earlier:
        twin = earlier.twin if twin is None else load_twin(twin, earlier.twin.frame)
    twin, settings = load_twin(twin), settings or {}
    if agents is not None:
        settings = settings | {"agents": agents}
    checked = task_named(task).Settings.checked(settings, task)
    fixed = checked.model_dump(include={"agents", "discrete", "dof"}, exclude_unset=True)
    asked = {"from_scratch": from_scratch or None, "actor_attention": actor_attention or None}
    choices = Choices(task, algo, obs, camera=camera, **asked, **fixed)
    given = Hyperparameters.checked(hyperparameters or {}, "hyperparameters")
    plan = _plan(choices, twin, earlier, tank, settings, given, spread, steps, seed)
    folder = None if start_from is None or isinstance(start_from, Policy) else Path(start_from)
    return Order(plan, twin, earlier, folder)


def _plan(
    choices: Choices,
    twin: Twin,
    earlier: Policy | None,
    tank: Tank | PathLike | None,
    settings: dict[str, Any],
    hyperparameters: Hyperparameters,
    spread: float | None,
    steps: int | None,
    seed: int,
) -> PolicyInfo:
    if steps is not None and steps < 1:
        raise ReeftwinError("train for at least one step")
    if not 0 <= seed < 2**32:
        raise ReeftwinError(f"a seed is from 0 to {2**32 - 1}")
    if earlier:
        asked, choices, base = choices, Choices.of(earlier.info), earlier.info.setup
        asked.require_those_of(choices)
        chosen = tank_going_on(tank, twin, earlier.twin, base)
    else:
        choices = choices.completed()
        kind = task_named(choices.task)
        weights = {"taught": kind.TEACHERS_REWARDS, "from scratch": kind.FROM_SCRATCH_REWARDS}
        first = settings | choices.settings | {"rewards": dict(weights.get(choices.way, ()))}
        base = Setup.create(choices.task, None, first, choices.obs, choices.camera)
        chosen = choose_tank(tank, twin, base)
    setup = _changed(base, chosen.tank, settings | choices.settings, spread)
    with blaming(chosen.source or setup.task):
        setup.make_task(1).draw_layout(np.random.default_rng(seed), _LAYOUTS_TRIED, training=False)

    usual, inputs = choices.defaults, {f"twin {twin.name}": twin.digest}
    kept = earlier.info.hyperparameters if earlier else Hyperparameters()
    hyperparameters = usual.hyperparameters.changed_by(kept).changed_by(hyperparameters)
    plan = PolicyInfo(
        setup=setup,
        algo=choices.algo,
        obs=choices.obs,
        layers=usual.layers,
        vision=Vision(memory=None if choices.from_scratch else _MEMORY) if setup.camera else None,
        actor_attention=bool(choices.actor_attention),
        hyperparameters=hyperparameters,
        steps=steps or usual.steps,
        made_by=Provenance(command="train", inputs=inputs, seed=seed),
    )
    if earlier:
        return _continued(earlier, plan, steps or round(usual.steps * _SHARE_TO_CONTINUE))
    return plan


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
