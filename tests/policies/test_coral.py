"""The coral task: its rules on poses set by the test, its layouts, and its expert."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Box, Tank
from reeftwin.policies.episodes import Episodes, Setup
from reeftwin.policies.evaluation import roll_out
from reeftwin.twin import load_twin
from reeftwin.twin.models import GRIPPER
from reeftwin.twin.plant import Layout
from tests.policies.support import StubPlant
from tests.support import rotations

FIRST, SECOND, UNHEALTHY, BUCKET, START = (1, 0), (2, 0), (0, 0.7), (-1, 0), (0, -0.7)


def pose_with_gripper_at(place, yaw=0.0):
    x, y = place - GRIPPER[0] * np.array([np.cos(yaw), np.sin(yaw)])
    return np.array([[[x, y, 0.7, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]]])


class Game:
    """One episode with two healthy corals, one unhealthy coral and the bucket."""

    def __init__(self, second=SECOND, **settings):
        setup = Setup.create("coral", settings={"healthy": 2, "unhealthy": 1, **settings})
        self.episodes = Episodes(setup.make_task(1), StubPlant())
        objects = np.pad([FIRST, second, UNHEALTHY, BUCKET], ((0, 0), (0, 1))).astype(float)
        self.layout = Layout(pose_with_gripper_at(START), objects[None])
        self.restart()

    def restart(self):
        self.episodes.reset(np.array([0]), self.layout)

    def visit(self, *places, yaw=0.0, collisions=0):
        for place in places:
            self.episodes.plant.state.pose[:] = pose_with_gripper_at(place, yaw)
            self.episodes.plant.state.collisions[:] = collisions
            outcome = self.episodes.step(np.zeros((1, 1, 3)))
        return outcome

    def __getitem__(self, metric):
        return self.episodes.metrics()[metric].item()


@pytest.mark.parametrize("yaw", [0.0, 2.0])
@pytest.mark.parametrize(("distance", "reached"), [(0.149, 1), (0.151, 0)])
def test_reach_is_15_cm_from_the_gripper_horizontally(distance, reached, yaw):
    offset = distance * np.array([0.6, -0.8])
    picking, delivering, touching = Game(), Game(), Game()
    picking.visit(FIRST + offset, BUCKET, yaw=yaw)
    delivering.visit(FIRST, BUCKET + offset, yaw=yaw)
    touching.visit(UNHEALTHY + offset, yaw=yaw)
    assert picking["delivered"] == reached
    assert delivering["delivered"] == reached
    assert touching["unhealthy_touched"] == reached


def test_corals_are_carried_one_at_a_time_and_taken_once():
    game = Game()
    game.visit(BUCKET, FIRST, SECOND, BUCKET, BUCKET, FIRST, BUCKET)
    assert game["delivered"] == 1
    assert not game.visit(SECOND).finished
    assert game["clean_success"] == 0
    assert game.visit(BUCKET).finished
    assert (game["delivered"], game["clean_success"]) == (2, 1)
    assert game["seconds"] == pytest.approx(0.9)


def test_an_absent_coral_need_not_be_delivered():
    assert Game(second=(np.nan, np.nan)).visit(FIRST, BUCKET).finished


@pytest.mark.parametrize(
    ("place", "collisions", "counts"), [(UNHEALTHY, 0, (1, 0)), (START, 1, (0, 2))]
)
def test_a_touch_or_a_collision_spoils_only_its_own_episode(place, collisions, counts):
    game = Game()
    for _ in range(2):
        game.visit(place, collisions=collisions)
        game.visit(START)
    assert game.visit(FIRST, BUCKET, SECOND, BUCKET).finished
    assert (game["unhealthy_touched"], game["collisions"]) == counts
    assert game["clean_success"] == 0

    game.restart()
    game.visit(FIRST, BUCKET, SECOND, BUCKET)
    assert (game["delivered"], game["clean_success"]) == (2, 1)


def test_an_episode_lasts_at_most_150_seconds():
    game = Game()
    assert not game.visit(*[START] * 1499).timed_out
    assert game.visit(START).timed_out
    assert game["seconds"] == pytest.approx(150)


def test_finishing_on_the_last_step_is_no_time_out():
    outcome = Game(seconds=0.4).visit(FIRST, BUCKET, SECOND, BUCKET)
    assert outcome.finished and not outcome.timed_out


def test_rewards_are_named_terms_with_weights():
    silent = dict.fromkeys(Setup.create("coral").settings["rewards"], 0)
    game = Game(rewards=silent | {"pick": 1, "deliver": 10, "unhealthy": -100})
    rewards = [game.visit(place).reward.item() for place in (FIRST, UNHEALTHY, UNHEALTHY, BUCKET)]
    assert rewards == [1, -100, 0, 10]
    with pytest.raises(ReeftwinError, match=r"unknown term 'pik'.*pick"):
        Game(rewards={"pik": 1})


def test_actions_are_clipped_velocities_at_10_hz():
    episodes = Game().episodes
    episodes.step(np.array([[[3.0, -0.5, 1.0]]]))
    setpoint, seconds = episodes.plant.driven
    velocities = [setpoint[name] for name in ("surge", "sway", "yaw_rate")]
    assert velocities == pytest.approx([0.4, -0.2, np.radians(45)])
    assert seconds == 0.1
    with pytest.raises(ReeftwinError, match="not finite"):
        episodes.step(np.full((1, 1, 3), np.nan))


def layouts(count, tank=None, training=False):
    task = Setup.create("coral", tank).make_task(1)
    return task.draw_layout(np.random.default_rng(0), count, training)


def test_evaluation_layouts_have_five_of_each_apart_and_off_the_walls():
    layout = layouts(300)
    places = layout.objects[..., :2]
    assert places.shape == (300, 11, 2)
    assert 0.5 <= min(pdist(world).min() for world in places) < 0.51
    furthest = np.abs(places).max(axis=(0, 1))
    assert (furthest <= (2.25, 0.75)).all() and (furthest > (2.2, 0.7)).all()
    grippers = layout.pose[:, 0, :3] + rotations(layout.pose[:, 0, 3:]).apply(GRIPPER)
    assert np.linalg.norm(places - grippers[:, None, :2], axis=-1).min() > 0.15


def test_training_varies_the_counts():
    present = ~np.isnan(layouts(500, training=True).objects[..., 0])
    assert set(present[:, :5].sum(axis=1)) == {1, 2, 3, 4, 5}
    assert set(present[:, 5:10].sum(axis=1)) == {0, 1, 2, 3, 4, 5}
    assert present[:, 10].all()


def test_layouts_follow_the_tanks_frame_tracked_volume_and_obstacles():
    pillar, tracked = Box(x=(14, 15), y=(1, 2), z=(-3, -1)), Box(x=(0, 18), y=(0, 9), z=(-9, 0))
    tank = Tank(x=(10, 20), y=(0, 4), floor=-3, surface=-1, tracked=tracked, obstacles=(pillar,))
    layout = layouts(100, tank)
    assert (layout.objects[..., 2] == -3).all()
    assert layout.pose[..., 2] == pytest.approx(-2.3)
    places = np.concatenate([layout.objects[..., :2], layout.pose[..., :2]], axis=1)
    assert ((places >= (10.75, 0.75)) & (places <= (17.25, 3.25))).all()
    assert np.linalg.norm(places - np.clip(places, (14, 1), (15, 2)), axis=-1).min() >= 0.75


@pytest.mark.parametrize(
    ("size", "cause"),
    [((2.2, 2.2, 1.5), "no room"), ((6, 1.4, 1.5), "no room"), ((6, 3, 0.8), "too shallow")],
)
def test_a_tank_that_is_too_small_is_refused(size, cause):
    with pytest.raises(ReeftwinError, match=cause):
        layouts(1, Tank(x=(0, size[0]), y=(0, size[1]), floor=0, surface=size[2]))


def simulated(worlds, twin="von-benzon", tank=None, **settings):
    setup = Setup.create("coral", tank, settings)
    return Episodes.simulated(setup, load_twin(twin), worlds, np.random.default_rng(0))


@pytest.mark.parametrize("twin", ["von-benzon", "wu"])
def test_the_expert_collects_cleanly(twin):
    metrics = roll_out(simulated(16, twin), layouts(16), Episodes.expert).metrics
    assert metrics["clean_success"].mean() >= 0.75
    assert (metrics["delivered"] == 5).all()
    assert metrics["seconds"].nunique() > 8


def test_the_expert_goes_round_an_obstacle():
    pillar = Box(x=(-0.3, 0.3), y=(-0.5, 0.5), z=(0, 1.5))
    tank = Tank(x=(-4, 4), y=(-2, 2), floor=0, surface=1.5, obstacles=(pillar,))
    metrics = roll_out(simulated(16, tank=tank), layouts(16, tank), Episodes.expert).metrics
    assert metrics["delivered"].mean() > 4.7
    assert metrics["collisions"].sum() == 0


def test_pushing_against_a_wall_is_one_collision():
    layout = Layout(pose_with_gripper_at((2.5, 0)), layouts(1).objects)
    push = np.array([[[1.0, 0.0, 0.0]]])
    metrics = roll_out(simulated(1, seconds=10), layout, lambda _: push).metrics
    assert metrics["collisions"].item() == 1
