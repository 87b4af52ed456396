"""The tank's time: what is due when, and how fast it passes."""

import heapq
import itertools
import time
from collections.abc import Callable

type Action = Callable[[], object]

_MOST_BEHIND = 0.02


class Agenda:
    """Runs actions in the order of their times, which are the tank's seconds since start-up."""

    def __init__(self) -> None:
        self.now = 0.0
        self._due: list[tuple[float, int, Action]] = []
        self._order = itertools.count()

    @property
    def next_time(self) -> float:
        return self._due[0][0]

    def at(self, when: float, action: Action) -> None:
        heapq.heappush(self._due, (when, next(self._order), action))

    def after(self, seconds: float, action: Action) -> None:
        self.at(self.now + seconds, action)

    def every(self, period: float, action: Action) -> None:
        start, count = self.now, itertools.count(1)

        def repeat() -> None:
            self.at(start + next(count) * period, repeat)
            action()

        self.at(start + next(count) * period, repeat)

    def run_until(self, until: float) -> None:
        while self._due and self._due[0][0] <= until:
            when, _, action = heapq.heappop(self._due)
            self.now = max(self.now, when)
            action()
        self.now = max(self.now, until)


class Pace:
    """Ties the tank's time to the computer's."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._origin = time.perf_counter()

    def now(self, reached: float) -> float:
        """Time that is lost to a busy computer stays lost, so no client gets a burst."""
        wanted = (time.perf_counter() - self._origin) * self._speed
        allowed = min(wanted, reached + _MOST_BEHIND)
        self._origin += (wanted - allowed) / self._speed
        return allowed

    def real_seconds_until(self, when: float) -> float:
        return max(self._origin + when / self._speed - time.perf_counter(), 0.0)
