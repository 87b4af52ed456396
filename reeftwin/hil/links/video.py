"""The vehicle's video: BlueOS's H.264 stream, or a file played in real time."""

import io
import math
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import av
import numpy as np

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.video import frames_in
from reeftwin.hil.safety.limits import STOP_AFTER

_PATIENCE = 8.0  # Seconds: several times the usual wait for a key frame.
_GREATEST_DRIFT = 1e-3
_THUMBNAIL = 24, 32
_ENCODERS_NOISE, _EDGE = 6, 15  # In its grey levels.
_RTP = "v=0\nc=IN IP4 {host}\nm=video {port} RTP/AVP 96\na=rtpmap:96 H264/90000\n"
_PROMPTLY = {"max_delay": "50000", "fpsprobesize": "0"}


class VideoLink:
    """A thread decodes it, so `picture` is always the newest. Use it in a `with`."""

    def __init__(self, source: str) -> None:
        self._source, self._live = source, "://" in source
        head, _, host = source.rpartition("@")
        self.name = f"{head.partition('://')[0]}://{host}" if head and self._live else source
        """Without any password."""
        self.changes = 0
        """How many frames have differed from the one before."""
        self.shifts = 0
        """The same by more than an encoder's noise, or showed nothing that a turn would move."""
        self._thumbnail = np.zeros(_THUMBNAIL, dtype=int)
        self.inbox: deque[tuple[float, float]] = deque()
        """For each frame that is kept, its time on the run's clock and in the file."""
        self._newest: Any = None
        self._arrived, self._least_lag, self._lag = -math.inf, math.inf, 0.0
        self._checksum = 0
        self._ended: str | None = None
        self._keeper: _Keeper | None = None
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        self._reader = threading.Thread(target=self._read, name="video link", daemon=True)
        self._reader.start()
        deadline = time.perf_counter() + _PATIENCE
        while self._newest is None and not self._ended and time.perf_counter() < deadline:
            time.sleep(0.01)
        if self._newest is None:
            self._closing.set()
            cause = self._ended or f"no picture came within {_PATIENCE:g} s"
            advice = "; check the stream's address in BlueOS" * self._live
            raise ReeftwinError(f"{self.name}: {cause}{advice}")
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._reader.join(timeout=1.0)  # It may be waiting for a stream that has stopped.
        if self._keeper:
            self._keeper.close()

    @property
    def fault(self) -> str | None:
        if self._keeper and self._keeper.failure:
            return f"the video can't be written: {self._keeper.failure}"
        if time.perf_counter() - self._arrived > STOP_AFTER:
            return f"the video froze: {self._ended or f'no frame came for {STOP_AFTER:g} s'}"
        if self._lag > STOP_AFTER:
            return f"the video is {self._lag:.1f} s behind; lower its size or its rate"
        return None

    def picture(self, side: int) -> np.ndarray:
        """Squeezed to a square."""
        return self._newest.to_ndarray(
            width=side, height=side, format="rgb24", interpolation="AREA"
        )

    def keep(self, path: Path, now: Callable[[], float]) -> None:
        """From the next key frame on, copy it to `path` as it comes."""
        self._keeper = _Keeper(path, now)

    def _read(self) -> None:
        try:
            with ExitStack() as stack:
                self._decode(self._open(stack))
            self._ended = "it ended"
        except (av.FFmpegError, OSError, ValueError) as error:
            self._ended = getattr(error, "strerror", None) or "not the address of a video"

    def _open(self, stack: ExitStack) -> Any:
        if not self._live:
            return stack.enter_context(
                av.open(stack.enter_context(Path(self._source).open("rb")), "r")
            )
        address, timeout = urlsplit(self._source), (_PATIENCE, _PATIENCE)
        if address.scheme == "rtsp":
            options = _PROMPTLY | {"rtsp_transport": "tcp"}
            return stack.enter_context(av.open(self._source, "r", None, options, timeout=timeout))
        if address.scheme != "udp" or not address.hostname or not address.port:
            raise OSError(0, "give udp://HOST:PORT, rtsp://HOST:PORT/PATH or a file")
        description = io.BytesIO(_RTP.format(host=address.hostname, port=address.port).encode())
        options = _PROMPTLY | {"protocol_whitelist": "udp,rtp", "localaddr": address.hostname}
        return stack.enter_context(av.open(description, "r", "sdp", options, timeout=timeout))

    def _decode(self, video: Any) -> None:
        if not video.streams.video:
            raise OSError(0, "it holds no video")
        stream, count = video.streams.video[0], 0
        for packet in video.demux(stream):
            if packet.size and packet.pts is None and not self._live and self._keeper:
                self._keeper.failure = "it has no timestamps; put it in an MP4 or MKV file"
            frames = frames_in(packet)
            if keeper := self._keeper:
                keeper.add(packet)
            for frame in frames:
                count += 1
                seconds = (
                    count / float(stream.guessed_rate or 25) if frame.pts is None else frame.time
                )
                if not self._live and self._newest is not None:
                    self._closing.wait(seconds + self._least_lag - time.perf_counter())
                self._take(frame, seconds)
                if keeper and (row := keeper.row_for(frame)):
                    self.inbox.append(row)
            if self._closing.is_set():
                return

    def _take(self, frame: Any, seconds: float) -> None:
        now, checksum = time.perf_counter(), zlib.crc32(frame.planes[0])
        drift = _GREATEST_DRIFT * min(now - self._arrived, 1.0) * self._live
        self._least_lag = min(self._least_lag + drift, now - seconds)
        self._lag = now - seconds - self._least_lag
        self.changes += checksum != self._checksum
        rows, columns = _THUMBNAIL
        thumbnail = frame.to_ndarray(
            width=columns, height=rows, format="gray", interpolation="AREA"
        ).astype(int)
        blank = np.abs(np.diff(thumbnail[: rows // 2])).max() < _EDGE  # The gripper may be beneath.
        if blank or np.abs(thumbnail - self._thumbnail).max() > _ENCODERS_NOISE:
            self.shifts, self._thumbnail = self.shifts + 1, thumbnail
        self._newest, self._arrived, self._checksum = frame, now, checksum


class _Keeper:
    """Matroska in short clusters, so that a kill loses only the last."""

    def __init__(self, path: Path, now: Callable[[], float]) -> None:
        self.failure: str | None = None
        self._path, self._now = path, now
        self._file: Any = None
        self._first = 0
        self._lock, self._closed = threading.Lock(), False

    def add(self, packet: Any) -> None:
        with self._lock:
            if self._closed or self.failure or packet.pts is None:
                return
            try:
                if self._file is None and packet.is_keyframe:
                    options = {"cluster_time_limit": "300", "flush_packets": "1"}
                    self._file = av.open(
                        f"file:{self._path}", "w", "matroska", container_options=options
                    )
                    self._stream = self._file.add_stream_from_template(packet.stream)
                    self._first, self._tick = packet.pts, packet.time_base
                if self._file is not None:
                    packet.stream, packet.pts = self._stream, packet.pts - self._first
                    packet.dts = None if packet.dts is None else packet.dts - self._first
                    self._file.mux(packet)
            except (av.FFmpegError, ValueError) as error:
                self.failure = getattr(error, "strerror", None) or str(error)

    def row_for(self, frame: Any) -> tuple[float, float] | None:
        if self._file is None or self.failure or frame.pts is None or frame.pts < self._first:
            return None
        return self._now(), float((frame.pts - self._first) * self._tick)

    def close(self) -> None:
        with self._lock, suppress(av.FFmpegError):
            self._closed = True
            if self._file is not None:
                self._file.close()
