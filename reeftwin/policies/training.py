"""`train`: a policy for a task, on vehicles drawn around a twin."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils.tensorboard import SummaryWriter

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output
from reeftwin.core.progress import note, progress
from reeftwin.core.tank import Tank
from reeftwin.policies.learning import dagger, ppo, sac
from reeftwin.policies.learning.journal import Journal
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.learning.plans import Choices, plan_training
from reeftwin.policies.learning.teaching import TeachingVecEnv
from reeftwin.policies.learning.unfinished import Unfinished
from reeftwin.policies.networks import Network, PpoNetwork, Pupil, SacNetwork, optimizers_of
from reeftwin.policies.policy import POLICY_FILE, Policy, load_policy
from reeftwin.policies.tasks import task_named
from reeftwin.policies.threads import one_torch_thread
from reeftwin.twin import Twin, load_twin

_TEACHERS_SHARE = {"sac": 0.4, "ppo": 0.7, "ippo": 0.7}
_PACE_TO_CONTINUE = 0.2


def train(
    task: str,
    out: PathLike | None = None,
    *,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    algo: str | None = None,
    obs: str | None = None,
    agents: int | None = None,
    from_scratch: bool = False,
    start_from: Policy | PathLike | None = None,
    steps: int | None = None,
    seed: int = 0,
    settings: dict[str, Any] | None = None,
    spread: float | None = None,
    device: str = "cpu",
    force: bool = False,
) -> Policy:
    """Train a policy for `task` on vehicles drawn around `twin`, and save it at `out`.

    By default it is PPO on the state, for one agent. With `obs="camera"` a state policy, by default
    SAC's, teaches it, unless it is to learn `from_scratch`. `start_from` goes on from a policy, and
    takes its choices. Without a `tank`, it is the one that `twin` was measured in, or the default.
    `settings` changes the task's own, as in `{"healthy": 3, "rewards": {"unhealthy": -5}}`.
    `spread` varies each vehicle by so many widths of the priors.
    The same call resumes an interrupted training.
    """
    if out is not None:
        check_output(out, force, POLICY_FILE)
    processor = _usable(device)
    earlier = None if start_from is None else load_policy(start_from)
    twin = earlier.twin if earlier and twin is None else load_twin(twin)
    choices = Choices(task, algo, obs, agents, from_scratch)
    plan = plan_training(choices, twin, earlier, tank, settings or {}, spread, steps, seed)
    unfinished = None if out is None else Unfinished(out, plan, force)

    start, first_step = unfinished and unfinished.latest(), earlier.info.steps if earlier else 0
    if start:
        note(f"Resuming at {start.info.steps:,} of {plan.steps:,} steps")
        network = start.network
    else:
        torch.manual_seed(seed)
        network, start = plan.new_network(), earlier
        if earlier:
            network.load_state_dict(earlier.network.state_dict())
    _move(network, processor)
    curve, done = (start.curve, start.info.steps) if start else (pd.DataFrame(), 0)
    journal = Journal(task_named(task), done, plan.steps, curve)

    def so_far() -> Policy:
        info = plan.model_copy(update={"steps": journal.steps})
        return Policy(info, twin, network, journal.curve)

    lesson = Lesson(
        plan.setup,
        twin,
        plan.steps - first_step,
        done - first_step,
        # A resumed training must not meet the same layouts again.
        seed if done == 0 else int(np.random.default_rng([seed, done]).integers(2**32)),
        processor,
        journal,
        _PACE_TO_CONTINUE if earlier else 1.0,
    )
    with ExitStack() as stack:
        if unfinished:
            journal.tensorboard = stack.enter_context(
                SummaryWriter(str(unfinished.logs), purge_step=done + 1, flush_secs=5)
            )
            journal.checkpoint = lambda: unfinished.keep(so_far())
        try:
            with one_torch_thread(), progress("Training", lesson.steps) as journal.advance:
                journal.advance(lesson.done)
                _learn(network, lesson, plan.algo)
        except KeyboardInterrupt:
            if unfinished and journal.steps > first_step:
                journal.checkpoint()
                note(f"Kept {unfinished.checkpoint}. The same command goes on from there.")
            raise
    _move(network, torch.device("cpu"))
    policy = so_far()
    if unfinished:
        unfinished.finish(policy)
    return policy


def _learn(network: Network, lesson: Lesson, stage: str) -> None:
    if isinstance(network, Pupil):
        lesson = replace(lesson, worlds_as=TeachingVecEnv)
        first = int(lesson.steps * _TEACHERS_SHARE[stage])
        blind = lesson.setup.model_copy(update={"camera": None})
        _learn(network.teacher, replace(lesson, setup=blind, steps=first), "teacher")
        lesson = replace(lesson, steps=lesson.steps - first, done=max(lesson.done - first, 0))
        stage = "pupil"
    if lesson.done >= lesson.steps:
        return
    lesson.journal.begin(stage, lesson.steps)
    torch.set_num_threads(1)
    match network:
        case Pupil():
            dagger.learn(network, lesson)
        case SacNetwork():
            sac.learn(network, lesson)
        case PpoNetwork():
            ppo.learn(network, lesson)


def _usable(device: str) -> torch.device:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise ReeftwinError(
            f"can't train on {device!r}, such as cpu, cuda or mps: {cause}"
        ) from None
    return torch.device(device)


def _move(network: Network, device: torch.device) -> None:
    network.to(device)
    for optimizer in optimizers_of(network).values():
        optimizer.load_state_dict(optimizer.state_dict())  # Which moves it to its weights' device.
