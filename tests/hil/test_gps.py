"""Underwater GPS: its two protocols, the reckoning between fixes, and flights by it."""

import json
import socket
import urllib.request
from contextlib import closing, suppress

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Compass
from reeftwin.datasets import load_run
from reeftwin.hil.bearing_trial import require_agreement, trial_surge
from reeftwin.hil.flight import fly
from reeftwin.hil.links.gps import POSITION_PATH, open_reader
from reeftwin.hil.links.navigator import Navigator, Reckoning
from reeftwin.hil.recording import record
from reeftwin.hil.safety.stopping import Stopped
from reeftwin.identification import identify
from reeftwin.policies import Policy
from reeftwin.policies.tasks.coral import Coral
from tests.hil.support import assert_we_stopped, free_port, scripted, times_of

HOST = "127.0.0.1"


@pytest.fixture
def gps_tank(fresh_tank):
    def restart(*faults, nmea=False):
        port = {"nmea_port": free_port(socket.SOCK_DGRAM)} if nmea else {"gps_port": 0}
        return fresh_tank(*faults, **port, start=None, heading=None, layout=2, speed=2)

    return restart


def fly_by_gps(tank, policy, out, described=None):
    return fly(
        policy, tank.vehicle_url, tank.gps_addresses, described or tank.tank, out, confirm=None
    )


def heard(body, checksum=None, bearing=90):
    port, total = free_port(socket.SOCK_DGRAM), np.bitwise_xor.reduce(list(body.encode()))
    compass = Compass(bearing=bearing, latitude=60, longitude=-10)
    with (
        closing(open_reader(f"nmea:{HOST}:{port}", compass)) as reader,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        sender.sendto(
            f"$GPHDT,1,T*2A\r\n${body}*{checksum or total:02X}\r\n".encode(), (HOST, port)
        )
        return reader.read()


def test_a_gga_sentence_becomes_metres_along_the_tanks_axes():
    # At 60° north, a minute is 1,856.9 m of latitude and 930.0 m of longitude.
    sentence = "GPGGA,120000,6000.00100,N,00959.99000,W,1,08,1.0,-3.0,M,0.0,M,,"
    assert heard(sentence).place == pytest.approx(9.300 + 1.857j, abs=2e-3)
    assert heard(sentence, bearing=0).place == pytest.approx(1.857 - 9.300j, abs=2e-3)
    assert heard(sentence, checksum=1) is None
    with pytest.raises(ReeftwinError, match="too coarse"):
        heard(sentence.replace("6000.00100", "6000.001"))
    with pytest.raises(ReeftwinError, match="no fix"):
        heard("GPGGA,120000,,,,,0,00,,,M,,M,,")


@pytest.mark.parametrize("address", ["http://", "http://a:port", "nmea:5000", "nmea:a:70000"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(ReeftwinError, match="give the underwater GPS as"):
        open_reader(address, Compass(bearing=0, latitude=0, longitude=0))


def test_reckoning_beats_late_noisy_fixes_despite_a_bias_and_ignores_an_echo():
    rng, times = np.random.default_rng(0), np.arange(0, 60, 0.02)
    truth = np.exp(0.4j * times)
    reckoning, errors = Reckoning(truth[0], 0.1), []
    for step in range(15, len(times)):
        reckoning.advance(-0.16 * truth[step] + 0.05 + 0.03 * rng.normal(), 0.02)
        if step % 12 == 0:
            assert reckoning.correct(
                truth[step - 15] + 0.1 * complex(*rng.normal(size=2)), 0.1, 0.3
            )
        errors.append((reckoning.place - truth[step], reckoning.velocity - 0.4j * truth[step]))
    place, velocity = np.sqrt((np.abs(errors[1000:]) ** 2).mean(axis=0))
    assert place < 0.09 and velocity < 0.05  # The fixes alone are off by 0.18 m.
    assert not reckoning.correct(truth[-1] + 3, 0.1, 0.3)


@pytest.mark.parametrize(("own", "tracked"), [(a, b) for a in range(3) for b in range(a + 1)])
def test_the_bearing_trial_passes_only_a_vehicles_own_fixes_at_any_heading(own, tracked):
    # In any wrong order, some vehicle has an earlier one's fixes, and that stops all.
    times = np.array(
        [each for each in np.arange(0, 30, 0.25) if trial_surge(each, own) is not None]
    )

    def path(index):  # Each vehicle's pulses, and so its trial, begin 1.25 s after the last one's.
        since = times + 1.25 * (own - index)
        return 0.25 * np.cumsum([(each >= 0 and trial_surge(each, index)) or 0 for each in since])

    passed = []
    for degrees in range(-180, 180, 20):
        fixes = 3 + 0.1j * times + path(tracked) * np.exp(1j * np.radians(degrees))
        with suppress(Stopped):
            require_agreement(times, path(own) + 0.02 * times**2, fixes)
            passed.append(degrees)
    assert passed == ([-20, 0, 20] if own == tracked else [])


def test_the_tank_serves_water_linkeds_api_at_its_rate(gps_tank):
    tank, answers = gps_tank(), []
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    start = tank.wait(1.0)
    while tank.wait(0.03) < start + 6:
        answers.append(json.load(direct.open(tank.gps_addresses[0] + POSITION_PATH)))
    places = np.unique([(each["x"], -each["y"], 1.5 - each["z"]) for each in answers], axis=0)
    assert 20 <= len(places) <= 26
    np.testing.assert_allclose(places.mean(axis=0), tank.layout.pose[:3], atol=0.04)
    assert 0.02 < places[:, :2].std(axis=0).max() < 0.09


@pytest.mark.parametrize("nmea", [False, True], ids=["Water Linked", "NMEA"])
def test_a_coral_is_delivered_by_gps(gps_tank, policy, out, nmea, monkeypatch):
    tank = gps_tank(nmea=nmea)
    setup = policy.info.setup
    monkeypatch.setitem(setup.settings, "seconds", 40)
    monkeypatch.setattr(Coral, "observe", Coral.expert)
    monkeypatch.setattr(Policy, "pilot", lambda _: lambda action: action)
    assert fly_by_gps(tank, policy, out).ending.reason == "the task was done"
    trace, run = tank.trace(), load_run(out)
    assert not trace.touching.any()
    for ((x, y),) in tank.tank.objects.values():
        assert np.hypot(trace.x - x, trace.y - y).min() < 0.35 + 0.15 + 0.1
    assert len(run.streams["fixes"]) == pytest.approx(4 * run.duration, rel=0.2)
    with pytest.raises(ReeftwinError, match="from underwater GPS"):
        identify(run)


def test_lost_fixes_stop_the_vehicle(gps_tank, policy, out):
    tank = gps_tank("tracking-lost@11")
    flight = fly_by_gps(tank, scripted(policy, surge=0.3), out)
    (lost,) = times_of(tank, "fault: tracking-lost")
    assert_we_stopped(tank, flight, "tracking was lost", lost + 1.0, within=0.8)


def test_lost_depth_stops_the_vehicle(gps_tank, policy, out, monkeypatch):
    tank, hear, lost = gps_tank(), Navigator._hear, []

    def deaf_to_depth(navigator, message, stamp):
        if not (lost and message.get_type() == "GLOBAL_POSITION_INT"):
            hear(navigator, message, stamp)

    monkeypatch.setattr(Navigator, "_hear", deaf_to_depth)
    flying = scripted(policy, lambda step: lost.append(tank.time()) if step == 5 else None, 0.3)
    assert_we_stopped(tank, fly_by_gps(tank, flying, out), "depth", lost[0] + 0.4, within=0.4)


@pytest.mark.parametrize("error", [45, 90, 180])
def test_a_wrong_bearing_is_stopped_short_of_any_contact(gps_tank, policy, out, error):
    tank = gps_tank()
    wrong = tank.tank.model_copy(update={"gps": Compass(bearing=tank.tank.gps.bearing + error)})
    flight = fly_by_gps(tank, scripted(policy, surge=1.0), out, wrong)
    tank.wait(5)
    assert "the fixes" in flight.ending.reason and flight.metrics is None
    assert not tank.trace().touching.any()


def test_what_gps_needs_is_named(gps_tank, out):
    tank = gps_tank()
    with pytest.raises(ReeftwinError, match=r"needs --tank, with the bearing"):
        record(tank.vehicle_url, tank.gps_addresses[0], out)
    with pytest.raises(ReeftwinError, match="--excite needs motion capture"):
        record(tank.vehicle_url, tank.gps_addresses[0], out, excite=True, tank=tank.tank)
