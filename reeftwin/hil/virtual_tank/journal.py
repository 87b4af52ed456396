"""The truth about a tank's run, for tests: its trace, its events and its counts."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reeftwin.core.ardusub import MOTORS
from reeftwin.core.arrays import Floats
from reeftwin.hil.virtual_tank.agenda import Agenda
from reeftwin.hil.virtual_tank.plant import Plant

TRACE_COLUMNS = {
    "time": float,
    "armed": bool,
    "mode": int,
    **{f"pwm{motor + 1}": int for motor in range(MOTORS)},
    **dict.fromkeys(("x", "y", "z", "qw", "qx", "qy", "qz"), float),
    "touching": bool,
    "at_surface": bool,
}
QTM_FRAME = "frame"

_MOST_EVENTS = 10_000


@dataclass
class Counts:
    frames: int = 0
    """QTM frames streamed to at least one client."""
    sent: Counter[str] = field(default_factory=Counter)
    """MAVLink messages sent to at least one peer, by type."""
    received: Counter[tuple[int, str]] = field(default_factory=Counter)
    """MAVLink messages, by the sender's system id and their type."""


class Journal:
    """One vehicle's. `on_event` gets its events after its `name`, if it has one."""

    def __init__(
        self, agenda: Agenda, rows: int, on_event: Callable[[float, str], None] | None, name: str
    ) -> None:
        self._prefix = name and f"{name}: "
        self.counts = Counts()
        self.events: deque[tuple[float, str]] = deque(maxlen=_MOST_EVENTS)
        self._agenda = agenda
        self._on_event = on_event
        self._ring = np.empty((rows, len(TRACE_COLUMNS)))
        self._written = 0
        self._awaited: dict[str, tuple[Sequence[str], Callable[[Any], bool]]] = {}

    def note(self, text: str) -> None:
        self.events.append((self._agenda.now, text))
        if self._on_event:
            self._on_event(self._agenda.now, self._prefix + text)

    def await_sign(
        self, fault: str, *carriers: str, shown_by: Callable[[Any], bool] = lambda _: True
    ) -> None:
        """The next message of one of these types that shows the fault is its first sign."""
        self._awaited[fault] = carriers, shown_by

    def claim_signs(self, carrier: str, message: Any = None) -> list[str]:
        """The faults whose first sign is this message, to be noted once it is on the wire."""
        faults = [
            fault
            for fault, (carriers, shown_by) in self._awaited.items()
            if carrier in carriers and shown_by(message)
        ]
        for fault in faults:
            del self._awaited[fault]
        return faults

    def note_signs(self, *faults: str) -> None:
        for fault in faults:
            self.note(f"sign: {fault}")

    def add_row(self, plant: Plant, armed: bool, mode: int, pwm: Sequence[float]) -> None:
        row = plant.time, armed, mode, *pwm, *plant.pose.tolist(), plant.touching, plant.at_surface
        self._ring[self._written % len(self._ring)] = row
        self._written += 1

    def trace(self, since: float) -> Floats:
        newer, older = np.split(self._ring[: self._written], [self._written % len(self._ring)])
        return np.vstack([part[np.searchsorted(part[:, 0], since) :] for part in (older, newer)])
