"""Each kind of link, and what is said when one can't be had."""

import os
import select
import socket
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.hil.links import vehicle
from reeftwin.hil.recording import record
from tests.hil.support import free_port, times_of

HOST = "127.0.0.1"


@contextmanager
def relay(tank, kind):
    """Yield the address of the tank's vehicle behind another kind of link."""
    over = threading.Event()
    with ExitStack() as stack:
        inner = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        inner.connect((HOST, tank.vehicle_port))
        if kind == "tcp":
            outer = stack.enter_context(socket.create_server((HOST, 0)))
            outer.settimeout(10)
            url = f"tcp:{HOST}:{outer.getsockname()[1]}"
        elif kind == "udpin":
            port = free_port(socket.SOCK_DGRAM)
            outer = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            outer.bind((HOST, 0))
            outer.connect((HOST, port))
            outer.setblocking(False)  # A refusal also wakes `select`.
            url = f"udpin:{HOST}:{port}"
        else:
            import tty

            outer, terminal = (stack.enter_context(os.fdopen(fd, "r+b", 0)) for fd in os.openpty())
            tty.setraw(terminal)
            os.set_blocking(outer.fileno(), False)
            url = f"{os.ttyname(terminal.fileno())},115200"

        def forward():
            end = outer
            if kind == "tcp":
                end = stack.enter_context(outer.accept()[0])
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            read, write = (end.read, end.write) if kind == "serial" else (end.recv, end.send)
            inner.send(b"\0")  # The tank talks only to those that it has heard.
            while not over.is_set():
                for ready in select.select([inner, end], [], [], 0.05)[0]:
                    with suppress(OSError):  # The client isn't there yet, or any more.
                        if ready is inner:
                            write(inner.recv(4096))
                        elif data := read(4096):
                            inner.send(data)
                        else:
                            return

        thread = threading.Thread(target=forward, daemon=True)
        thread.start()
        try:
            yield url
        finally:
            over.set()
            thread.join()


@pytest.mark.parametrize("kind", ["tcp", "udpin", "serial"])
def test_a_link_carries_telemetry_and_commands(fresh_tank, out, kind):
    if kind == "serial" and sys.platform == "win32":
        pytest.skip("needs a pseudo-terminal")
    tank = fresh_tank("leak@1.3", speed=2.5)
    with relay(tank, kind) as url:
        result = record(url, tank.mocap_address, out, excite=True, tank=tank.tank, confirm=None)
    assert result.ending.reason == "the vehicle reports a leak"
    assert len(times_of(tank, "disarmed:")) == 1
    times, pwm = result.run.samples("pwm")
    assert np.diff(times).max() < 0.03
    assert np.ptp(pwm) > 50


def assert_refused(out, message, *links, **options):
    start = time.monotonic()
    with pytest.raises(ReeftwinError, match=message):
        record(*links, out, seconds=1, **options)
    assert time.monotonic() - start < 8
    assert not out.exists()
    assert not {"QTM link", "vehicle link"} & {thread.name for thread in threading.enumerate()}


def test_a_wrong_address_for_the_vehicle(fresh_tank, out, tmp_path, monkeypatch):
    mocap = fresh_tank().mocap_address
    monkeypatch.setattr(vehicle, "_PATIENCE", 0.6)
    for url, message in {
        f"udpout:{HOST}:{free_port(socket.SOCK_DGRAM)}": "no ArduSub heartbeat.*check the address",
        f"tcp:{HOST}:{free_port()}": "can't connect.*check the address",
        f"{HOST}:14550": "give udpin:HOST:PORT",
        f"udpout:{HOST}:99999": "give udpin:HOST:PORT",
        "dive.tlog": "give udpin:HOST:PORT",
        f"{tmp_path}/absent,57600": "check the address|give udpin",
    }.items():
        assert_refused(out, message, url, mocap)


def test_a_port_in_use(fresh_tank, out):
    with socket.socket(type=socket.SOCK_DGRAM) as station:
        station.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # As ground stations do.
        station.bind((HOST, 0))
        url = f"udpin:{HOST}:{station.getsockname()[1]}"
        assert_refused(out, "in use.*add a MAVLink endpoint", url, fresh_tank().mocap_address)


def test_a_wrong_address_for_qtm(fresh_tank, out):
    url = fresh_tank().vehicle_url
    assert_refused(out, "QTM doesn't answer; check", url, f"{HOST}:{free_port()}")
    assert_refused(out, "as HOST:PORT", url, HOST)


def test_qtm_is_not_measuring(fresh_tank, out):
    tank = fresh_tank("qtm-not-measuring")
    assert_refused(out, "start a preview", tank.vehicle_url, tank.mocap_address)


def test_an_unknown_body(fresh_tank, out):
    tank = fresh_tank()
    message = "no body is named 'rov'; its bodies: BlueROV2"
    assert_refused(out, message, tank.vehicle_url, tank.mocap_address, body="rov")
