"""The first vehicle's camera, as BlueOS streams it: H.264 in RTP, over UDP."""

import socket
from fractions import Fraction

import av
import numpy as np

from reeftwin.hil.virtual_tank.agenda import Agenda
from reeftwin.hil.virtual_tank.network import HOST, Network, datagrams, send_datagram
from reeftwin.hil.virtual_tank.plant import Basin
from reeftwin.twin import Twin
from reeftwin.twin.camera import Camera, CameraSettings, random_water, shapes_of

_RATE = 15
_LENS = CameraSettings(width=320, height=240)
_ENCODING = {"preset": "ultrafast", "tune": "zerolatency", "g": str(_RATE), "threads": "1"}
_GRAIN = 4  # So that no two frames are the same, as with a real sensor.


class VideoSender:
    def __init__(
        self, network: Network, agenda: Agenda, basin: Basin, twin: Twin, port: int, seed: int
    ) -> None:
        rng = np.random.default_rng([seed, 3])
        self._basin, self._camera = basin, Camera(shapes_of(basin.scene, twin), _LENS)
        self._water, self._frames = random_water(1, rng), 0
        self._grains = rng.integers(_GRAIN, size=(7, _LENS.height, _LENS.width, 1), dtype=np.uint8)
        self._socket = network.listen(socket.SOCK_DGRAM, 0, "--video-port", self._discard)
        self._address = HOST, port
        options = {"packetsize": "1200", "rtpflags": "skip_rtcp"}
        self._output = av.open(self, "w", "rtp", container_options=options)
        self._stream = self._output.add_stream("h264", _RATE, _ENCODING)
        self._stream.cctx.width, self._stream.cctx.height = _LENS.width, _LENS.height
        self._send()  # The kernels load now, and not in the middle of a flight.
        agenda.every(1 / _RATE, self._send)

    def write(self, packet: bytes) -> int:
        send_datagram(self._socket, packet, self._address)
        return len(packet)

    def _discard(self) -> None:
        list(datagrams(self._socket))

    def _send(self) -> None:
        basin = self._basin
        opening = basin.grippers.grasp.opening if basin.grippers else None
        colour = self._camera.from_vehicles(basin.poses, basin.objects, self._water, opening).colour
        picture = (
            np.minimum(colour[0, 0], 255 - _GRAIN) + self._grains[self._frames % len(self._grains)]
        )
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts, frame.time_base = self._frames, Fraction(1, _RATE)
        self._frames += 1
        self._output.mux(self._stream.encode(frame))
