"""What a call of `train` asks for, with its defaults filled in and its conflicts refused."""

from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

import numpy as np

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance
from reeftwin.core.tank import Tank
from reeftwin.policies.episodes import Setup
from reeftwin.policies.hyperparameters import Hyperparameters
from reeftwin.policies.networks import Algorithm, Vision
from reeftwin.policies.policy import Policy, PolicyInfo, load_policy
from reeftwin.policies.tank_choice import choose_tank, tank_going_on
from reeftwin.policies.tasks import task_named
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.camera import CameraSettings

_TEAM = 3
_MEMORY = 128
_LAYOUTS_TRIED = 512
_SHARE_TO_CONTINUE = 0.25


class _Defaults(NamedTuple):
    steps: int
    layers: tuple[int, ...]
    hyperparameters: Hyperparameters


_PPO = Hyperparameters(learning_rate=1.5e-3, gamma=0.98, gae_lambda=0.9, n_epochs=4, ent_coef=0)
_SAC = Hyperparameters(learning_rate=1.5e-3, gamma=0.98, tau=0.03)
_HASTY_PPO = _PPO.changed_by(Hyperparameters(gamma=0.96))
_SEEING_PPO = _PPO.changed_by(Hyperparameters(learning_rate=7e-4, n_epochs=2))
_SEEING_SAC = _SAC.changed_by(Hyperparameters(learning_rate=7e-4))

_DEFAULTS: dict[tuple[Algorithm, str], _Defaults] = {
    ("ppo", "state"): _Defaults(3_000_000, (128, 128), _HASTY_PPO),
    ("sac", "state"): _Defaults(1_500_000, (128, 128), _SAC),
    ("ippo", "state"): _Defaults(4_000_000, (128, 128), _PPO),
    ("ppo", "taught"): _Defaults(10_000_000, (128, 128), _PPO),
    ("sac", "taught"): _Defaults(5_500_000, (128, 128), _SAC),
    ("ippo", "taught"): _Defaults(12_000_000, (128, 128), _PPO),
    ("ppo", "from scratch"): _Defaults(2_000_000, (128,), _SEEING_PPO),
    ("sac", "from scratch"): _Defaults(500_000, (128, 128), _SEEING_SAC),
    ("ippo", "from scratch"): _Defaults(2_000_000, (128,), _SEEING_PPO),
}


class Choices(NamedTuple):
    """What a policy can't change once it exists. None leaves one open."""

    task: str
    algo: Any = None
    obs: Any = None
    agents: Any = None
    from_scratch: bool = False
    camera: CameraSettings | None = None

    @classmethod
    def of(cls, info: PolicyInfo) -> Self:
        from_scratch = info.obs == "camera" and not info.taught
        setup = info.setup
        return cls(
            setup.task, info.algo, info.obs, setup.settings["agents"], from_scratch, setup.camera
        )

    @property
    def way(self) -> str:
        return "state" if self.obs == "state" else "from scratch" if self.from_scratch else "taught"

    def completed(self) -> Self:
        if self.algo not in (None, *get_args(Algorithm)):
            names = ", ".join(get_args(Algorithm))
            raise ReeftwinError(f"no algorithm is named {self.algo!r}; the choices: {names}")
        if self.algo == "ippo" and self.agents == 1:
            raise ReeftwinError("ippo is for several agents; for one, it is ppo")
        if self.from_scratch and self.obs != "camera":
            raise ReeftwinError("--from-scratch is for --obs camera: a state policy has no teacher")
        if self.camera and (self.camera.width % 8 or self.camera.height % 8):
            raise ReeftwinError("to train on an image, give it sides that are multiples of 8")
        agents = self.agents if self.agents is not None else _TEAM if self.algo == "ippo" else 1
        chosen = self._replace(obs=self.obs or "state", agents=agents)
        if self.algo == "sac" or (self.algo is None and chosen.way == "taught"):
            return chosen._replace(algo="sac")
        return chosen._replace(algo="ppo" if agents == 1 else "ippo")

    def require_those_of(self, earlier: Self) -> None:
        for name, asked, has in zip(self._fields, self, earlier, strict=True):
            if asked and asked != has and (asked, has) != ("ppo", "ippo"):
                raise ReeftwinError(
                    f"the policy to go on from has {name} = {has}, which can't become {asked}"
                )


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
    twin, choices = load_twin(twin), Choices(task, algo, obs, agents, from_scratch, camera)
    given = Hyperparameters.checked(hyperparameters or {}, "hyperparameters")
    plan = _plan(choices, twin, earlier, tank, settings or {}, given, spread, steps, seed)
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
    if choices.agents is None:
        choices = choices._replace(agents=settings.get("agents"))
    if earlier:
        asked, choices, base = choices, Choices.of(earlier.info), earlier.info.setup
        asked.require_those_of(choices)
        chosen = tank_going_on(tank, twin, earlier.twin, base)
    else:
        choices = choices.completed()
        kind = task_named(choices.task)
        weights = {"taught": kind.TEACHERS_REWARDS, "from scratch": kind.FROM_SCRATCH_REWARDS}
        first = {"agents": choices.agents, "rewards": dict(weights.get(choices.way, ()))}
        base = Setup.create(choices.task, None, first, choices.obs, choices.camera)
        chosen = choose_tank(tank, twin, agents=choices.agents)
    setup = _changed(base, chosen.tank, settings | {"agents": choices.agents}, spread)
    with blaming(chosen.source or setup.task):
        setup.make_task(1).draw_layout(np.random.default_rng(seed), _LAYOUTS_TRIED, training=False)

    usual, inputs = _DEFAULTS[choices.algo, choices.way], {f"twin {twin.name}": twin.digest}
    kept = earlier.info.hyperparameters if earlier else Hyperparameters()
    hyperparameters = usual.hyperparameters.changed_by(kept).changed_by(hyperparameters)
    plan = PolicyInfo(
        setup=setup,
        algo=choices.algo,
        obs=choices.obs,
        layers=usual.layers,
        vision=Vision(memory=None if choices.from_scratch else _MEMORY) if setup.camera else None,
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
