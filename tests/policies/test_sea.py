"""Every task at sea: terrain following, currents, discrete actions and six degrees of freedom."""

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.sea import Seabed
from reeftwin.core.tank import Tank
from reeftwin.policies import make_vec_env
from reeftwin.policies.episodes import Setup
from reeftwin.policies.tasks import TASKS
from tests.policies.support import experts, figures, simulated, staged, visit
from tests.support import rotations

BUILT_IN = ("coral", "nursery", "survey")


def over(profile):
    """A site 12 m long, whose seabed has this height at each x."""
    heights = np.tile(profile(np.linspace(0, 12, 49)), (9, 1))
    return Tank(x=(0, 12), y=(-2, 2), floor=0, surface=6, seabed=Seabed.of(heights, "test"))


def fly(action, seconds, tank=None, **settings):
    """From x = 1 and facing along x, with no objects. Returns the poses, and the episode."""
    episodes, layout = simulated("coral", 1, tank, **settings)
    layout.pose[0, 0], layout.objects[:] = (1, 0, 0.7, 1, 0, 0, 0), np.nan
    episodes.reset(np.arange(1), layout)
    poses = []
    for _ in range(10 * seconds):
        episodes.step(np.array([[action]], dtype=float))
        poses.append(episodes.plant.state.pose[0, 0].copy())
    return np.array(poses), episodes


def test_it_holds_its_altitude_up_and_down_a_slope():
    def ridge(x):
        return np.interp(x, (2, 6, 10), (0, 1.2, 0))

    poses, _ = fly((1, 0, 0), 25, over(ridge))
    altitude = poses[:, 2] - ridge(poses[:, 0])
    assert poses[-1, 0] > 10
    assert altitude.min() > 0.65 and altitude.max() < 0.7 + 0.35


def test_it_slows_to_climb_a_cliff():
    poses, episodes = fly((1, 0, 0), 30, over(lambda x: 2.0 * (x > 4)))
    assert figures(episodes)["collisions"] == 0
    assert poses[-1, 0] > 6 and poses[-1, 2] == pytest.approx(2.7, abs=0.03)


def test_left_to_itself_it_meets_the_seabed():
    poses, episodes = fly((1, 0, 0, 0, 0, 0), 12, over(lambda x: 2.0 * (x > 4)), dof=6)
    assert figures(episodes)["collisions"] >= 1 and poses[:, 0].max() < 4.2


def test_six_actions_give_the_climb_the_roll_and_the_pitch():
    poses, _ = fly((0, 0, 0, 0.5, 1, -0.5), 10, over(lambda x: 0.1 * (x > 11)), dof=6)
    assert (poses[-1, 2] - poses[-41, 2]) / 4 == pytest.approx(0.1, abs=0.015)
    roll, pitch, _ = rotations(poses[-1, 3:]).as_euler("xyz", degrees=True)
    assert (roll, pitch) == pytest.approx((20, -10), abs=2.5)


@pytest.mark.parametrize("action", [(0, 0, 0), (0, 0, 1), (0.5, 0, 0)])
def test_the_autopilot_holds_its_course_over_the_ground_in_a_current(action):
    site = Tank(x=(0, 12), y=(-2, 2), floor=0, surface=3, current={"speed": 0.3, "towards": 120})
    poses, _ = fly(action, 16, site)
    assert (poses[-1, :2] - poses[-101, :2]) / 10 == pytest.approx((0.4 * action[0], 0), abs=0.015)


def test_a_coral_is_out_of_reach_from_too_high_which_costs():
    things = {"healthy": 1, "unhealthy": 0, "objects": [(1.35, 0), (-1, 0)], "dof": 6}
    rewards = dict.fromkeys(TASKS["coral"].Settings().rewards, 0.0) | {"pick": 1}
    game = staged("coral", (0, 0), rewards=rewards, **things)
    assert visit(game, (1, 0, 1.05)) == pytest.approx(-0.1 * (0.35 - 0.15))
    assert visit(game, (1, 0, 0.8)) == 1


@pytest.mark.parametrize("task", BUILT_IN)
@pytest.mark.parametrize("dof", [3, 6])
def test_each_expert_does_its_task_over_a_reef_in_a_current(task, dof):
    means = experts(task, 4, reef=True, current=0.2, dof=dof).metrics.mean()
    assert means[TASKS[task].SUCCESS] > 0.9 and means["collisions"] == 0


@pytest.mark.parametrize("task", BUILT_IN)
@pytest.mark.parametrize("obs", ["state", "camera"])
def test_each_task_takes_discrete_actions_along_six_axes(task, obs):
    rows = make_vec_env(task, 3, obs, settings={"discrete": True, "dof": 6, "reef": True})
    assert rows.action_space.n == 13
    rows.reset()
    before = rows.episodes.plant.state.pose[..., 2].ravel().copy()
    for _ in range(8):
        observations = rows.step(np.array([8, 7, 0]))[0]
    risen = rows.episodes.plant.state.pose[..., 2].ravel() - before
    assert risen[0] > 0.03 and risen[1] < -0.03 and abs(risen[2]) < 0.03
    first = {k: v[0] for k, v in observations.items()} if obs == "camera" else observations[0]
    assert rows.observation_space.contains(first)


def test_objects_stand_on_the_seabed():
    _, layout = simulated("coral", 20, over(lambda x: x / 10))
    np.testing.assert_allclose(layout.objects[..., 2], layout.objects[..., 0] / 10, atol=1e-3)


def test_a_site_too_shallow_over_its_highest_point_is_refused():
    shallow = over(lambda x: x / 10).model_copy(update={"surface": 2.0})
    with pytest.raises(ReeftwinError, match=r"needs 2\.15 m of water"):
        Setup.create("coral", shallow).make_task(1)
