"""The unmodified client libraries, on the virtual tank. Times are the tank's own."""

import asyncio
import socket
import time

import numpy as np
import qtm_rt
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.transform import Rotation

NO_FAILSAFES = {"FS_PILOT_INPUT": 0, "FS_GCS_ENABLE": 0}
PATIENCE = 20.0


class Station:
    """A ground station: pymavlink's encoder and parser on a UDP socket."""

    def __init__(self, port, system):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        self.socket.connect(("127.0.0.1", port))
        self.socket.settimeout(PATIENCE)
        self.write = self.socket.send
        self.mav = mavlink.MAVLink(self, system, 190)
        self.heard = []

    def next(self, kind, condition=lambda _: True):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            message = self.mav.parse_char(self.socket.recv(300))
            self.heard.append(message)
            if message.get_type() == kind and condition(message):
                return message
        raise AssertionError(f"no {kind}")

    def take(self, kind, count):
        return [self.next(kind) for _ in range(count)]

    def command(self, command, *parameters):
        self.mav.command_long_send(1, 1, command, 0, *parameters, *[0] * (7 - len(parameters)))
        return self.next("COMMAND_ACK", lambda ack: ack.command == command).result

    def arm(self):
        assert self.command(400, 1) == 0

    def stream(self, name, rate):
        assert self.command(511, getattr(mavlink, f"MAVLINK_MSG_ID_{name}"), 1e6 / rate) == 0

    def sticks(self, pitch=1500, roll=1500, heave=1500, yaw=1500, forward=1500, lateral=1500):
        self.mav.rc_channels_override_send(1, 1, pitch, roll, heave, yaw, forward, lateral, 0, 0)

    def channels(self):
        """The sampled sticks, once all that has been sent has had its effect."""
        self.stream("RC_CHANNELS", 50)
        message = self.take("RC_CHANNELS", 3)[-1]
        return [getattr(message, f"chan{channel}_raw") for channel in range(1, 7)]


def when(tank, text):
    """The time of the first event that starts with `text`, once it has happened."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        events = tank.events()
        if len(found := events.time[events.text.str.startswith(text)]):
            return found.iloc[0]
        tank.wait(0.1)
    raise AssertionError(f"no {text!r} in {events}")


def with_qtm(tank, talk, **callbacks):
    async def run():
        connection = await qtm_rt.connect(
            "127.0.0.1", tank.mocap_port, timeout=PATIENCE, **callbacks
        )
        try:
            return await talk(connection)
        finally:
            if connection.has_transport():
                connection.disconnect()

    return asyncio.run(asyncio.wait_for(run(), PATIENCE))


async def stream(connection, frames="allframes"):
    packets = []
    await connection.stream_frames(frames, ["6dres"], packets.append)
    return packets


async def until(condition):
    while not condition():
        await asyncio.sleep(0.002)


def frames(tank, count, rate="allframes"):
    async def talk(connection):
        packets = await stream(connection, rate)
        await until(lambda: len(packets) >= count)
        return packets[:count]

    return with_qtm(tank, talk)


def positions(packets, body=0):
    return np.array([packet.get_6d_residual()[1][body][0] for packet in packets]) / 1000


def attitudes(rows):
    return Rotation.from_quat(rows[["qw", "qx", "qy", "qz"]].to_numpy(copy=True), scalar_first=True)
