"""The loop with a vehicle: the virtual tank's, also standing in for a real one."""

from contextlib import nullcontext

import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import load_run
from reeftwin.hil import sortie
from reeftwin.hil.virtual_tank import TankSettings, spawn_tank
from reeftwin.twin.plan import load_plan
from reeftwin.workflows import loop, status
from tests.workflows.support import TRAINING, project_in

BRIEF = "[record]\nseconds = 18\ncheck_seconds = 15\n[identify]\ntrials = 1\n"

pytestmark = pytest.mark.flaky(reruns=1)  # They run against the clock.


def test_a_round_in_the_virtual_tank_ends_at_the_target(tmp_path):
    text = (
        f"[virtual_tank]\nseed = 3\nspeed = 3\nballast = 0.3\n{BRIEF}{TRAINING}[stop]\ngap_mm = 100"
    )
    result = loop(project_in(tmp_path, text), confirm=pytest.fail)
    (played,) = result.ledger.rounds
    assert "meets the target" in result.stopped and "simulated" in result.description()
    assert played.flight.completed and played.gap.run == played.flight.run
    assert played.gap.twin.position_mm < played.gap.first_twin.position_mm / 2
    assert load_plan(tmp_path / played.plan).twin.name == "round-01"
    assert result.ledger.new_runs("config-1") == [played.flight.run]


def test_a_key_stops_the_loop_and_not_only_the_dive(tmp_path, monkeypatch):
    monkeypatch.setattr(sortie, "interruptions", lambda keys: nullcontext(lambda: "a key"))
    result = loop(project_in(tmp_path, "[virtual_tank]\nspeed = 3"))
    assert "stopped by a key" in result.stopped
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["round-01-dive"]


def test_a_real_vehicle_is_armed_only_on_a_yes_and_never_again_after_a_fault(tmp_path):
    with spawn_tank(TankSettings(speed=3, faults=("leak@3",))) as tank:
        tank.tank.save(tmp_path / "tank.toml")
        links = f'[vehicle]\nurl = "{tank.vehicle_url}"\nmocap = "{tank.mocap_address}"\n'
        project_in(tmp_path, f'tank = "tank.toml"\n{links}{BRIEF}')

        def armings():
            return tank.events()["text"].str.match("armed").sum()

        for answers in ([False], [True, False]):
            assert (
                "nothing was armed" in loop(tmp_path, confirm=lambda _, a=answers: a.pop(0)).stopped
            )
            assert (answers, armings()) == ([], 0)
        assert "no usable run" in loop(tmp_path, logs_only=True, confirm=pytest.fail).stopped

        with pytest.raises(ReeftwinError, match="leak"):
            loop(tmp_path, confirm=lambda _: True)
        assert armings() == 1
    assert "leak" in load_run(tmp_path / "runs/round-01-dive").info.ended
    assert not status(tmp_path).ledger.rounds
