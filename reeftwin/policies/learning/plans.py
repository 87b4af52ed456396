"""What a call of `train` asks for, with its defaults filled in and its conflicts refused."""

from typing import Any, NamedTuple, get_args

import numpy as np

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance
from reeftwin.core.tank import Tank
from reeftwin.policies.episodes import Setup
from reeftwin.policies.networks import Algorithm, Vision
from reeftwin.policies.policy import Policy, PolicyInfo
from reeftwin.policies.tank_choice import choose_tank
from reeftwin.policies.tasks import task_named
from reeftwin.twin import Twin

_TEAM = 3
_MEMORY = 128
_SHARE_TO_CONTINUE = 0.25


class Recipe(NamedTuple):
    steps: int
    layers: tuple[int, ...]


_RECIPES: dict[tuple[Algorithm, str], Recipe] = {
    ("ppo", "state"): Recipe(2_000_000, (64, 64)),
    ("sac", "state"): Recipe(600_000, (128, 128)),
    ("ippo", "state"): Recipe(6_000_000, (128, 128)),
    ("ppo", "taught"): Recipe(10_000_000, (128, 128)),
    ("sac", "taught"): Recipe(5_000_000, (128, 128)),
    ("ippo", "taught"): Recipe(12_000_000, (128, 128)),
    ("ppo", "from scratch"): Recipe(2_000_000, (128,)),
    ("sac", "from scratch"): Recipe(500_000, (128, 128)),
    ("ippo", "from scratch"): Recipe(2_000_000, (128,)),
}


def plan_training(
    task: str,
    twin: Twin,
    earlier: Policy | None,
    *,
    tank: Tank | PathLike | None,
    algo: str | None,
    obs: str | None,
    agents: int | None,
    from_scratch: bool,
    steps: int | None,
    seed: int,
    settings: dict[str, Any],
) -> PolicyInfo:
    """What the finished policy's `policy.json` will say."""
    if algo not in (None, *get_args(Algorithm)):
        choices = ", ".join(get_args(Algorithm))
        raise ReeftwinError(f"no algorithm is named {algo!r}; the choices: {choices}")
    if steps is not None and steps < 1:
        raise ReeftwinError("train for at least one step")
    agents = settings.get("agents") if agents is None else agents
    inputs = {f"twin {twin.name}": twin.digest}
    if earlier:
        was, inputs["policy"] = earlier.info, earlier.digest
        _refuse_changes(
            was, task=task, algo=algo, obs=obs, agents=agents, from_scratch=from_scratch
        )
        kind, obs, agents = was.algo, was.obs, was.setup.settings["agents"]
        from_scratch = obs == "camera" and not was.taught
        rewards = was.setup.settings["rewards"] | settings.get("rewards", {})
        settings = was.setup.settings | settings | {"rewards": rewards}
    else:
        obs, agents = obs or "state", (_TEAM if algo == "ippo" else 1) if agents is None else agents
        if algo == "ippo" and agents == 1:
            raise ReeftwinError("ippo is for several agents; for one, it is ppo")
        if from_scratch and obs != "camera":
            raise ReeftwinError("--from-scratch is for --obs camera: a state policy has no teacher")
        taught = obs == "camera" and not from_scratch
        algo = algo or ("sac" if taught else "ppo")
        kind = "sac" if algo == "sac" else "ppo" if agents == 1 else "ippo"
        if taught:
            rewards = dict(task_named(task).TEACHERS_REWARDS) | settings.get("rewards", {})
            settings = settings | {"rewards": rewards}

    setup = Setup.create(task, None, settings | {"agents": agents}, obs)
    known = earlier.info.setup if earlier else None
    settled = earlier and tank is None and twin.scene == earlier.twin.scene
    chosen = choose_tank(tank, None if settled else twin, known and known.tank, agents)
    setup = (known or setup).model_copy(update={"tank": chosen.tank, "settings": setup.settings})
    with blaming(chosen.source or task):
        setup.make_task(1).draw_layout(np.random.default_rng(seed), 512, training=False)

    recipe = _RECIPES[kind, obs if obs == "state" else "from scratch" if from_scratch else "taught"]
    made_by = Provenance(command="train", inputs=inputs, seed=seed)
    if earlier:
        steps = earlier.info.steps + (steps or round(recipe.steps * _SHARE_TO_CONTINUE))
        return earlier.info.model_copy(update={"setup": setup, "steps": steps, "made_by": made_by})
    vision = Vision(memory=None if from_scratch else _MEMORY) if setup.camera else None
    described = {"setup": setup, "algo": kind, "obs": obs, "vision": vision, "made_by": made_by}
    sizes = {"layers": recipe.layers, "steps": steps or recipe.steps}
    return PolicyInfo.checked(described | sizes, "train")


def _refuse_changes(was: PolicyInfo, **asked: Any) -> None:
    has = {
        "task": was.setup.task,
        "algo": was.algo,
        "obs": was.obs,
        "agents": was.setup.settings["agents"],
        "from_scratch": was.obs == "camera" and not was.taught,
    }
    for name, value in asked.items():
        if value and value != has[name] and (value, has[name]) != ("ppo", "ippo"):
            raise ReeftwinError(
                f"the policy to go on from has {name} = {has[name]}, which can't become {value}"
            )
