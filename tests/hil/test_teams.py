"""Several vehicles in the virtual tank: they keep apart, and a fault in one stops all."""

import copy
import itertools
import re
import time

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import load_tank
from reeftwin.datasets import load_run
from reeftwin.hil.control import Control
from reeftwin.hil.flight import fly
from reeftwin.hil.members import members_of
from reeftwin.hil.virtual_tank import TankSettings
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.policies import train
from tests.hil.conftest import SEED
from tests.hil.support import thrusting, times_of

NEAREST_VEHICLE = slice(11, 13)
"""Its offset, in a nursery observation."""


@pytest.fixture
def team_tank(fresh_tank):
    def restart(*faults, vehicles=3, **settings):
        team = {"vehicles": vehicles, "task": "nursery", "layout": 1, **settings}
        return fresh_tank(*faults, **team, start=None, heading=None, speed=1.5)

    return restart


def crowding(agents, seconds):
    """A policy whose vehicles each drive at the nearest other."""
    twin, settings = (
        draw_hidden(TankSettings(seed=SEED)).twin,
        {"seconds": seconds, "discrete": False},
    )
    policy = copy.copy(train("nursery", twin=twin, agents=agents, steps=1, settings=settings))
    object.__setattr__(
        policy, "pilot", lambda: lambda observations: 5 * observations[..., NEAREST_VEHICLE]
    )
    return policy


def fly_team(tank, policy, out, order=slice(None), described=None):
    links = tank.vehicle_urls[order], tank.gps_addresses or tank.mocap_address
    return fly(policy, *links, described or tank.tank, out, confirm=None)


def traces_of(tank):
    traces = [tank.trace(vehicle=each) for each in range(tank.settings.vehicles)]
    return [each.iloc[: len(traces[0])] for each in traces]


def test_three_that_drive_at_each_other_are_kept_apart_and_each_gets_a_run(team_tank, out):
    tank = team_tank()
    flight = fly_team(tank, crowding(3, 14), out)
    assert flight.ending.reason == "the task's time ran out" and flight.ending.planned
    traces = traces_of(tank)
    gaps = [np.hypot(a.x - b.x, a.y - b.y) for a, b in itertools.combinations(traces, 2)]
    assert min(each.min() for each in gaps) > 1
    assert max(each.iloc[0] - each.min() for each in gaps) > 0.5
    assert not any(each.touching.any() or each.armed.iloc[-1] for each in traces)
    for number, trace in enumerate(traces, 1):
        run = load_run(out / f"vehicle-{number}")
        assert run.info.body == tank.tank.names_of("vehicle")[number - 1]
        last = run.samples("pose")[1][-1, :2]
        assert np.hypot(trace.x - last[0], trace.y - last[1]).iloc[-2000:].min() < 0.15
    assert flight.plot.is_file()
    with pytest.raises(ReeftwinError, match=r"a folder of them, such as .*vehicle-1"):
        load_run(out)


@pytest.mark.parametrize(
    ("fault", "why", "first"), [("leak", "leak", True), ("pilot", "a pilot's sticks", False)]
)
def test_a_fault_in_one_stops_the_other(team_tank, out, fault, why, first):
    tank, order = team_tank(f"{fault}@13", vehicles=2), slice(None, None, 1 if first else -1)
    bodies = {"vehicle": tank.tank.names_of("vehicle")[order]}
    described = tank.tank.model_copy(update={"bodies": bodies})
    flight = fly_team(tank, crowding(2, 30), out, order, described)
    assert flight.ending.reason.startswith("BlueROV2: ") and why in flight.ending.reason
    (sign,), sound = times_of(tank, f"sign: {fault}"), tank.trace(vehicle=1)
    assert sign - 0.1 < sound.time[thrusting(sound)].max() < sign + 0.3
    assert not sound.armed.iloc[-1]
    assert load_run(out / "vehicle-2").info.ended == flight.ending.reason


def test_swapped_bodies_are_found_before_any_loop_is_closed(team_tank, out):
    tank = team_tank(vehicles=2)
    flight = fly_team(tank, crowding(2, 5), out, slice(None, None, -1))
    # Each holds its height by the other's, which may reach the fence before the pulses end.
    assert re.search(
        "didn't turn as the vehicle did|drift into the (surface|floor)", flight.ending.reason
    )
    assert flight.metrics is None
    assert not any(each.touching.any() or each.armed.iloc[-1] for each in traces_of(tank))


def test_a_hung_loop_stops_the_other_vehicle(team_tank, out, monkeypatch):
    tank, follow, hung = team_tank(vehicles=2), Control.follow, []

    def hanging(control, setpoints):
        if control.rig.body == 0 and setpoints["surge"] and not hung:
            hung.append(tank.time())
            time.sleep(2)
        follow(control, setpoints)

    monkeypatch.setattr(Control, "follow", hanging)
    assert not fly_team(tank, crowding(2, 30), out).ending.planned
    sound = tank.trace(vehicle=1)
    assert hung[0] < sound.time[sound.armed].max() < hung[0] + 0.5 * tank.settings.speed + 0.3


@pytest.mark.parametrize("swapped", [False, True])
def test_a_team_flies_by_gps_unless_two_locators_are_swapped(team_tank, out, swapped):
    tank = team_tank(vehicles=2, gps_port=0)
    flight = fly_team(tank, crowding(2, 10), out, slice(None, None, -1 if swapped else 1))
    assert re.search("the fixes|the fence" if swapped else "time ran out", flight.ending.reason)
    assert (flight.metrics is None) == swapped
    assert not any(each.touching.any() for each in traces_of(tank))


def test_none_is_armed_if_one_fails_its_checks(team_tank, out):
    tank = team_tank("low-voltage", vehicles=2)
    with pytest.raises(ReeftwinError, match="BlueROV2: not arming: the battery"):
        fly_team(tank, crowding(2, 5), out)
    assert not any(each.armed.any() for each in traces_of(tank)) and not out.exists()


@pytest.mark.parametrize(
    ("vehicles", "positions", "names", "cause"),
    [
        (["a"], "q:1", ["A", "B"], "a team of 2; give --vehicle for each"),
        (["a", "a"], "q:1", ["A", "B"], "a is given for two vehicles"),
        (["a", "b"], "q:1", "A", "name the 2 vehicles' bodies"),
        (["a", "b"], "http://g", [], "an underwater GPS for each"),
        (["a", "b"], ["nmea:g:1", "nmea:g:1"], [], "nmea:g:1 is given for two"),
        (["a", "b"], ["http://g", "http://h"], [], "one_frame = true"),
    ],
)
def test_a_team_that_is_not_fully_given_is_refused(vehicles, positions, names, cause):
    tank = load_tank(None).model_copy(update={"bodies": {"vehicle": names}})
    with pytest.raises(ReeftwinError, match=cause):
        members_of(2, vehicles, positions, tank)
