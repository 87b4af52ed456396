"""The virtual tank as the physics of a mock SITL."""

import json
import socket
import struct
from contextlib import contextmanager

import pytest

from tests.hil.virtual_tank.clients import (
    PATIENCE,
    with_qtm,
)


@contextmanager
def mock_sitl(port):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.connect(("127.0.0.1", port))
        link.settimeout(PATIENCE)

        def exchange(count, pwm, magic=18458, outputs=16):
            padded = [*pwm, *[0] * (outputs - len(pwm))]
            link.send(struct.pack(f"<HHI{outputs}H", magic, 1200, count, *padded))
            return link.recv(2000)

        yield exchange


def test_it_serves_sitl_in_lock_step(tank, start):
    start(sitl=True, start=(1, 0.5, 1.0), heading=90, lost_share=0)
    with mock_sitl(tank.vehicle_port) as exchange:
        reply = exchange(0, [])
        assert reply[:1] == reply[-1:] == b"\n" and b" " not in reply
        rest = json.loads(reply)
        assert rest["position"] == [1, -0.5, 0.5]
        assert rest["imu"]["accel_body"] == pytest.approx([0, 0, -9.81])
        assert rest["quaternion"] == pytest.approx([0.5**0.5, 0, 0, -(0.5**0.5)])
        frozen = tank.time()
        assert exchange(0, []) == reply and tank.time() == frozen
        assert json.loads(exchange(1, [1500] * 8, 29569, 32))["timestamp"] == 0.005

        ahead_and_down = [1400, 1400, 1600, 1600, 1600, 1600, 1600, 1600]
        for count in range(2, 400):
            state = json.loads(exchange(count, ahead_and_down))
    assert state["timestamp"] == pytest.approx(1.0)
    assert state["velocity"][1] < -0.1 and state["velocity"][2] > 0.1
    packet = with_qtm(tank, lambda connection: connection.get_current_frame(["6d"]))
    assert packet.get_6d()[1][0][0].y / 1000 == pytest.approx(-state["position"][1], abs=0.15)
