import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.buffers import NStepReplayBuffer

from reeftwin.policies.learning.replay import LookingAhead


@pytest.mark.parametrize("added", [7, 30, 47])
def test_looking_ahead_gives_the_samples_of_stable_baselines_own_buffer(added):
    box, rng = spaces.Box(-1, 1, (1,)), np.random.default_rng(added)
    ours = LookingAhead(60, spaces.Dict(seen=box), box, n_envs=2, steps=4, gamma=0.9)
    theirs = NStepReplayBuffer(60, box, box, n_envs=2, n_steps=4, gamma=0.9)
    for _ in range(added):
        before, after, action = rng.random((3, 2, 1))
        done = rng.random(2) < 0.25
        infos = [{"TimeLimit.truncated": each and rng.random() < 0.5} for each in done]
        rest = action, rng.random(2), done, infos
        ours.add({"seen": before}, {"seen": after}, *rest)
        theirs.add(before, after, *rest)

    def sample(buffer):
        np.random.seed(0)  # noqa: NPY002 - both draw from it
        return buffer.sample(300)

    got, expected = sample(ours), sample(theirs)
    np.testing.assert_array_equal(got.next_observations["seen"], expected.next_observations)
    for name in ("actions", "rewards", "dones", "discounts"):
        np.testing.assert_allclose(getattr(got, name), getattr(expected, name), rtol=1e-5)
