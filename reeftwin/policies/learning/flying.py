"""A pupil's own flights. One thread flies the next round while the other learns from the last."""

import copy
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from reeftwin.policies.episodes import each_array
from reeftwin.policies.learning.journal import endings_in, timeouts_in
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import Pupil

_ROUND_STEPS = 24  # As far as gradients reach back.
_GUESS_WEIGHT = 2.0


class Round(NamedTuple):
    """Shaped (step, row, ...)."""

    observations: dict[str, Tensor]
    memory: Tensor
    """Before each step."""
    advice: Tensor
    intended: Tensor
    """The pupil's actions, before any noise and unclipped."""
    actions: Tensor
    rewards: Tensor
    going_on: Tensor
    timed_out: Tensor

    def of_rows(self, rows: Tensor, device: torch.device) -> Round:
        return Round._make(each_array(lambda each: each[:, rows].to(device), part) for part in self)


def rounds_of(
    pupil: Pupil,
    lesson: Lesson,
    losses: dict[str, float],
    led: Callable[[float], float] = lambda left: 0.0,
    noise: float = 0.0,
) -> Iterator[tuple[Round, float]]:
    """Each round, with the share of the lesson that is left. Of that, `led` gives the share of the
    rows that the teacher flies. The journal gets what `losses` holds after each."""
    pilot = _Pilot(copy.deepcopy(pupil, {id(pupil.teacher): pupil.teacher}).cpu(), lesson, noise)
    starts = range(lesson.done, lesson.steps, pilot.rows.num_envs * _ROUND_STEPS)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(pilot.round, led(1 - lesson.done / lesson.steps))
        for done in starts:
            (flown, endings), left = coming.result(), 1 - done / lesson.steps
            if done != starts[-1]:
                pilot.pupil.load_state_dict(pupil.state_dict())
                coming = thread.submit(pilot.round, led(left))
            yield flown, left
            lesson.journal.add(flown.rewards.numpy(), endings, losses)


def improve(pupil: Pupil, flown: Round, loss_of: Callable[[Tensor], Tensor]) -> tuple[float, float]:
    """One step down the loss of its actions, and that of its guesses. Returns the two."""
    actions, guesses = pupil(flown.observations, flown.memory[0], flown.going_on)
    acting = loss_of(actions)
    guessing = smooth_l1_loss(guesses, flown.observations["state"], beta=0.2)
    pupil.optimizer.zero_grad()
    (acting + _GUESS_WEIGHT * guessing).backward()
    torch.nn.utils.clip_grad_norm_(pupil.optimizer.param_groups[0]["params"], 1.0)
    pupil.optimizer.step()
    return acting.item(), guessing.item()


class _Pilot:
    def __init__(self, pupil: Pupil, lesson: Lesson, noise: float) -> None:
        self.pupil, self.rows = pupil, lesson.environments(256, 50 * _ROUND_STEPS)
        self._noise, self._rng = noise, torch.Generator().manual_seed(lesson.seed)
        self._observed = self.rows.reset()
        self._memory = torch.zeros(self.rows.num_envs, pupil.gru.hidden_size)

    @torch.no_grad()
    def round(self, led: float) -> tuple[Round, list[dict[str, float]]]:
        torch.set_num_threads(1)  # It is set for each thread.
        leading, steps, endings = max(math.ceil(led * self.rows.num_envs), 0), [], []
        for _ in range(_ROUND_STEPS):
            observed = {name: torch.from_numpy(each) for name, each in self._observed.items()}
            advice = self.pupil.teacher.decide(observed["state"])
            intended, memory = self.pupil.intend(observed, self._memory)
            actions = intended + self._noise * torch.randn(intended.shape, generator=self._rng)
            actions[:leading] = advice[:leading]
            self._observed, rewards, dones, infos = self.rows.step(actions.numpy())
            outcome = map(torch.from_numpy, (rewards, ~dones, timeouts_in(dones, infos)))
            steps.append(Round(observed, self._memory, advice, intended, actions, *outcome))
            self._memory = memory * steps[-1].going_on[:, None]
            endings += endings_in(dones, infos)
        parts = zip(*steps, strict=True)
        return Round._make(each_array(lambda *p: torch.stack(p), *part) for part in parts), endings
