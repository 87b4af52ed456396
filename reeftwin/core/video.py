"""Reading and writing video files."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output, writing

_CLOCK = Fraction(1, 90_000)


def check_video_output(path: PathLike, force: bool) -> None:
    if Path(path).suffix.lower() != ".mp4":
        raise ReeftwinError(f"{path}: name the video .mp4")
    check_output(path, force)


@contextmanager
def writing_video(path: PathLike, force: bool) -> Iterator[Callable[[float, np.ndarray], None]]:
    """Yield a function that adds a picture at a time, in seconds. The first sets the size."""
    with (
        writing(path, force) as draft,
        draft.open("wb") as file,
        av.open(file, "w", "mp4") as video,
    ):
        stream = video.add_stream("h264", options={"preset": "veryfast"})
        stream.cctx.thread_type = "FRAME"  # So that it encodes while the next picture is made.
        stream.cctx.pix_fmt, stream.cctx.time_base = "yuv420p", _CLOCK
        latest, interval = -1, 0

        def add(seconds: float, picture: np.ndarray) -> None:
            nonlocal latest, interval
            if latest < 0:  # H.264 needs even sides.
                stream.cctx.height, stream.cctx.width = (
                    side + side % 2 for side in picture.shape[:2]
                )
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = max(round(seconds / _CLOCK), latest + 1), _CLOCK
            interval, latest = frame.pts - latest, frame.pts
            video.mux(stream.encode(frame))

        yield add
        for packet in stream.encode():
            packet.duration = interval  # The last picture lasts as long as the one before.
            video.mux(packet)


def frames_in(packet: av.Packet) -> list[Any]:
    """None, if it is damaged, as a lost datagram leaves it."""
    try:
        return packet.decode()
    except av.InvalidDataError:
        return []


class VideoFile:
    """Iterating gives each picture, the right way up, after its seconds from the first."""

    def __init__(self, path: PathLike, through: tuple[str, str] | None = None) -> None:
        """`through` is one of FFmpeg's filters, and its arguments."""
        self._path, self._filter = path, through
        with self._opened() as video:
            stream, seconds = video.streams.video[0], (video.duration or 0) / av.time_base
            self._rate = float(stream.guessed_rate or 25)
            self.frames = stream.frames or round(seconds * self._rate)
            """About how many there are."""

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        with self._opened() as video:
            first = None
            frames = (frame for packet in video.demux(video=0) for frame in frames_in(packet))
            for number, frame in enumerate(
                frames if self._filter is None else _filtered(frames, *self._filter)
            ):
                time = number / self._rate if frame.time is None else frame.time
                first = time if first is None else first
                picture = np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90)
                yield time - first, np.ascontiguousarray(picture)
            if first is None:
                raise ReeftwinError(f"{self._path}: it holds no readable frame")

    @contextmanager
    def _opened(self) -> Iterator[av.container.InputContainer]:
        try:
            with Path(self._path).open("rb") as file, av.open(file, "r") as video:
                if not video.streams.video:
                    raise ReeftwinError(f"{self._path}: it holds no video")
                yield video
        except av.FFmpegError as error:
            raise ReeftwinError(f"{self._path}: not a readable video: {error.strerror}") from None


def _filtered(frames: Iterator[Any], name: str, arguments: str) -> Iterator[Any]:
    if (first := next(frames, None)) is None:
        return
    graph, size = av.filter.Graph(), (first.width, first.height)
    source = graph.add_buffer(None, *size, first.format, time_base=first.time_base)
    graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
    for frame in itertools.chain([first], frames, [None]):
        graph.push(frame and frame.reformat(*size, first.format))  # A stream may change its size.
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield graph.pull()
