"""What a policy can't change once it exists, and each algorithm's defaults."""

from typing import Any, NamedTuple, Self, get_args

from reeftwin.core.errors import ReeftwinError
from reeftwin.policies.episodes import require_obs
from reeftwin.policies.hyperparameters import Hyperparameters
from reeftwin.policies.networks import PPO_FAMILY, TEAM_ALGORITHMS, Algorithm
from reeftwin.policies.policy import PolicyInfo
from reeftwin.policies.tasks import task_named
from reeftwin.twin.camera import CameraSettings

_TEAM = 3
_SAME_NETWORK = frozenset({"ppo", "ippo", "bc"})
_DISCRETE_ENTROPY = 0.01  # Without it, a choice among few stops exploring early.


class Defaults(NamedTuple):
    steps: int
    layers: tuple[int, ...]
    hyperparameters: Hyperparameters


_PPO = Hyperparameters(learning_rate=1.5e-3, gamma=0.98, gae_lambda=0.9, n_epochs=4, ent_coef=0)
_SAC = Hyperparameters(learning_rate=1.5e-3, gamma=0.98, tau=0.03)
_DQN = Hyperparameters(learning_rate=1e-3, gamma=0.96, tau=0.02)
_A2C = Hyperparameters(learning_rate=2e-3, gamma=0.96, gae_lambda=0.9, ent_coef=0)
_HASTY_PPO = _PPO.changed_by(Hyperparameters(gamma=0.96))
_SEEING_PPO = _PPO.changed_by(Hyperparameters(learning_rate=7e-4, n_epochs=2))
_PATIENT = Hyperparameters(
    gamma=0.985, gae_lambda=0.95
)  # After cloning, for rewards that are rare.
_SEEING_SAC = _SAC.changed_by(Hyperparameters(learning_rate=7e-4))

_DEFAULTS: dict[tuple[str, str], Defaults] = {
    ("ppo", "state"): Defaults(3_000_000, (128, 128), _HASTY_PPO),
    ("sac", "state"): Defaults(1_500_000, (128, 128), _SAC),
    ("dqn", "state"): Defaults(1_500_000, (128, 128), _DQN),
    ("a2c", "state"): Defaults(3_000_000, (128, 64), _A2C),
    ("ppo", "taught"): Defaults(10_000_000, (128, 128), _PPO),
    ("sac", "taught"): Defaults(5_500_000, (128, 128), _SAC),
    ("ppo", "from scratch"): Defaults(2_000_000, (128,), _SEEING_PPO),
    ("sac", "from scratch"): Defaults(500_000, (128, 128), _SEEING_SAC),
    ("ippo", "from scratch"): Defaults(2_000_000, (128,), _SEEING_PPO),
    ("bc", "state"): Defaults(1_000_000, (128, 128), Hyperparameters()),
    ("bc", "from scratch"): Defaults(1_000_000, (128,), Hyperparameters()),
    ("bc", "on classes"): Defaults(1_500_000, (128,), Hyperparameters()),
    ("sac", "on classes"): Defaults(500_000, (128, 128), _SEEING_SAC),
    **{(a, "on classes"): Defaults(2_000_000, (128,), _SEEING_PPO) for a in ("ppo", "ippo")},
    **{(algo, "state"): Defaults(4_000_000, (128, 128), _PPO) for algo in TEAM_ALGORITHMS},
    **{(algo, "taught"): Defaults(12_000_000, (128, 128), _PPO) for algo in TEAM_ALGORITHMS},
}


class Choices(NamedTuple):
    """None leaves one open."""

    task: str
    algo: Any = None
    obs: Any = None
    agents: Any = None
    from_scratch: Any = None
    camera: CameraSettings | None = None
    actor_attention: Any = None
    discrete: Any = None
    dof: Any = None
    memory: Any = None
    grab_rule: Any = None
    gripper: Any = None

    @classmethod
    def of(cls, info: PolicyInfo) -> Self:
        setup, options = info.setup, info.setup.options
        return cls(
            setup.task,
            info.algo,
            info.obs,
            options.agents,
            info.obs == "camera" and not info.taught,
            setup.camera,
            info.actor_attention,
            options.discrete,
            options.dof,
            info.memory,
            options.grab_rule,
            getattr(options, "gripper", None),
        )

    @property
    def way(self) -> str:
        if self.obs == "camera":
            return "from scratch" if self.from_scratch else "taught"
        return "state" if self.obs == "state" else "on classes"

    @property
    def settings(self) -> dict[str, Any]:
        """Those that are the task's."""
        return {"agents": self.agents, "discrete": self.discrete, "dof": self.dof}

    def defaults(self, cloning: bool) -> Defaults:
        usual = _DEFAULTS[self.algo, self.way]
        changes: dict[str, Any] = _PATIENT.given if cloning and self.algo != "bc" else {}
        if self.discrete and usual.hyperparameters.ent_coef is not None:
            changes["ent_coef"] = _DISCRETE_ENTROPY
        if self.algo in PPO_FAMILY and self.way == "state":
            changes |= task_named(self.task).PPO_DEFAULTS
        steps = changes.pop("steps", usual.steps)
        hyperparameters = usual.hyperparameters.changed_by(Hyperparameters(**changes))
        return Defaults(steps, usual.layers, hyperparameters)

    def completed(self) -> Self:
        if self.algo not in (None, *get_args(Algorithm.__value__)):
            names = ", ".join(get_args(Algorithm.__value__))
            raise ReeftwinError(f"no algorithm is named {self.algo!r}; the choices: {names}")
        kind = task_named(self.task)
        usual = {name: kind.Settings.model_fields[name].default for name in self.settings}
        if self.algo in TEAM_ALGORITHMS and usual["agents"] == 1:
            usual["agents"] = _TEAM
        chosen = self._replace(obs=require_obs(self.obs or kind.OBS))
        if self.algo == "bc" and chosen.obs == "camera":
            chosen = chosen._replace(from_scratch=True)
        if self.algo in ("dqn", "sac") or chosen.way == "taught":
            usual["discrete"] = self.algo == "dqn"
        chosen = chosen._replace(**{n: v for n, v in usual.items() if getattr(self, n) is None})
        if self.algo is None and chosen.way == "taught":
            chosen = chosen._replace(algo="sac")
        elif self.algo in (None, "ppo"):
            team = (
                kind.ALGORITHM
                if self.algo is None and chosen.way == "state" and not self.memory
                else "ippo"
            )
            chosen = chosen._replace(algo="ppo" if chosen.agents == 1 else team)
        if conflict := chosen._conflict():
            raise ReeftwinError(conflict)
        return chosen

    def require_those_of(self, earlier: Self) -> None:
        for name, asked, has in zip(self._fields, self, earlier, strict=True):
            if asked not in (None, has) and not _SAME_NETWORK.issuperset((asked, has)):
                raise ReeftwinError(
                    f"the policy to go on from has {name} = {has}, which can't become {asked}"
                )

    def _conflict(self) -> str | None:
        if self.algo in TEAM_ALGORITHMS and self.agents == 1:
            return f"{self.algo} is for several agents; for one, it is ppo"
        if self.obs != "state" and (cause := task_named(self.task).NEEDS_THE_STATE):
            return f"{self.task} can't be learnt from the camera: {cause}"
        if task_named(self.task).grid_shape and (
            self.algo not in _SAME_NETWORK or self.actor_attention
        ):
            return f"{self.task} is learnt by ppo or bc, with no --actor-attention"
        if self.from_scratch and self.obs != "camera":
            return "--from-scratch is for --obs camera: no other policy has a teacher"
        if self.camera and (self.camera.width % 8 or self.camera.height % 8):
            return "to train on an image, give it sides that are multiples of 8"
        if self.memory and (
            self.algo not in _SAME_NETWORK or self.way == "taught" or self.actor_attention
        ):
            return "--memory is for ppo, ippo and bc, with no teacher and no --actor-attention"
        if self.obs != "state" and (self.algo, self.way) not in _DEFAULTS:
            names = ", ".join(algo for algo, way in _DEFAULTS if way == self.way)
            way = self.way.replace("on", "trained on")
            return f"a camera policy can't be {way} with {self.algo}; the choices: {names}"
        if self.algo == "dqn" and not self.discrete:
            return "dqn takes only discrete actions"
        if self.discrete and (self.algo == "sac" or self.way == "taught"):
            return "sac, and any taught camera policy, take only continuous actions"
        if self.actor_attention and (self.algo not in PPO_FAMILY or self.obs != "state"):
            return f"--actor-attention is for {', '.join(PPO_FAMILY)}, on the state"
        return None
