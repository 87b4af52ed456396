"""Each reason not to arm. Nothing is armed or set, and no run is left."""

import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.hil.links.vehicle import VehicleLink
from reeftwin.hil.rig import Rig
from tests.hil.support import excite, fly_in, listen, times_of, wait_until


def assert_untouched(tank, out):
    assert not times_of(tank, "armed:")
    assert not times_of(tank, "parameter:")
    assert not any(out.parent.iterdir())


@pytest.mark.parametrize(
    ("faults", "settings", "reasons"),
    [
        (
            ["tracking-lost", "low-voltage", "latency:0.06"],
            {"mode": 2, "parameters": {"SYSID_MYGCS": 250, "FS_LEAK_ENABLE": 0}},
            [
                "BlueROV2 isn't being tracked",
                "the battery reads 1",
                "the latency is",
                "put it in MANUAL",
                "--system-id 250",
                "set FS_LEAK_ENABLE",
            ],
        ),
        ([], {"mocap_rate": 6, "lost_share": 0}, ["poses come at"]),
        ([], {"start": (2.6, 0, 0.75)}, ["outside the fence, too near a wall"]),
        (["pilot:0"], {}, ["another station"]),
    ],
)
def test_a_refusal_gives_every_reason(fresh_tank, out, faults, settings, reasons):
    tank = fresh_tank(*faults, **settings)
    with pytest.raises(ReeftwinError, match="not arming") as refusal:
        excite(tank, out, seconds=1)
    assert [reason for reason in reasons if reason not in str(refusal.value)] == []
    assert_untouched(tank, out)


def test_a_twin_of_the_other_frame(fresh_tank, policy, out):
    tank = fresh_tank(parameters={"FRAME_CONFIG": 1})
    with pytest.raises(ReeftwinError, match="the standard frame, and the twin the heavy"):
        fly_in(tank, policy, out)
    assert_untouched(tank, out)


def test_no_description_of_the_tank(fresh_tank, out):
    tank = fresh_tank()
    with pytest.raises(ReeftwinError, match="give --tank"):
        listen(tank, out, excite=True, confirm=None)
    assert_untouched(tank, out)


def test_the_user_says_no_and_a_short_failsafe_passes_the_checks(fresh_tank, out):
    tank = fresh_tank(parameters={"FS_PILOT_TIMEOUT": 0.25}, speed=2)
    with pytest.raises(ReeftwinError, match="wasn't confirmed"):
        excite(tank, out, confirm=lambda _: False)
    assert_untouched(tank, out)


def test_the_checks_are_made_again_after_the_question(fresh_tank, out):
    tank = fresh_tank()

    def confirm(_):
        tank.inject("leak")
        tank.inject("telemetry-silent@0.5")
        return tank.wait(1.0)

    with pytest.raises(ReeftwinError, match=r"telemetry has stopped.*reports a leak"):
        excite(tank, out, confirm=confirm, seconds=1)
    assert_untouched(tank, out)


def test_a_vehicle_that_someone_has_armed_gets_no_sticks(fresh_tank, out):
    tank = fresh_tank()
    with VehicleLink(tank.vehicle_url) as other:
        other.arm()
        wait_until(lambda: other.telemetry.armed)
    with pytest.raises(ReeftwinError, match="armed already"):
        excite(tank, out, seconds=1)
    assert not tank.counts().received[255, "RC_CHANNELS_OVERRIDE"]
    assert not times_of(tank, "disarmed:")


def test_a_failsafe_that_cannot_be_set(fresh_tank, out, monkeypatch):
    tank = fresh_tank()
    monkeypatch.setattr(VehicleLink, "set_parameter", lambda *_: False)
    with pytest.raises(ReeftwinError, match="didn't accept FS_PILOT_TIMEOUT"):
        excite(tank, out, seconds=1)
    assert_untouched(tank, out)


def test_a_mode_change_just_after_the_checks(fresh_tank, out, monkeypatch):
    tank, start_run = fresh_tank(), Rig.start_run

    def change_mode(*arguments):
        start_run(*arguments)
        tank.inject("mode-change")
        tank.wait(0.2)

    monkeypatch.setattr(Rig, "start_run", change_mode)
    assert "changed its mode" in excite(tank, out, seconds=1).ending.reason
    assert not times_of(tank, "armed:")
