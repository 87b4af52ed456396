"""Flying in the virtual tank, and reading its truth. Times are the tank's own."""

import copy
import socket
import threading
import time
from contextlib import contextmanager

import numpy as np

from reeftwin.datasets import load_run
from reeftwin.hil.flight import fly
from reeftwin.hil.recording import record

PWM = [f"pwm{motor}" for motor in range(1, 9)]
PATIENCE = 60.0
PULSING = 1.4
"""Seconds after arming by which the pulses drive the motors."""


def listen(tank, out, **options):
    return record(tank.vehicle_url, tank.mocap_address, out, **options)


def excite(tank, out, **options):
    links = tank.vehicle_url, tank.mocap_address
    return record(*links, out, excite=True, tank=tank.tank, **{"confirm": None} | options)


def fly_in(tank, policy, out, described=None, **options):
    links = tank.vehicle_url, tank.mocap_address
    return fly(policy, *links, described or tank.tank, out, confirm=None, **options)


def scripted(policy, before_step=lambda step: None, surge=0.8):
    """Straight ahead, unless `before_step` returns another action. Step 0 is the rehearsal."""
    steps = iter(range(10**6))

    def act(observations):
        action = before_step(next(steps))
        return np.array([[(surge, 0.0, 0.0) if action is None else action]])

    changed = copy.copy(policy)
    object.__setattr__(changed, "pilot", lambda: act)
    return changed


def times_of(tank, text):
    events = tank.events()
    return events.time[events.text.str.startswith(text)].tolist()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def meanwhile(condition, action):
    """Call `action` from a thread once `condition` holds, unless the block has ended."""
    over = threading.Event()

    def watch():
        while not over.wait(0.02):
            if condition():
                return action()

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def pulsing(tank):
    armed = times_of(tank, "armed:")
    return bool(armed) and tank.time() > armed[0] + PULSING


def thrusting(trace):
    return (trace[PWM] != 1500).any(axis=1)


def assert_stopped(tank, sign, within=0.3, coast=0.0):
    """It was thrusting at `sign`, neutral `within` of it and for good, disarmed, and untouched."""
    tank.wait(coast)
    trace = tank.trace()
    last_thrust = trace.time[thrusting(trace)].max()
    assert sign - 0.1 < last_thrust < sign + within
    assert trace.time[trace.armed].max() < last_thrust + 0.7
    assert not trace.armed.iloc[-1]
    assert len(times_of(tank, "armed:")) == 1
    assert not trace.touching.any()


def assert_we_stopped(tank, result, why, sign, within=0.3, coast=0.0):
    """By our own disarm, with the run kept."""
    assert why in result.ending.reason
    assert not result.ending.planned
    assert_stopped(tank, sign, within, coast)
    assert times_of(tank, "disarmed:")[0] < min(times_of(tank, "failsafe: pilot"), default=np.inf)
    assert "didn't confirm" not in result.ending.reason
    run = load_run(result.folder)
    assert run.info.ended == result.ending.reason
    assert np.ptp(run.samples("pwm")[1]) > 50


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
