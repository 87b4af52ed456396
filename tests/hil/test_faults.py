"""Every fault ends in neutral and a disarm, as the tank's own outputs show."""

import ctypes
import os
import signal
import sys
import threading

import numpy as np
import pytest

from reeftwin.datasets import load_run
from reeftwin.datasets.parts import PartWriter
from reeftwin.hil import sortie
from reeftwin.hil.links import vehicle
from reeftwin.hil.links.qtm import QtmLink
from reeftwin.hil.safety import pulses
from reeftwin.hil.safety.fence import Fence
from reeftwin.hil.safety.limits import SafetyLimits
from tests.hil.support import (
    PULSING,
    assert_stopped,
    assert_we_stopped,
    excite,
    fly_in,
    meanwhile,
    pulsing,
    scripted,
    thrusting,
    times_of,
)

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def parameter_changes(tank):
    events = tank.events()
    return events[events.text.str.startswith("parameter:")]


@pytest.mark.parametrize(
    ("fault", "why", "within"),
    [
        ("tracking-lost@{}", "tracking was lost", 0.3),
        ("qtm-silent@{}", "tracking was lost", 0.8),
        ("qtm-disconnect@{}", "tracking was lost", 0.8),
        ("telemetry-silent@{}:1", "telemetry was stale", 0.8),
        ("leak@{}", "leak", 0.3),
        ("low-voltage@{}", "low voltage", 0.3),
        ("pose-jump@{}:0.2", "the pose jumped", 0.3),
    ],
)
def test_a_fault_on_the_wire(fresh_tank, out, fault, why, within):
    tank = fresh_tank(fault.format(PULSING))
    result = excite(tank, out)
    assert_we_stopped(tank, result, why, times_of(tank, "sign:")[0], within)


def test_poses_that_fall_behind_are_not_taken_for_a_new_clock(fresh_tank, out):
    tank = fresh_tank("qtm-latency@0.2:0.3")
    assert "QTM has fallen behind" in excite(tank, out, seconds=1).ending.reason
    assert not tank.trace().armed.iloc[-1]


def test_a_leap_in_qtms_clock_neither_blinds_nor_hangs_the_stop(fresh_tank, out, monkeypatch):
    tank, signs, receive = fresh_tank(), [], QtmLink._receive

    def leaping(link, packet):
        packet.timestamp += 30_000_000 * len(signs)
        receive(link, packet)

    monkeypatch.setattr(QtmLink, "_receive", leaping)
    with meanwhile(lambda: pulsing(tank), lambda: signs.append(tank.time())):
        result = excite(tank, out, seconds=1)
    # Whichever is seen first: the poses that can't be used, or the new offset.
    why = "timing changed" if "timing" in result.ending.reason else "tracking was lost"
    assert_we_stopped(tank, result, why, signs[0], 0.8)
    assert result.run.duration < 10


@posix
@pytest.mark.parametrize(("name", "why"), [("SIGINT", "Ctrl-C"), ("SIGTERM", "SIGTERM")])
def test_a_signal_even_if_it_is_repeated(fresh_tank, out, name, why):
    tank, signs, number = fresh_tank(), [], getattr(signal, name)

    def send():
        signs.append(tank.time())
        for _ in range(3):
            os.kill(os.getpid(), number)
            tank.wait(0.03)

    def ignore(*_):
        pass

    usual = signal.signal(number, ignore)
    try:
        with meanwhile(lambda: pulsing(tank), send):
            result = excite(tank, out, seconds=1)
        assert signal.getsignal(number) is ignore
    finally:
        signal.signal(number, usual)
    assert_we_stopped(tank, result, why, signs[0])


@posix
def test_one_key_with_no_return(fresh_tank, out, monkeypatch):
    import termios

    tank, signs = fresh_tank(), []
    keyboard, terminal = os.openpty()

    def press():
        signs.append(tank.time())
        os.write(keyboard, b" ")

    with os.fdopen(keyboard, "wb"), os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        usual = termios.tcgetattr(stdin)
        with meanwhile(lambda: pulsing(tank), press):
            result = excite(tank, out, seconds=1)
        assert termios.tcgetattr(stdin) == usual
    assert_we_stopped(tank, result, "a key", signs[0])


@posix
def test_a_full_disk(fresh_tank, out, monkeypatch):
    import resource

    tank, signs, append = fresh_tank(), [], PartWriter.append
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def watched(*arguments):
        try:
            append(*arguments)
        except OSError:
            signs.append(tank.time())
            raise

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, usual[1]))

    monkeypatch.setattr(PartWriter, "append", watched)
    try:
        with meanwhile(lambda: pulsing(tank) and tank.wait(0.5), fill):
            result = excite(tank, out, seconds=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert_we_stopped(tank, result, "the run can't be written", signs[0])
    assert result.run.duration > signs[0] - times_of(tank, "armed:")[0] - 1.0


def on_pulse(monkeypatch, action):
    """Call `action` once from the control loop, while the motors run."""
    usual, waiting = pulses.pulse_sticks, [action]

    def sticks(seconds):
        if seconds > 0.4 and waiting:
            waiting.pop()()
        return usual(seconds)

    monkeypatch.setattr(sortie.pulses, "pulse_sticks", sticks)


def test_an_exception_in_the_loop(fresh_tank, out, monkeypatch):
    tank, signs = fresh_tank(), []
    on_pulse(monkeypatch, lambda: signs.append(tank.time()) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        excite(tank, out)
    assert_stopped(tank, signs[0])
    assert "ZeroDivisionError" in load_run(out).info.ended


@posix
def test_a_frozen_interpreter_is_stopped_by_the_vehicle_and_blames_no_pilot(
    fresh_tank, out, monkeypatch
):
    tank, signs = fresh_tank(), []

    def freeze():
        signs.append(tank.time())
        ctypes.PyDLL(None).usleep(700_000)  # It keeps the interpreter's lock.

    on_pulse(monkeypatch, freeze)
    assert "this computer stalled" in excite(tank, out).ending.reason
    assert_stopped(tank, signs[0], 0.8)


@pytest.mark.parametrize("fault", ["not finite", "ZeroDivisionError", "stalled"])
def test_a_policy_that_fails_for_good_at_speed(fresh_tank, policy, out, fault):
    tank, signs, over = fresh_tank(), [], threading.Event()

    def before_step(step):
        if step > 15:
            signs.append(tank.time())
            if fault == "stalled":
                over.wait(20)
            return (np.nan, 0, 0) if fault == "not finite" else 1 / 0

    try:
        flight = fly_in(tank, scripted(policy, before_step), out)
    finally:
        over.set()
    assert_we_stopped(tank, flight, fault, signs[0])
    assert flight.metrics["delivered"] == 0
    assert flight.path_error is None
    assert fault != "stalled" or len(signs) == 1


def test_the_fence_stops_a_vehicle_that_nothing_slows(fresh_tank, policy, out, monkeypatch):
    tank, signs, spare = fresh_tank(start=(1.2, 0, 0.75)), [], Fence.spare

    def watched(*arguments):
        left = spare(*arguments)
        if left[0] < 0 and times_of(tank, "armed:"):
            signs.append(tank.time())
        return left

    monkeypatch.setattr(Fence, "govern", lambda *_: None)
    monkeypatch.setattr(Fence, "spare", watched)
    flight = fly_in(tank, scripted(policy, surge=1.0), out)
    assert_we_stopped(tank, flight, "could drift into a wall", signs[0], coast=5.0)
    assert tank.trace().x.max() > 1.8


def _speed(trace):
    return np.linalg.norm(np.gradient(trace[["x", "y", "z"]], trace.time, axis=0), axis=1)


def _tilt(trace):
    return 2 * np.arcsin(np.hypot(trace.qx, trace.qy))


def _turns(trace):
    return np.abs(np.unwrap(2 * np.arctan2(trace.qz, trace.qw))) / (2 * np.pi)


@pytest.mark.parametrize(
    ("faults", "limit", "value", "measure", "why"),
    [
        (["push@1.4:20"], "speed", 0.3, _speed, "the speed reached"),
        (["tip@1.4:2"], "tilt", 0.4, _tilt, "the tilt reached"),
        ([f"spin@{second}:7" for second in range(4)], "tether_turns", 1, _turns, "the tether"),
    ],
)
def test_a_limit(fresh_tank, out, faults, limit, value, measure, why):
    tank = fresh_tank(*faults)
    result = excite(tank, out, seconds=1, limits=SafetyLimits(**{limit: value}))
    trace = tank.trace()
    # The estimate is noisy, so it may pass the limit a little before the truth does.
    near, past = (trace.time[measure(trace) > share * value].min() for share in (0.6, 1))
    assert_we_stopped(tank, result, why, near, past - near + 0.3)


def test_a_pilots_sticks_take_over_and_keep_the_vehicle(fresh_tank, out):
    tank = fresh_tank(f"pilot@{PULSING}:0.1")
    result = excite(tank, out)
    assert "a pilot's sticks" in result.ending.reason
    after = tank.trace(times_of(tank, "sign:")[0] + 0.3)
    assert len(after) > 100
    assert after.armed.all()
    assert len(after.filter(like="pwm").drop_duplicates()) == 1
    assert thrusting(after).all()
    assert result.run.info.ended == result.ending.reason


@pytest.mark.parametrize(("fault", "why"), [("mode-change", "the mode"), ("disarm", "disarmed")])
def test_another_station_ends_our_control_for_good(fresh_tank, out, fault, why):
    tank = fresh_tank(f"{fault}@{PULSING}")
    result = excite(tank, out)
    assert why in result.run.info.ended
    began, sign = times_of(tank, "fault:")[0], times_of(tank, "sign:")[0]
    assert_stopped(tank, began, sign - began + 0.3)


def test_the_pilot_failsafe_is_set_for_the_flight_and_put_back(fresh_tank, out):
    tank = fresh_tank("leak@0.1", parameters={"FS_PILOT_INPUT": 0, "FS_PILOT_TIMEOUT": 4})
    excite(tank, out)
    changes = parameter_changes(tank)

    def values(rows):
        return {text.split()[1]: float(text.split()[-1]) for text in rows.text}

    before, after = times_of(tank, "armed:")[0], times_of(tank, "disarmed:")[0]
    assert values(changes[changes.time < before]) == {"FS_PILOT_INPUT": 2, "FS_PILOT_TIMEOUT": 0.5}
    assert values(changes[changes.time > after]) == {"FS_PILOT_INPUT": 0, "FS_PILOT_TIMEOUT": 4}
    assert not changes.time.between(before, after).any()


def test_the_failsafe_gets_its_turn_when_our_disarm_is_lost(fresh_tank, out, monkeypatch):
    tank = fresh_tank("leak@0.1", parameters={"FS_PILOT_INPUT": 0, "FS_GCS_ENABLE": 0})
    monkeypatch.setattr(vehicle.VehicleLink, "disarm", lambda *_, **__: None)
    assert "treat it as armed" in excite(tank, out).run.info.ended
    assert not tank.trace().armed.iloc[-1]
    assert len(parameter_changes(tank)) == 4
