"""What any source of positions provides."""

import threading
from collections import deque
from typing import NamedTuple, Protocol, Self

from reeftwin.core.arrays import Floats


class Sample(NamedTuple):
    time: float
    """On the source's own clock."""
    arrived: float
    """On `time.perf_counter`."""
    poses: Floats
    """(body, 7) with z up, and NaN for a lost body."""


class PositionSource(Protocol):
    """Connected within a `with`."""

    address: str
    bodies: list[str]
    notes: list[str]
    latency: float
    """From a measurement to its arrival, as far as it is known."""
    newest: Sample
    inbox: deque[Sample]
    """Every sample, for the recorder to take."""
    fresh: threading.Event
    """Set by each new sample."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...
