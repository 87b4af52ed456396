"""SAC's replay buffer: how large it may be, and one for images that looks several steps ahead."""

from typing import Any

import numpy as np
import psutil
from stable_baselines3.common.buffers import DictReplayBuffer
from stable_baselines3.common.type_aliases import DictReplayBufferSamples
from stable_baselines3.common.vec_env import VecEnv

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.progress import note
from reeftwin.policies.episodes import parts_of

_MOST_REMEMBERED = 1_000_000
_MOST_BYTES = 1.5e9


def replay_size(rows: VecEnv, steps: int) -> int:
    """How many steps to remember. It says what they take, and refuses what the computer lacks."""
    observation = sum(part.sample().nbytes for part in parts_of(rows.observation_space).values())
    # Each step has two observations, an action, a reward and two flags.
    each = 2 * observation + rows.action_space.sample().nbytes + 12
    size = min(steps, _MOST_REMEMBERED, int(_MOST_BYTES / each))
    needed, free = size * each / 1e9, psutil.virtual_memory().available / 1e9
    estimate = f"replay buffer of {size:,} steps needs {needed:.2f} GB, and {free:.1f} GB are free"
    if needed > free:
        raise ReeftwinError(f"a {estimate}; close other programs, or use --algo ppo")
    note(f"A {estimate}")
    return size


class LookingAhead(DictReplayBuffer):
    """Each sample spans `steps`, as an action moves the vehicle only some tenths of a second later.

    Stable-baselines3's own such buffer takes no dictionaries.
    """

    def __init__(self, *arguments: Any, steps: int, gamma: float, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._steps, self._gamma = steps, gamma

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        ahead, rows = np.arange(self._steps), np.random.randint(self.n_envs, size=len(batch_inds))  # noqa: NPY002 - the generator that SB3 seeds
        places = (batch_inds[:, None] + ahead) % self.buffer_size
        ends = self.dones[places, rows[:, None]].astype(bool)
        ends |= (places == (self.pos - 1) % self.buffer_size) | (ahead == ahead[-1])
        furthest = ends.argmax(axis=1, keepdims=True)
        first, last = (batch_inds, rows), (np.take_along_axis(places, furthest, 1)[:, 0], rows)
        earned = self.rewards[places, rows[:, None]] * self._gamma**ahead * (ahead <= furthest)

        def column(values: np.ndarray) -> Any:
            return self.to_torch(values.astype(np.float32).reshape(-1, 1))

        return DictReplayBufferSamples(
            observations={n: self.to_torch(o[first]) for n, o in self.observations.items()},
            actions=self.to_torch(self.actions[first]),
            next_observations={
                n: self.to_torch(o[last]) for n, o in self.next_observations.items()
            },
            dones=column(self.dones[last] * (1 - self.timeouts[last])),
            rewards=column(earned.sum(axis=1)),
            discounts=column(self._gamma ** (furthest + 1)),
        )
