"""The survey: its rules on places set by the test, its grid, and the lawnmower."""

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Box, Tank
from reeftwin.policies.episodes import Setup
from reeftwin.policies.tasks.survey import Survey
from tests.policies.support import experts, figures, simulated, staged, visit

TINY = Tank(x=(0, 3.6), y=(0, 1.6), floor=0, surface=1.5)
"""One row of five cells."""
CELLS = [(0.8 + 0.5 * column, 0.8) for column in range(5)]
TERMS = ("cell", "anomaly", "anomaly_distance", "collision", "near_vehicle")


def tiny(**weights):
    rewards = dict.fromkeys(TERMS, 0.0) | weights
    return staged("survey", CELLS[0], objects=[CELLS[2]], tank=TINY, anomalies=1, rewards=rewards)


def test_by_default_a_tenth_of_200_cells_are_anomalous():
    episodes, layout = simulated("survey", 5)
    episodes.reset(np.arange(5), layout)
    assert episodes.task.chart(0).codes.shape == (10, 20)
    assert layout.pose.shape[1] == 3
    assert [len(np.unique(each, axis=0)) for each in layout.objects] == [20] * 5


def test_a_cell_pays_once_and_an_anomaly_needs_three_spaced_samples():
    game = tiny(cell=1, anomaly=10)
    assert visit(game, CELLS[0], steps=9) == 1
    assert visit(game, (1.04, 0.8)) == 0 and visit(game, (1.06, 0.8)) == 1
    assert [visit(game, CELLS[2]).item() for _ in range(10)] == [1, 0, 0, 0, 5, 0, 0, 0, 5, 0]
    assert (figures(game)["coverage"], figures(game)["anomalies_resolved"]) == (0.6, 1)
    assert game.task.chart(0).codes.tolist() == [[1, 1, 3, 0, 0]]
    visit(game, CELLS[3])
    assert not game.task.finished[0]
    visit(game, CELLS[4])
    assert game.task.finished[0]


def test_nothing_is_mapped_from_outside_the_grid_or_from_too_high():
    game = tiny(cell=1)
    for place in ((0.5, 0.8, 0.7), (3.1, 0.8, 0.7), (1.3, 1.1, 0.7), (*CELLS[1], 1.0)):
        assert visit(game, place) == 0


def test_the_penalty_grows_exponentially_with_the_distance_to_an_open_anomaly():
    game = tiny(anomaly_distance=-1)
    assert visit(game, CELLS[0]) == 0  # It hasn't been found.
    visit(game, CELLS[2])
    assert game.task.chart(0).codes[0, 2] == 2
    for cell, metres in ((3, 0.5), (0, 1.0)):
        assert visit(game, CELLS[cell]) == pytest.approx(1 - np.exp(metres / 2))


def test_an_anomaly_that_nobody_has_found_is_not_observed():
    here, there = (
        staged("survey", CELLS[0], objects=[cell], tank=TINY, anomalies=1) for cell in CELLS[1:3]
    )
    np.testing.assert_array_equal(here.observe(), there.observe())


@pytest.mark.parametrize(("actions", "bits"), [([2] * 8, 0), ([1, 2] * 4, 1), ([0, 1, 4, 6], 2)])
def test_action_entropy_is_zero_for_a_collapsed_policy(actions, bits):
    game = tiny()
    for action in actions:
        game.step(np.array([[action]]))
    assert figures(game)["action_entropy"] == pytest.approx(bits, abs=1e-9)


def test_cells_at_an_obstacle_are_left_out_and_the_rest_are_mapped():
    box = Box(x=(2.8, 3.2), y=(1.8, 2.2), z=(0, 1.5))
    tank = Tank(x=(0, 6), y=(0, 4), floor=0, surface=1.5, obstacles=(box,))
    flown = experts("survey", 2, tank, agents=1)
    assert (flown.tracks[0].chart.codes == -1).sum() == 12
    assert (flown.metrics["coverage"] == 1).all() and not flown.metrics["collisions"].any()


def test_too_many_cells_or_none_are_refused():
    for side, cause in ((500, "at most 20,000 cells"), (1.2, "no cell")):
        with pytest.raises(ReeftwinError, match=cause):
            Setup.create("survey", Tank(x=(0, side), y=(0, side), floor=0, surface=2)).make_task(1)


def test_the_lawnmower_is_near_the_ideal_and_going_back_afterwards_is_slower(monkeypatch):
    means = experts("survey", 12).metrics.mean()
    assert means["coverage"] == means["anomalies_resolved"] == 1 and means["collisions"] == 0
    passes, waits = 180 * 0.5 / 0.4, 20 * 3.2
    assert 1 < means["seconds"] / ((passes + waits) / 3) < 1.25
    monkeypatch.setattr(Survey, "EXPERT_TURNS_BACK_AT_ONCE", False)
    later = experts("survey", 12).metrics.mean()
    assert later["anomalies_resolved"] == 1 and later["seconds"] > means["seconds"]


def test_the_lawnmower_does_not_dither_between_two_anomalies(monkeypatch):
    """Without loyalty to its last aim, a vehicle stays midway for good in one of these."""
    monkeypatch.setattr(Survey, "EXPERT_TURNS_BACK_AT_ONCE", False)
    assert (experts("survey", 64, seconds=170).metrics["anomalies_resolved"] == 1).all()
