"""`cleanup`, and `coral` with its gripper."""

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.policies import make_vec_env
from reeftwin.policies.episodes import Episodes, Setup
from reeftwin.policies.evaluation import roll_out
from reeftwin.twin import load_twin
from reeftwin.twin.camera import CLASSES
from reeftwin.twin.gripper import JAWS
from tests.policies.support import experts, figures

ONE_OF_EACH = {"bottle": 0, "can": 1, "bag": 0, "equipment": 1, "obstacles": 0}
GRASPING = {"gripper": True, "healthy": 1, "unhealthy": 0}
BETWEEN_FINGERS, AWAY = (JAWS[0], 0), (2, 1)


def facing(task, *objects, obs="state", **settings):
    """In the twin, from the origin along x."""
    rng = np.random.default_rng(0)
    episodes = Episodes.simulated(Setup.create(task, None, settings, obs), load_twin(), 1, rng)
    layout = episodes.task.new_layouts(rng, 1, False)
    layout.pose[0, 0, :2], layout.pose[0, 0, 3:], layout.objects[0, :, :2] = (
        0,
        (1, 0, 0, 0),
        objects,
    )
    episodes.reset(np.arange(1), layout)
    return episodes


def hold(episodes, action, steps):
    earned = 0.0
    for _ in range(steps):
        episodes.observe()
        earned += episodes.step(np.array([[action]], dtype=float)).reward.item()
    return earned


@pytest.mark.parametrize(
    ("places", "collected", "forbidden", "prize"),
    [
        ((BETWEEN_FINGERS, AWAY), 1, 0, 1),
        ((AWAY, BETWEEN_FINGERS), 0, 1, -1),
        ((AWAY, (1, 0)), 0, 0, 0),
    ],
)
def test_a_grab_earns_by_what_it_catches(places, collected, forbidden, prize):
    episodes = facing("cleanup", *places, **ONE_OF_EACH)
    assert hold(episodes, (0, 0, -1), 5) == pytest.approx(5 * -0.002)
    assert hold(episodes, (0, 0, 1), 5) == pytest.approx(prize + 5 * -0.007)
    wanted = {
        "collected": collected,
        "forbidden_collected": forbidden,
        "collisions": 0,
        "seconds": 2,
    }
    assert figures(episodes) == wanted
    assert episodes.task.finished.item() == collected
    assert np.isnan(episodes.plant.state.objects[0, :, 0]).sum() == collected + forbidden


def test_a_pillar_is_solid():
    episodes = facing("cleanup", (1, 0), AWAY, AWAY, **ONE_OF_EACH | {"obstacles": 1})
    assert hold(episodes, (1, 0, -1), 15) == pytest.approx(-0.8 + 15 * -0.002)
    assert figures(episodes)["collisions"] == 1


@pytest.mark.parametrize("obs", ["state", "segmentation", "classes"])
def test_the_grab_rule_closes_on_debris_alone(obs):
    for places, collected in (((BETWEEN_FINGERS, AWAY), 1), (((0.6, 0), BETWEEN_FINGERS), 0)):
        episodes = facing("cleanup", *places, obs=obs, grab_rule=True, **ONE_OF_EACH)
        assert episodes.spaces()[1].shape == (2,)
        hold(episodes, (0, 0), 6)
        assert [figures(episodes)[n] for n in ("collected", "forbidden_collected")] == [
            collected,
            0,
        ]
    with pytest.raises(ReeftwinError, match="for a task with a gripper"):
        facing("coral", *[AWAY] * 11, grab_rule=True)


def test_segmentation_is_the_cameras_classes_and_depth():
    episodes = facing("cleanup", (0.7, 0.1), (0.7, -0.1), obs="segmentation", **ONE_OF_EACH)
    seen = episodes.observe()
    classes, depth = seen["classes"][0, 0], seen["depth"][0, 0]
    columns = [
        np.nonzero(classes == CLASSES.index(kind))[1].mean() for kind in ("can", "equipment")
    ]
    assert columns[0] < 15.5 < columns[1]
    # The camera is 0.43 m over the floor, and looks down by 40°.
    assert depth[15:17, 0].mean() == pytest.approx(0.43 / np.sin(np.radians(40)), rel=0.01)
    assert make_vec_env("cleanup", 1, "classes").reset().keys() == {"classes", "vector"}


@pytest.mark.parametrize("settings", [{}, {"agents": 2, "dof": 6, "reef": True}])
def test_the_expert_cleans_up(settings):
    means = experts("cleanup", 12, seconds=90, **settings).metrics.mean()
    assert means["collected"] > 0.9 and means["forbidden_collected"] == 0
    assert means["collisions"] < 0.3


def test_the_demonstration_needs_only_what_is_in_view():
    behind, further = (
        facing("cleanup", at, AWAY, obs="classes", **ONE_OF_EACH) for at in ((-1, 0.5), (-2, -1))
    )
    assert (behind.demonstration() == further.demonstration()).all()
    assert behind.expert()[0, 0, 1] == 1 and further.expert()[0, 0, 1] == -1
    rng = np.random.default_rng(0)
    worlds = Episodes.simulated(Setup.create("cleanup", obs="classes"), load_twin(), 12, rng)
    flown = roll_out(worlds, worlds.task.new_layouts(rng, 12, False), Episodes.demonstration)
    assert flown.metrics["collected"].mean() > 0.8


def test_impossible_cleanups_are_named():
    with pytest.raises(ReeftwinError, match="needs a bottle"):
        Setup.create("cleanup", None, ONE_OF_EACH | {"can": 0}).make_task(1)
    with pytest.raises(ReeftwinError, match="no room for 9 objects"):
        make_vec_env("cleanup", 1, tank=Tank(x=(0, 2), y=(0, 2), floor=0, surface=1)).reset()


def test_a_coral_must_be_grasped_and_one_dropped_short_is_there_to_take_again():
    episodes = facing("coral", BETWEEN_FINGERS, (1.6, 0), **GRASPING)
    state, open_, close = episodes.plant.state, (0, 0, 0, -1), (0, 0, 0, 1)
    hold(episodes, open_, 50)
    assert episodes.observe()[0, 0, 3] == 0 and state.pose[0, 0, 2] == pytest.approx(0.54, abs=0.05)
    assert hold(episodes, close, 50) == pytest.approx(1 - 50 * 0.02, abs=0.1)
    assert episodes.observe()[0, 0, 3] == 1 and state.objects[0, 0, 2] > 0.37
    assert hold(episodes, open_, 20) == pytest.approx(-1 - 20 * 0.02, abs=0.1)
    assert state.objects[0, 0, 2] == 0 and figures(episodes)["delivered"] == 0
    for _ in range(200):
        outcome = episodes.step(episodes.expert())
    assert outcome.finished.item() and figures(episodes)["clean_success"] == 1


def test_a_coral_that_is_carried_into_the_bucket_is_a_collision():
    episodes = facing("coral", BETWEEN_FINGERS, (JAWS[0] + 0.24, 0), **GRASPING)
    hold(episodes, (0, 0, 0, -1), 50)
    assert figures(episodes)["collisions"] == 0
    hold(episodes, (0, 0, 0, 1), 50)
    assert figures(episodes)["collisions"] == 1


@pytest.mark.parametrize("settings", [{}, {"grab_rule": True}, {"agents": 2}])
def test_the_expert_delivers_with_the_gripper(settings):
    means = experts("coral", 10, gripper=True, healthy=2, unhealthy=2, **settings).metrics.mean()
    assert means["clean_success"] >= 0.9
