"""The virtual tank's QTM, as qtm-rt sees it."""

import asyncio
import socket
from xml.etree import ElementTree

import numpy as np
import pytest
import qtm_rt
from scipy.spatial.transform import Rotation

from tests.hil.virtual_tank.clients import (
    frames,
    positions,
    stream,
    until,
    when,
    with_qtm,
)


def test_qtm_answers_commands(tank, start):
    start(healthy=2, unhealthy=1, mocap_rate=150)

    async def talk(connection):
        assert (await connection.qtm_version()).startswith(b"QTM Version is")
        assert await connection.get_state() == qtm_rt.QRTEvent.EventConnected
        for request in (connection.get_parameters(["force"]), connection.start()):
            with pytest.raises(qtm_rt.QRTCommandException):
                await request
        await connection.take_control("")
        await connection.start()
        await connection.release_control()
        return await connection.get_parameters(["general", "6d", "3d"])

    settings = ElementTree.fromstring(with_qtm(tank, talk))
    assert settings.findtext("General/Frequency") == "150"
    assert [name.text for name in settings.findall("The_6D/Body/Name")] == [
        name for kind in tank.tank.bodies for name in tank.tank.names_of(kind)
    ]
    assert asyncio.run(qtm_rt.connect("127.0.0.1", tank.mocap_port, version="1.99")) is None


def test_qtm_tracks_a_turned_and_shifted_marker_body(tank, start):
    start(marker_rotation=(10, -20, 90), heading=30, lost_share=0)
    packet = with_qtm(tank, lambda connection: connection.get_current_frame(["6d", "6deuler"]))
    position, rotation = packet.get_6d()[1][0]
    vehicle = Rotation.from_euler("z", 30, degrees=True)
    marker = vehicle * Rotation.from_euler("xyz", (10, -20, 90), degrees=True)
    assert pytest.approx(marker.as_matrix(), abs=0.02) == np.reshape(rotation.matrix, (3, 3)).T
    assert packet.get_6d_euler()[1][0][1] == pytest.approx(marker.as_euler("XYZ", True), abs=1.2)
    origin = tank.layout.pose[:3] + vehicle.apply(tank.true_twin.parameters["marker_offset"])
    assert np.divide(position, 1000) == pytest.approx(origin, abs=0.01)


def test_qtm_streams_noisy_frames_and_loses_some(tank, start):
    start(speed=50)
    packets = frames(tank, 2000)
    numbers = np.array([packet.framenumber for packet in packets])
    assert [packet.timestamp for packet in packets] == ((numbers - 1) * 10_000).tolist()
    vehicle = positions(packets)
    lost = np.isnan(vehicle[:, 0]).sum() + (np.diff(numbers) - 1).sum()
    assert 0 < lost < 60 and tank.counts().frames >= 2000
    assert np.nanstd(vehicle, axis=0) == pytest.approx([0.002] * 3, rel=0.1)
    assert positions(packets, 2).mean(axis=0) == pytest.approx(tank.layout.objects[1], abs=0.001)
    assert all(packet.framenumber % 4 == 0 for packet in frames(tank, 5, "frequency:25"))


def test_tracking_is_lost_for_a_time_and_a_pose_jumps(tank, start):
    start(lost_share=0)

    async def talk(connection):
        packets = await stream(connection)
        tank.inject("tracking-lost@0.2:0.3")
        tank.inject("pose-jump@0.4:0.25")
        await until(
            lambda: packets[-1].timestamp > 1e6 * (tank.hidden.mocap_offset + onset()) + 1e6
        )
        return positions(packets)

    def onset():
        return when(tank, "fault: tracking-lost")

    seen = with_qtm(tank, talk)
    assert np.isnan(seen[:, 0]).sum() == pytest.approx(30, abs=1)
    assert np.linalg.norm(seen[-1] - seen[0]) == pytest.approx(0.25, abs=0.02)
    assert 0.005 < when(tank, "sign: tracking-lost") - onset() < 0.017
    assert when(tank, "sign: pose-jump") > onset() + 0.3


def test_qtm_stops_measuring_falls_silent_and_disconnects(tank, start):
    start(faults=["qtm-not-measuring@start"])

    async def idle(connection):
        packets = await stream(connection)
        return await connection.get_state(), packets

    assert with_qtm(tank, idle) == (qtm_rt.QRTEvent.EventConnectionClosed, [])
    start()

    async def talk(connection):
        packets = await stream(connection)
        tank.inject("qtm-not-measuring:0.2")
        await until(lambda: any(packet.framenumber < 10 for packet in packets))
        tank.inject("qtm-silent")
        sent = tank.counts().frames
        tank.wait(0.5)
        assert tank.counts().frames == sent
        tank.inject("qtm-disconnect:1")
        await until(lambda: not connection.has_transport())

    with_qtm(tank, talk)
    tank.wait(1.1)
    socket.create_connection(("127.0.0.1", tank.mocap_port)).close()
