"""Faults, as they show on the links and in the trace."""

import numpy as np
import pytest

from tests.hil.virtual_tank.clients import NO_FAILSAFES, attitudes, when


@pytest.mark.parametrize(
    ("fault", "kind", "shows"),
    [
        ("leak@0.5", "STATUSTEXT", lambda it: it.text == "Leak Detected"),
        ("low-voltage@0.5:10", "SYS_STATUS", lambda it: it.voltage_battery < 10_000),
        ("pilot@0.5:0.5", "RC_CHANNELS", lambda it: it.chan5_raw == 1600),
        ("mode-change@0.5:0", "HEARTBEAT", lambda it: it.custom_mode == 0),
        ("disarm@0.5", "HEARTBEAT", lambda it: it.base_mode == 81),
    ],
)
def test_faults_show_on_the_link(tank, start, fault, kind, shows):
    station = start(faults=[fault])
    station.arm()
    station.next(kind, shows)
    onset = when(tank, "fault")
    assert onset == pytest.approx(when(tank, "armed") + 0.5)
    assert 0 < when(tank, "sign") - onset < 1.05


def test_a_pilot_keeps_the_failsafes_fed(tank, start):
    start(faults=["pilot@start:0"], parameters={"FS_PILOT_TIMEOUT": 0.1}).arm()
    tank.wait(4)
    assert tank.trace().armed.iloc[-1]


def test_the_link_is_late_reset_and_silent(tank, start):
    station = start(faults=["latency:0.2", "rates-reset:1"])
    sent = tank.time()
    station.mav.timesync_send(0, 1)
    stamped = station.next("TIMESYNC", lambda it: it.ts1 == 1).tc1 / 1e9 - tank.hidden.boot_time
    assert sent + 0.2 < stamped < tank.time() - 0.2
    assert np.diff([it.time_boot_ms for it in station.take("ATTITUDE", 2)]) == pytest.approx(
        1000, abs=6
    )
    tank.inject("telemetry-silent")
    counts = tank.counts().sent
    station.mav.command_long_send(1, 1, 400, 0, 1, 0, 0, 0, 0, 0, 0)
    when(tank, "armed")
    tank.wait(1)
    assert tank.counts().sent == counts


def test_broken_motors_and_pushes_move_it(tank, start):
    def turn_and_travel(*faults, forward=1600):
        station = start(parameters=NO_FAILSAFES, start=(-1, 0, 0.75), heading=0, faults=faults)
        station.sticks(forward=forward)
        station.arm()
        tank.wait(1.6)
        row = tank.trace(when(tank, "armed") + 1.5).iloc[:1]
        return attitudes(row).as_euler("xyz")[0, 2], row.x.iloc[0] + 1

    turns = [turn_and_travel(*fault)[0] for fault in ([], ["dead-motor:1"], ["reversed-motor:1"])]
    assert abs(turns[0]) < 0.1 and turns[2] < turns[1] < -0.2
    assert turn_and_travel("push@0", forward=1500)[1] > 0.4


def test_the_trace_sees_walls_and_the_surface_and_is_bounded(tank, start):
    station = start(parameters=NO_FAILSAFES, start=(2.5, 0, 1.2), heading=0, trace_seconds=2)
    assert not tank.trace()[["touching", "at_surface"]].any(axis=None)
    station.sticks(forward=1650, heave=1700)
    station.arm()
    tank.wait(4)
    trace = tank.trace()
    assert trace.touching.any() and trace.at_surface.any()
    assert len(trace) == 400 and np.diff(trace.time) == pytest.approx(0.005)
