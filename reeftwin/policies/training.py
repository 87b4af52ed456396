"""`train`: a policy for a task, on vehicles drawn around a twin."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils.tensorboard import SummaryWriter

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output
from reeftwin.core.progress import note, progress
from reeftwin.core.tank import Tank
from reeftwin.core.tensors import one_torch_thread, usable_device
from reeftwin.datasets.run import Run
from reeftwin.policies.learning import a2c, cloning, dagger, dqn, mappo, polishing, ppo, sac
from reeftwin.policies.learning.journal import Journal
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.learning.plans import Order, place_order
from reeftwin.policies.learning.teaching import TeachingVecEnv
from reeftwin.policies.learning.unfinished import Unfinished
from reeftwin.policies.networks import Network, Pupil, optimizers_of
from reeftwin.policies.policy import POLICY_FILE, Policy
from reeftwin.policies.recipe import EXPERT
from reeftwin.policies.tasks import task_named
from reeftwin.twin import Twin
from reeftwin.twin.camera import CameraSettings

_LEARNERS: dict[str, Callable[[Any, Lesson], None]] = {
    "ppo": ppo.learn,
    "ippo": ppo.learn,
    "mappo": mappo.learn,
    "ab-mappo": mappo.learn,
    "sac": sac.learn,
    "dqn": dqn.learn,
    "a2c": a2c.learn,
    "bc": cloning.learn,
}
_SACS_SHARE, _PPOS_SHARE = 0.4, 0.7  # Of the steps, as a teacher.
_IMITATION_SHARE = 0.75  # Of the rest.
_CLONINGS_SHARE = 0.4


def train(
    task: str,
    out: PathLike | None = None,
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
    device: str = "cpu",
    force: bool = False,
) -> Policy:
    """Train a policy for `task` on vehicles drawn around `twin`, and save it at `out`.

    By default it has the task's own observation, team and algorithm. With `obs="camera"` a state
    policy, by default SAC's, teaches it, unless it is to learn `from_scratch`. `start_from`
    goes on from a policy, and takes its choices. Without a `tank`, it is the one that `twin` was
    measured in, or the task's.
    `memory` makes PPO recurrent, `curiosity` rewards surprises, and a `curriculum` begins with mild
    penalties. It first clones any `demonstrations`: `"expert"`, runs, and folders of runs.
    `fish`, a policy for `school` or `"boids"`, swim before the camera.
    `settings` changes the task's own, as in `{"reef": True, "rewards": {"unhealthy": -9}}`.
    `hyperparameters` changes the algorithm's, as in `{"gamma": 0.99}`.
    `spread` varies each vehicle by so many widths of the priors.
    The same call resumes an interrupted training.
    """
    if out is not None:
        check_output(out, force, POLICY_FILE)
    order = place_order(
        task,
        twin=twin,
        tank=tank,
        algo=algo,
        obs=obs,
        camera=camera,
        agents=agents,
        from_scratch=from_scratch,
        actor_attention=actor_attention,
        memory=memory,
        curiosity=curiosity,
        curriculum=curriculum,
        demonstrations=demonstrations,
        fish=fish,
        start_from=start_from,
        steps=steps,
        seed=seed,
        settings=settings,
        hyperparameters=hyperparameters,
        spread=spread,
    )
    return carry_out(order, out, device, force)


def carry_out(order: Order, out: PathLike | None, device: str, force: bool) -> Policy:
    processor, plan = usable_device(device), order.plan
    if out is None:
        return _Training(order, None).run(processor)

    with Unfinished(out, force) as unfinished:
        resumed = unfinished.begin(plan, order.earlier_folder)
        training = _Training(order, resumed)
        journal = training.journal
        if resumed:
            note(f"Resuming at {journal.steps:,} of {plan.steps:,} steps")
        journal.checkpoint = lambda: unfinished.keep(training.policy)
        try:
            logs = SummaryWriter(str(unfinished.logs), purge_step=journal.steps + 1, flush_secs=5)
            with logs as journal.tensorboard:
                policy = training.run(processor)
            unfinished.finish(policy)
        except KeyboardInterrupt, MemoryError, OSError, ReeftwinError:
            if training.is_worth_keeping and unfinished.folder.exists():
                journal.checkpoint()
                note(f"Kept {unfinished.checkpoint}. The same command goes on from there.")
            raise
    return policy


class _Training:
    def __init__(self, order: Order, resumed: Policy | None) -> None:
        plan, earlier, self._order = order.plan, order.earlier, order
        self._plan, self._twin, self._continuing = plan, order.twin, earlier is not None
        self._first_step = earlier.info.steps if earlier else 0
        torch.manual_seed(plan.made_by.seed)
        with one_torch_thread():  # Or the first weights would depend on the number of cores.
            self._network = resumed.network if resumed else plan.new_network()
        if earlier and not resumed:
            self._network.load_state_dict(earlier.network.state_dict())
        before = resumed or earlier
        steps, curve = (before.info.steps, before.curve) if before else (0, pd.DataFrame())
        self.journal = Journal(task_named(plan.setup.task), steps, curve)

    @property
    def policy(self) -> Policy:
        info = self._plan.model_copy(update={"steps": self.journal.steps})
        return Policy(info, self._twin, self._network, self.journal.curve)

    @property
    def is_worth_keeping(self) -> bool:
        sound = all(weights.isfinite().all() for weights in self._network.parameters())
        return sound and self.journal.steps > self._first_step

    def run(self, device: torch.device) -> Policy:
        plan, journal, seed = self._plan, self.journal, self._plan.made_by.seed or 0
        if journal.steps:  # It must not meet the same layouts again.
            seed = int(np.random.default_rng([seed, journal.steps]).integers(2**32))
        steps, done = plan.steps - self._first_step, journal.steps - self._first_step
        lesson = Lesson(
            plan.setup,
            self._twin,
            steps,
            done,
            seed,
            device,
            journal,
            plan.hyperparameters,
            self._continuing,
            lambda: journal.steps / plan.steps,
            plan.curiosity,
            plan.vision,
            EXPERT in plan.demonstrations,
            self._order.recordings,
            self._order.fish,
        )
        _move(self._network, device)
        with one_torch_thread(), progress("Training", steps) as journal.advance:
            journal.advance(done)
            _learn(self._network, lesson, plan.algo)
        _move(self._network, torch.device("cpu"))
        return self.policy


def _learn(network: Network, lesson: Lesson, algo: str) -> None:
    for stage, learn, learner, part in _stages(network, lesson, algo):
        if part.done < part.steps:
            lesson.journal.begin(stage, part.steps)
            learn(learner, part)
            lesson.journal.end()


def _stages(
    network: Network, lesson: Lesson, algo: str
) -> list[tuple[str, Callable[[Any, Lesson], None], Network, Lesson]]:
    learn = _LEARNERS[algo]
    if algo != "bc" and (lesson.asks_the_expert or lesson.recordings):
        first, rest = lesson.divided(_CLONINGS_SHARE)
        return [
            ("bc", cloning.learn, network, first),
            (algo, learn, network, replace(rest, continuing=True)),
        ]
    if not isinstance(network, Pupil):
        return [(algo, learn, network, lesson)]
    lesson = replace(lesson, worlds_as=partial(TeachingVecEnv, lens=lesson.setup.camera))
    teachers, pupils = lesson.divided(_SACS_SHARE if algo == "sac" else _PPOS_SHARE)
    imitating, polishing_up = pupils.divided(_IMITATION_SHARE)
    blind = replace(teachers, setup=lesson.setup.model_copy(update={"camera": None}))
    return [
        ("teacher", learn, network.teacher, blind),
        ("pupil", dagger.learn, network, imitating),
        ("polish", polishing.learn, network, polishing_up),
    ]


def _move(network: Network, device: torch.device) -> None:
    network.to(device)
    for optimizer in optimizers_of(network).values():
        optimizer.load_state_dict(optimizer.state_dict())  # Which moves it to its weights' device.
