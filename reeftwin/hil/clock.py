"""One time for both links: the vehicle's.

Our own clock only orders arrivals and fills silences, so a tank that runs faster than real time
needs nothing special.
"""

import math
import time
from collections import deque

import numpy as np

from reeftwin.hil.links.positions import PositionSource, Sample
from reeftwin.hil.links.vehicle import VehicleLink

_LONGEST_SILENCE = 0.2
_FEWEST_SAMPLES = 3
_GREATEST_LEAD = 0.05


class SharedClock:
    def __init__(self, vehicle: VehicleLink, positions: PositionSource) -> None:
        self.offset = math.nan
        """The position source's time less the vehicle's."""
        self._vehicle = vehicle
        self._positions = positions
        self._recent: deque[Sample] = deque(maxlen=500)
        self._now = -math.inf

    def now(self) -> float:
        """The vehicle's time, by whichever link has the later news of it."""
        wall, sample = time.perf_counter(), self._positions.newest
        arrivals = self._vehicle.telemetry.arrivals
        (first, first_stamp), (arrived, stamp) = arrivals[0], arrivals[-1]
        pace = max((stamp - first_stamp) / max(arrived - first, 1e-3), 1.0)
        # Time never goes back, so following a leap in the other clock would stop it for as long.
        latest = stamp + _GREATEST_LEAD + 2 * pace * (wall - arrived)
        by_positions = min(self.time_of(sample) + wall - sample.arrived, latest)
        self._now = max(self._now, stamp + wall - arrived, by_positions)  # NaN never wins.
        return self._now

    def is_ahead(self, sample: Sample) -> bool:
        """Whether it seems to come from the future, as after a leap in its source's clock."""
        return self.time_of(sample) > self.now() + 1.0

    def time_of(self, sample: Sample) -> float:
        return sample.time - self.offset

    def note(self, sample: Sample) -> None:
        self._recent.append(sample)

    def forget(self) -> None:
        """The position source's clock has started again."""
        self.offset = math.nan
        self._recent.clear()

    def update(self) -> None:
        """Estimate the offset from when the noted samples arrived among the vehicle's messages."""
        heard, stamps = np.array(self._vehicle.telemetry.arrivals.copy()).T
        times, arrived = np.array([sample[:2] for sample in self._recent]).reshape(-1, 2).T
        after = np.searchsorted(heard, arrived).clip(1, len(heard) - 1)
        between = (heard[after - 1] <= arrived) & (arrived <= heard[after])
        between &= stamps[after] - stamps[after - 1] < _LONGEST_SILENCE
        if between.sum() >= _FEWEST_SAMPLES:
            difference = np.median(times[between] - np.interp(arrived[between], heard, stamps))
            offset = float(difference) + self._positions.latency - self._vehicle.round_trip / 2
            # Eased in, since the mapped times are recorded and must not jitter.
            settled = len(self._recent) > 20 and not math.isnan(self.offset)
            self.offset = self.offset + 0.1 * (offset - self.offset) if settled else offset
