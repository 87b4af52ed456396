"""The link to Qualisys Track Manager, over its real-time protocol."""

import asyncio
import logging
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any, Self
from xml.etree import ElementTree

import numpy as np
import qtm_rt

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import Axes, pose_from_qtm
from reeftwin.hil.links.positions import Sample

_VERSIONS = ("1.25", "1.20", "1.13")
_PATIENCE = 3.0

logging.getLogger("qtm_rt").setLevel(logging.CRITICAL)  # Its errors reach the user as ours.


class QtmLink:
    """A `PositionSource`. qtm-rt's event loop runs in a thread of its own."""

    latency = 0.007  # As Qualisys reports it, in air.
    uncertainty = room_to_arm = 0.0
    fault = None
    newest: Sample

    def __init__(self, address: str) -> None:
        self.address = address
        self.bodies: list[str] = []
        self.notes: list[str] = []
        self.inbox: deque[Sample] = deque()
        self.fresh = threading.Event()
        self._axes = Axes()
        self._connection: Any = None

    def __enter__(self) -> Self:
        host, _, port = self.address.rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise ReeftwinError(
                f"{self.address}: give QTM's address as HOST:PORT; its port is 22223"
            )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="QTM link", daemon=True)
        self._thread.start()
        try:
            asyncio.run_coroutine_threadsafe(self._start(host, int(port)), self._loop).result()
            if not self.fresh.wait(_PATIENCE / 2):
                raise ReeftwinError(
                    f"{self.address}: QTM isn't measuring; start a preview (File > New) with 6DOF "
                    "tracking on in its real-time actions"
                )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._disconnect(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self, host: str, port: int) -> None:
        with suppress(TimeoutError, ValueError):  # The latter for a malformed host's name.
            for version in _VERSIONS:
                connecting = qtm_rt.connect(host, port, version, timeout=_PATIENCE)
                self._connection = await asyncio.wait_for(connecting, _PATIENCE)
                if self._connection:
                    break
        if not self._connection:
            raise ReeftwinError(
                f"{self.address}: QTM doesn't answer; check that it runs there, that the port is "
                "its little-endian one (22223), and the firewall"
            )
        with suppress(TimeoutError, qtm_rt.QRTCommandException, ElementTree.ParseError):
            self._read_settings(await self._connection.get_parameters(["general", "3d", "6d"]))
        if not self.bodies:
            raise ReeftwinError(
                f"{self.address}: QTM names no rigid body; define one, and start a preview "
                "(File > New) so that it is measuring"
            )
        with suppress(TimeoutError, qtm_rt.QRTCommandException):  # Then no frame arrives.
            await self._connection.stream_frames(components=["6d"], on_packet=self._receive)

    async def _disconnect(self) -> None:
        if self._connection and self._connection.has_transport():
            self._connection.disconnect()
            await asyncio.sleep(0)

    def _read_settings(self, xml: bytes) -> None:
        root = ElementTree.fromstring(xml)
        up = root.findtext("The_3D/AxisUpwards", "+Z").strip()
        self._axes = Axes(f"{up[-1].lower()}-{'down' if up[0] == '-' else 'up'}")
        for body in root.iterfind("The_6D/Body"):
            name = body.findtext("Name", "")
            self.bodies.append(name)
            if any(each.get("Preset", "No filter") != "No filter" for each in body.iter("Filter")):
                self.notes.append(f"QTM filters {name}, which delays its poses.")
            if body.findtext("Data_origin", "0").strip() != "0":
                self.notes.append(f"QTM gives {name} relative to something other than its origin.")

    def _receive(self, packet: Any) -> None:
        arrived = time.perf_counter()
        _, bodies = packet.get_6d() or (None, ())
        if len(bodies) != len(self.bodies):  # The project changed: better no poses than another's.
            return
        values = np.array([(*position, *rotation.matrix) for position, rotation in bodies])
        poses = pose_from_qtm(values[:, :3], values[:, 3:])
        if self._axes.world != "z-up":
            poses = np.hstack(
                [self._axes.world_vector(poses[:, :3]), self._axes.attitude(poses[:, 3:])]
            )
        self.newest = Sample(packet.timestamp / 1e6, arrived, poses)
        self.inbox.append(self.newest)
        self.fresh.set()
