"""SAC, with many worlds to each update."""

import math

import psutil
from gymnasium import spaces
from stable_baselines3 import SAC

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.progress import note
from reeftwin.policies.learning.lesson import Lesson
from reeftwin.policies.networks import SacNetwork

_MOST_REMEMBERED = 1_000_000
_REPLAY_BYTES = 1.5e9


def learn(network: SacNetwork, lesson: Lesson) -> None:
    seeing = lesson.setup.camera is not None
    rows = lesson.environments(64 if seeing else 256, 2000)
    remembered = _replay_size(rows.observation_space, rows.action_space, lesson.steps)
    model = lesson.model(
        SAC,
        network,
        rows,
        learning_rate=lesson.falling_rate(7e-4 if seeing else 1.5e-3),
        buffer_size=remembered,
        learning_starts=0,  # The first network is as random as random actions.
        batch_size=128 if seeing else 512,
        gradient_steps=math.ceil(rows.num_envs / 128),
        gamma=0.98,
        tau=0.03,
        n_steps=1 if seeing else 3,
    )
    model.log_ent_coef.data = network.get_buffer("log_temperature")
    lesson.run(model)


def _replay_size(observations: spaces.Space, actions: spaces.Space, steps: int) -> int:
    """How many steps to remember. It says what they take, and refuses what the computer lacks."""
    parts = observations.values() if isinstance(observations, spaces.Dict) else [observations]
    # Each step has two observations, an action, a reward and two flags.
    each = 2 * sum(part.sample().nbytes for part in parts) + actions.sample().nbytes + 12
    size = min(steps, _MOST_REMEMBERED, int(_REPLAY_BYTES / each))
    needed, free = size * each / 1e9, psutil.virtual_memory().available / 1e9
    estimate = f"replay buffer of {size:,} steps needs {needed:.2f} GB, and {free:.1f} GB are free"
    if needed > free:
        raise ReeftwinError(f"a {estimate}; close other programs, or use --algo ppo")
    note(f"A {estimate}")
    return size
