"""Every task, the example's too, under each library's own checker."""

import unittest
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from dm_env.test_utils import EnvironmentTestMixin
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test
from stable_baselines3.common.env_checker import check_env as check_for_sb3

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.policies import evaluate, make_vec_env, train
from reeftwin.policies.environments import TaskDmEnv, TaskEnv, TaskParallelEnv
from reeftwin.policies.tasks import TASKS, load_tasks, register
from reeftwin.twin.camera import CLASSES

EXAMPLE = Path(__file__).parents[2] / "examples" / "station.py"
load_tasks(EXAMPLE)

SHORT = {"seconds": 1.5}
LARGE = Tank(x=(-5, 5), y=(-3, 3), floor=0, surface=1.5)
each_task = pytest.mark.parametrize("task", TASKS)
each_observation = pytest.mark.parametrize("obs", ["state", "camera"])


@each_task
@each_observation
@pytest.mark.filterwarnings("ignore:.*infinity")
def test_gymnasium(task, obs):
    env = gymnasium.make(
        f"reeftwin/{task.title()}-v0", obs=obs, settings=SHORT, render_mode="rgb_array"
    )
    check_env(env.unwrapped)
    check_for_sb3(env.unwrapped)


@each_task
@each_observation
def test_pettingzoo(task, obs):
    def make():
        tank = None if TASKS[task].FISH else LARGE
        return TaskParallelEnv(task, agents=2, obs=obs, tank=tank, settings=SHORT)

    parallel_api_test(make(), num_cycles=30)
    parallel_seed_test(make, num_cycles=10)


@each_task
@each_observation
def test_dm_env(task, obs):
    class Checks(EnvironmentTestMixin, unittest.TestCase):
        def make_object_under_test(self):
            return TaskDmEnv(task, obs=obs, settings=SHORT)

    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(Checks).run(result)
    assert (result.failures, result.errors) == ([], []) and result.testsRun > 3


def test_a_finished_job_terminates_and_the_clock_truncates():
    env = gymnasium.make("reeftwin/Station-v0")
    for gain, ending in ((3, (True, False)), (0, (False, True))):
        observation, ended = env.reset(seed=1)[0], (False, False)
        while not any(ended):
            observation, _, *ended, info = env.step(np.append(gain * observation[:2], 0))
        assert (tuple(ended), info["metrics"]["held"]) == (ending, ending[0])


def test_the_camera_s_vector_holds_five_noisy_readings_and_a_taken_coral_vanishes():
    env = make_vec_env("coral", 8, obs="camera", settings={"healthy": 1, "unhealthy": 0})
    episodes, state = env.episodes, env.episodes.plant.state
    env.reset()
    misses, carried, corals_seen = [], 0, 0
    for _ in range(150):
        observation, _, _, infos = env.step(episodes.expert()[:, 0])
        ranges = np.linalg.norm(state.objects[:, -1] - state.pose[:, 0, :3], axis=1)
        misses.append(observation["vector"][:, 3] - ranges)
        carrying = observation["vector"][:, 4] == 1
        corals = episodes.sight.images(state).classes == CLASSES.index("healthy_coral")
        assert not corals[carrying].any()
        carried, corals_seen = carried + carrying.sum(), corals_seen + corals.sum()
        for info in filter(None, infos):
            assert env.observation_space.contains(info["terminal_observation"])
    assert observation["vector"].shape == (8, 5) and carried and corals_seen
    assert np.std(misses) == pytest.approx(0.05, rel=0.1)


def test_the_example_task_trains_and_evaluates():
    summary = evaluate(train("station", steps=60_000), episodes=30).summary()
    assert summary["expert"]["held"] == 1
    assert summary["metrics"]["distance"] < 0.3


def test_the_command_finds_a_task_only_when_told(reeftwin, tmp_path):
    line = "train", "station", "--steps", 32, "--out", tmp_path / "policy"
    assert reeftwin("--tasks", EXAMPLE, *line).returncode == 0
    assert "--tasks FILE.py" in reeftwin("evaluate", tmp_path / "policy").stderr


def test_a_built_in_task_cannot_be_replaced():
    with pytest.raises(ReeftwinError, match="built-in"):
        register("coral")


def test_misuse_is_named():
    with pytest.raises(ReeftwinError, match="reset the environment"):
        TaskEnv("coral").step([0, 0, 0])
    with pytest.raises(ReeftwinError, match="no option is named 'agents'"):
        TaskEnv("coral", agents=2)
    with pytest.raises(ReeftwinError, match="only render_mode"):
        TaskParallelEnv("coral", render_mode="human")
