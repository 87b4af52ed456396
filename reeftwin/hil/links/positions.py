"""What any source of positions provides."""

import threading
from collections import deque
from typing import NamedTuple, Protocol, Self

from reeftwin.core.arrays import Floats
from reeftwin.core.spatial import Vector


class Sample(NamedTuple):
    time: float
    """On the source's own clock."""
    arrived: float
    """On `time.perf_counter`."""
    poses: Floats
    """(body, 7) with z up, and NaN for a lost body."""
    velocity: Vector | None = None
    """The vehicle's, where the source knows it better than the poses show."""
    fix: complex | None = None
    """An underwater GPS's own x + iy, if one came since the last sample."""


class PositionSource(Protocol):
    """Connected within a `with`."""

    address: str
    bodies: list[str]
    notes: list[str]
    room_to_arm: float
    """Metres of level room that the vehicle needs at the start, beyond the fence's own margin."""
    newest: Sample
    inbox: deque[Sample]
    """Every sample, for the recorder to take."""
    fresh: threading.Event
    """Set by each new sample."""

    @property
    def latency(self) -> float:
        """From a measurement to its arrival, as far as it is known."""

    @property
    def uncertainty(self) -> float:
        """The metres that the fence keeps in hand for its errors of x and y."""

    @property
    def fault(self) -> str | None:
        """Why its poses can't be flown by, though they come."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...
