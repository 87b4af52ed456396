"""DAgger: the pupil flies, and learns what its teacher would have done at each step."""

from functools import partial

import numpy as np
import torch
from torch.nn.functional import smooth_l1_loss

from reeftwin.policies.learning.flying import improve, rounds_of
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import Pupil

_SEQUENCES = 16
_LED_SHARE = 0.15  # Of the lesson, over which the teacher hands over the controls.


def learn(pupil: Pupil, lesson: Lesson) -> None:
    rate, rng = lesson.falling_rate(1.5e-3), np.random.default_rng(lesson.seed)
    losses: dict[str, float] = {}

    def led(left: float) -> float:
        return 0.0 if lesson.continuing else 1 - (1 - left) / _LED_SHARE

    for flown, left in rounds_of(pupil, lesson, losses, led):
        pupil.optimizer.param_groups[0]["lr"], each = rate(left), []
        for rows in torch.from_numpy(rng.permutation(flown.rewards.shape[1])).split(_SEQUENCES):
            part = flown.of_rows(rows, lesson.device)
            # Where the teacher may turn either way, this loss picks one; squares would go straight.
            each.append(improve(pupil, part, partial(smooth_l1_loss, target=part.advice, beta=0.2)))
        losses["imitation_loss"], losses["guess_loss"] = np.mean(each, axis=0)
