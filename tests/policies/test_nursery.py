"""The nursery: its rules on places set by the test, its layouts, and its expert."""

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Box, Tank
from reeftwin.policies.episodes import Setup
from tests.policies.support import experts, figures, staged, visit

EAST, WEST, STORE, ASIDE = (3, 0), (-3, 0), (0, 0), (0, 1.2)
TERMS = ("pick", "place", "collision", "progress", "waiting")


def only(**weights):
    return dict.fromkeys(TERMS, 0.0) | weights


def test_a_vehicle_carries_one_fragment_at_a_time_to_the_store():
    game = staged("nursery", ASIDE, rewards=only(pick=1, place=10))
    rewards = [visit(game, place).item() for place in (STORE, EAST, WEST, STORE, STORE, WEST)]
    assert rewards == [0, 1, 0, 10, 0, 1]
    assert (figures(game)["collected"], figures(game)["delivered"]) == (2, 1)


def test_the_next_fragment_is_ready_a_set_time_after_the_last_was_taken():
    game = staged("nursery", EAST, ASIDE, ready_seconds=4, rewards=only(pick=1))
    visit(game, (2, 1), ASIDE, steps=7)  # A ready station doesn't start on another.
    assert visit(game, EAST, ASIDE).tolist() == [1, 0]
    assert visit(game, ASIDE, EAST, steps=9).tolist() == [0, 0]
    assert visit(game, ASIDE, EAST).tolist() == [0, 1]


def test_of_two_at_a_station_only_one_gets_its_fragment():
    assert visit(staged("nursery", EAST, EAST, rewards=only(pick=1)), EAST, EAST).sum() == 1


def test_taking_every_fragment_at_once_is_full_utilisation():
    game, steps = staged("nursery", EAST, WEST, ASIDE, seconds=10, ready_seconds=4), 25
    for step in range(steps):
        visit(game, *((STORE, STORE) if step % 10 == 1 else (EAST, WEST)), ASIDE)
    assert figures(game)["collected"] == 6  # At 0, 4 and 8 s, from each.
    assert figures(game)["station_utilisation"] == 1
    assert figures(game)["agent_utilisation"] == pytest.approx(2 / 3)


def test_progress_is_towards_a_ready_station_or_the_store_and_waiting_costs_all():
    game = staged("nursery", (2, 0), ASIDE, rewards=only(progress=1))
    assert visit(game, (2.5, 0), ASIDE) == pytest.approx([0.5, 0])
    visit(game, EAST, ASIDE)
    assert visit(game, (2, 0), ASIDE) == pytest.approx([1, 0])
    game = staged("nursery", EAST, WEST, ASIDE, rewards=only(waiting=-1))
    assert visit(game, EAST, WEST, ASIDE).tolist() == [-1] * 3
    assert visit(game, EAST, WEST, ASIDE).tolist() == [0] * 3


def test_it_observes_itself_the_stations_the_store_and_the_others():
    game = staged("nursery", (1, 1), EAST, (1, 0))
    visit(game, (1, 1), EAST, (1, 0))
    own, stations = [1, 1, 0], [2, -1, 0, -4, -1, 1]
    store, others = [-1, -1], [0, -1, 0, 2, -1, 1]
    np.testing.assert_allclose(game.observe()[0, 0], own + stations + store + others)


def test_the_five_actions_are_along_the_worlds_axes_whatever_the_heading():
    game = staged("nursery", ASIDE)
    game.plant.state.pose[0, 0, 3:] = np.sqrt(0.5), 0, 0, np.sqrt(0.5)  # Facing along y.
    assert game.spaces()[1].n == 5
    for action, wanted in enumerate([(0, 0), (0, 0.4), (0, -0.4), (-0.4, 0), (0.4, 0)]):
        game.step(np.array([[action]]))
        setpoint = game.plant.driven[0]
        assert (setpoint["surge"], setpoint["sway"]) == pytest.approx(wanted)
    with pytest.raises(ReeftwinError, match="whole number from 0 to 4"):
        game.step(np.array([[5]]))


def test_the_collision_penalty_follows_its_curriculum():
    ramp = {"collision": {"first": 0.2, "begin": 0.2, "end": 0.6}}
    game = staged("nursery", ASIDE, rewards=only(collision=-10), curriculum=ramp)
    game.plant.state.collisions[:] = 1
    for game.progress, penalty in ((0.1, -2), (0.4, -6), (0.9, -10)):
        assert visit(game, ASIDE) == pytest.approx([penalty])
    with pytest.raises(ReeftwinError, match="unknown term 'crash'"):
        Setup.create("nursery", settings={"curriculum": {"crash": {"first": 0}}})


def places_in(tank=None, **settings):
    task = Setup.create("nursery", tank, settings).make_task(1)
    objects = task.new_layouts(np.random.default_rng(0), 1, False).objects[0, :, :2]
    return objects[~np.isnan(objects[:, 0])].round(6).tolist(), task.scene.tank.obstacles


def test_layouts_and_counts_come_from_the_settings_or_the_tank():
    places, pillars = places_in(stations=4)
    assert places == [[3, 0], [0, 1], [-3, 0], [0, -1], [0, 0]] and len(pillars) == 2
    assert places_in(stations=[(1, 1)], store=(-2, 0), obstacles=[]) == ([[1, 1], [-2, 0]], ())
    box, objects = Box(x=(4, 5), y=(0, 1), z=(0, 2)), {"station": [(1, 3)], "bucket": [(8, 3)]}
    tank = Tank(x=(0, 9), y=(0, 4), floor=0, surface=2, obstacles=(box,), objects=objects)
    assert places_in(tank) == ([[1, 3], [8, 3]], (box,))
    with pytest.raises(ReeftwinError, match=r"can't reach \(3.90, 0.00\)"):
        places_in(stations=[(3.9, 0)])
    with pytest.raises(ReeftwinError, match=r"stand is under \[bodies\]"):
        places_in(tank.model_copy(update={"bodies": {"station": "stand"}}))


def test_one_expert_reaches_under_half_and_three_nearly_all():
    assert 0.4 <= experts("nursery", 12, agents=1).metrics["station_utilisation"].mean() <= 0.5
    team = experts("nursery", 12).metrics.mean()
    assert team["station_utilisation"] > 0.95 and team["collisions"] < 0.2
