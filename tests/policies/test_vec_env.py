import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from reeftwin.core.errors import ReeftwinError
from reeftwin.policies import make_vec_env
from reeftwin.twin import load_twin

SHORT = {"healthy": 1, "unhealthy": 1, "seconds": 8}


class OneWorld(gymnasium.Env):
    """The same world as a plain environment, so that SB3 itself does the resets and the infos."""

    def __init__(self, seed):
        self.batch = make_vec_env("coral", 1, seed=seed, settings=SHORT)
        self.observation_space = self.batch.observation_space
        self.action_space = self.batch.action_space

    def reset(self, *, seed=None, options=None):
        return self.batch.reset()[0], {}

    def step(self, action):
        reward, finished, timed_out = self.batch.episodes.step(action[None, None])
        observation = self.batch.episodes.observe()[0, 0]
        return observation, reward.item(), finished.item(), timed_out.item(), {}


def test_episodes_end_as_in_sb3s_own_vec_env():
    ours = make_vec_env("coral", 1, seed=1, settings=SHORT)
    theirs = DummyVecEnv([lambda: Monitor(OneWorld(seed=1))])
    np.testing.assert_array_equal(ours.reset(), theirs.reset())
    endings = set()
    for _ in range(500):
        actions = ours.episodes.expert()[:, 0]
        (*arrays, (info,)), (*wanted_arrays, (wanted,)) = ours.step(actions), theirs.step(actions)
        for array, wanted_array in zip(arrays, wanted_arrays, strict=True):
            np.testing.assert_array_equal(array, wanted_array, strict=True)
        assert info.get("TimeLimit.truncated", False) == wanted["TimeLimit.truncated"]
        np.testing.assert_array_equal(
            info.get("terminal_observation"), wanted.get("terminal_observation")
        )
        if "episode" in wanted:
            endings.add(wanted["TimeLimit.truncated"])
            del wanted["episode"]["t"]
            assert info["episode"] == pytest.approx(wanted["episode"], abs=1e-5)
    assert endings == {True, False}


def test_each_world_ends_and_restarts_by_itself():
    envs = make_vec_env("coral", 6, settings=SHORT)
    envs.reset()
    ages, lengths = np.zeros(6, dtype=int), set()
    for _ in range(250):
        _, _, dones, infos = envs.step(envs.episodes.expert()[:, 0])
        ages += 1
        assert ["terminal_observation" in info for info in infos] == dones.tolist()
        for index in np.flatnonzero(dones):
            info = infos[index]
            assert info["episode"]["l"] == ages[index]
            assert info["metrics"]["delivered"] == (not info["TimeLimit.truncated"])
            lengths.add(ages[index])
        ages[dones] = 0
    assert len(lengths) > 2


def observations(envs):
    return np.array([envs.reset(), *(envs.step(np.full((3, 3), 0.5))[0] for _ in range(10))])


def test_a_seed_repeats_layouts_vehicles_and_noise():
    envs = make_vec_env("coral", 3, seed=7)
    first = observations(envs)
    np.testing.assert_array_equal(first, observations(make_vec_env("coral", 3, seed=7)))
    assert not np.allclose(first, observations(make_vec_env("coral", 3, seed=8)))
    assert not np.allclose(first, observations(envs))
    envs.seed(9)
    reseeded = observations(envs)
    envs.seed(9)
    np.testing.assert_array_equal(reseeded, observations(envs))


def test_vehicles_are_drawn_around_the_twin():
    envs = make_vec_env("coral", 200, twin="wu")
    envs.reset()
    masses = envs.episodes.plant.simulation.parameters[:, 0, 0]
    assert masses.mean() == pytest.approx(load_twin("wu").parameters["mass"], rel=0.01)
    assert masses.std() > 0.05


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("kelp", 1), "tasks: coral"), (("coral", 0), "num_envs"), (("coral", 1, "sonar"), "state")],
)
def test_bad_arguments_name_the_choices(arguments, cause):
    with pytest.raises(ReeftwinError, match=cause):
        make_vec_env(*arguments)
