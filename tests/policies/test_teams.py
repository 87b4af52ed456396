"""Several vehicles at the coral task."""

import numpy as np
import pytest

from reeftwin.core.tank import load_tank
from reeftwin.policies import make_vec_env
from reeftwin.policies.episodes import Episodes, Setup
from reeftwin.policies.evaluation import roll_out
from reeftwin.twin import load_twin
from reeftwin.twin.plant import Layout

EAST, WEST = (0.7, 1, 0, 0, 0), (0.7, 0, 0, 0, 1)
FORWARD = np.tile([1.0, 0, 0], (1, 2, 1))


def pair(poses, corals=((0, 1), (0, -1))):
    setup = Setup.create("coral", load_tank(None), {"agents": 2, "healthy": 1, "unhealthy": 0})
    world = Episodes.simulated(setup, load_twin(), 1, np.random.default_rng(0))
    objects = np.pad([*corals, (2, 1), (-2, 1)], ((0, 0), (0, 1))).astype(float)
    world.reset(np.arange(1), Layout(np.array([poses], float), objects[None]))
    return world


def test_three_vehicles_get_three_times_the_things_and_the_room():
    scene = make_vec_env("coral", 3, settings={"agents": 3}).episodes.task.scene
    kinds = "healthy_coral", "unhealthy_coral", "bucket"
    assert [scene.objects.count(kind) for kind in kinds] == [15, 15, 3]
    assert np.ptp(scene.tank.x) * np.ptp(scene.tank.y) == pytest.approx(3 * 6 * 3)
    given = load_tank(None).enlarged(2)
    rows = make_vec_env("coral", 3, tank=given, settings={"agents": 3})
    assert rows.episodes.task.scene.tank == given


@pytest.mark.parametrize(
    ("poses", "collisions"),
    [([(-0.5, 0, *EAST), (0.5, 0, *WEST)], 1), ([(2.5, 0, *EAST), (-2.5, 0, *WEST)], 2)],
    ids=["each other", "a wall each"],
)
def test_a_collision_counts_once_and_costs_both(poses, collisions):
    world = pair(poses)
    rewards = np.array([world.step(FORWARD).reward[0] for _ in range(18)])
    assert world.metrics()["collisions"] == collisions
    assert ((rewards < -5).sum(axis=0) == 1).all()


def test_the_nearer_vehicle_gets_a_coral_that_is_nearest_to_both():
    world = pair([(-1, 0, *EAST), (1.5, 0, *WEST)], corals=((0, 0), (1.15, -1.4)))
    goals = world.observe()[0, :, 4:6]
    np.testing.assert_allclose(goals, [(1, 0), (0, 1)], atol=0.01)


def test_experts_share_the_work_and_seldom_meet():
    rows = make_vec_env("coral", 3 * 20, settings={"agents": 3})
    layout = rows.episodes.task.draw_layout(np.random.default_rng(0), 20, training=False)
    means = roll_out(rows.episodes, layout, Episodes.expert).metrics.mean()
    assert means["delivered"] > 14.5 and means["seconds"] < 75 and means["collisions"] < 0.3
