"""Training a policy with stable-baselines3's PPO."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance, check_output
from reeftwin.core.progress import Advance, progress
from reeftwin.core.tank import Tank
from reeftwin.policies.episodes import Setup
from reeftwin.policies.policy import POLICY_FILE, Policy, PolicyInfo, network_options
from reeftwin.policies.tank_choice import choose_tank
from reeftwin.policies.vec_env import TaskVecEnv
from reeftwin.twin import Twin, load_twin

DEFAULT_STEPS = 2_000_000
LAYERS = (64, 64)

_WORLDS = 512
_ROLLOUT_STEPS = 32
_MINIBATCHES = 8


def train(
    task: str,
    out: PathLike | None = None,
    *,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    algo: str = "ppo",
    obs: str = "state",
    steps: int | None = None,
    seed: int = 0,
    settings: dict[str, Any] | None = None,
    force: bool = False,
) -> Policy:
    """Train a policy for `task` on vehicles drawn around `twin`, and save it at `out`.

    Without a `tank`, it is the one that `twin` was measured in, or else the default.
    `settings` changes the task's own, as in `{"healthy": 3, "rewards": {"unhealthy": -5}}`.
    """
    if out is not None:
        check_output(out, force, POLICY_FILE)
    steps = DEFAULT_STEPS if steps is None else steps
    if steps < 1:
        raise ReeftwinError("train for at least one step")
    twin = load_twin(twin)
    chosen = choose_tank(tank, twin)
    setup = Setup.create(task, chosen.tank, settings)
    with blaming(chosen.source or task):
        setup.make_task(1).draw_layout(np.random.default_rng(seed), _WORLDS, training=False)
    made_by = Provenance(command="train", inputs={f"twin {twin.name}": twin.digest}, seed=seed)
    info = PolicyInfo.checked(
        {
            "setup": setup,
            "algo": algo,
            "obs": obs,
            "layers": LAYERS,
            "steps": 0,
            "made_by": made_by,
        },
        "train",
    )
    # A short run gets fewer worlds, so that it still makes many updates.
    worlds = int(np.clip(steps // (_ROLLOUT_STEPS * 50), 1, _WORLDS))
    environments = TaskVecEnv(setup, twin, worlds, seed)
    model = PPO(
        "MlpPolicy",
        environments,
        learning_rate=LinearSchedule(2e-3, 5e-5, end_fraction=1.0),
        n_steps=_ROLLOUT_STEPS,
        batch_size=environments.num_envs * _ROLLOUT_STEPS // _MINIBATCHES,
        n_epochs=4,
        gamma=0.98,
        gae_lambda=0.9,
        policy_kwargs=network_options(LAYERS),
        seed=seed,
        device="cpu",
    )
    model.set_logger(Logger(folder=None, output_formats=[]))
    rollout = environments.num_envs * _ROLLOUT_STEPS
    steps = max(steps // rollout, 1) * rollout
    with one_torch_thread(), progress("Training", steps) as advance:
        model.learn(steps, _ShowProgress(advance, environments.episodes.task.SUCCESS))
    policy = Policy(info.model_copy(update={"steps": model.num_timesteps}), twin, model.policy)
    if out is not None:
        policy.save(out, force)
    return policy


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """torch's idle threads spin, and take the cores from MuJoCo."""
    users_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(users_threads)


class _ShowProgress(BaseCallback):
    def __init__(self, advance: Advance, success: str) -> None:
        super().__init__()
        self._success = success
        self._advance = advance
        self._recent: deque[dict[str, float]] = deque(maxlen=200)

    def _on_step(self) -> bool:
        for index in np.flatnonzero(self.locals["dones"]):
            self._recent.append(self.locals["infos"][index]["metrics"])
        return True

    def _on_rollout_end(self) -> None:
        successes = [metrics[self._success] for metrics in self._recent]
        status = f"{self._success} {np.mean(successes):.0%}" if successes else ""
        self._advance(self.training_env.num_envs * _ROLLOUT_STEPS, status)
