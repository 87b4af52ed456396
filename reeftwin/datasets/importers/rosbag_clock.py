"""One clock for a bag's topics.

A header's stamp is free of the network's jitter, but each publisher may have its own clock, or
none. The recorder's receive times share one. So stamps are used, and checked against those.
"""

import numpy as np

from reeftwin.core.arrays import Ints
from reeftwin.datasets.importers.rosbag_topics import Topic

_SECOND = 10**9
_JUMP = _SECOND
_LONGEST_LATENCY = _SECOND // 5  # between two topics; more is taken for another clock
_NOTABLE_LATENCY = _SECOND // 20


def common_times(topics: dict[str, Topic], notes: list[str]) -> dict[str, Ints]:
    """Each message's time in ns, on the clock of the first topic that has usable stamps."""
    stamps = {key: _usable_stamps(topic, notes) for key, topic in topics.items()}
    lags = {
        key: _median(topics[key].received - times)
        for key, times in stamps.items()
        if times is not None
    }
    reference, reference_lag = next(iter(lags.items()), ("", 0))

    common = {}
    for key, topic in topics.items():
        times = stamps[key]
        if times is None:
            common[key] = topic.received - reference_lag
            continue
        behind = lags[key] - reference_lag
        shifted = abs(behind) > _LONGEST_LATENCY
        common[key] = times + behind if shifted else times
        if shifted or (abs(behind) > _NOTABLE_LATENCY and key != "battery"):
            action = "another clock, and shifted to agree" if shifted else "latency, and kept"
            notes.append(
                f"By when they were received, the stamps of {topic.name} are "
                f"{abs(behind) / _SECOND:.3f} s {'behind' if behind > 0 else 'ahead of'} those of "
                f"{topics[reference].name}; this was taken for {action}."
            )
    return common


def _usable_stamps(topic: Topic, notes: list[str]) -> Ints | None:
    stamped = np.flatnonzero(topic.stamps)
    if 2 * len(stamped) < len(topic.stamps):
        fault = "are not set"
    else:
        # A message without a stamp gets the lag of the next that has one.
        nearest = np.searchsorted(stamped, np.arange(len(topic.stamps))).clip(max=len(stamped) - 1)
        stamps = topic.received - (topic.received - topic.stamps)[stamped[nearest]]
        fault = _fault(stamps, topic.received)
        if not fault:
            return stamps
    notes.append(f"The stamps of {topic.name} {fault}, so its receive times were used.")
    return None


def _fault(stamps: Ints, received: Ints) -> str:
    if len(stamps) < 2:
        return ""
    steps, lag = np.diff(stamps), received - stamps
    if _median(steps) <= 0:
        return "don't advance"
    # After a stall in the network the lag returns to what it was; after a clock is set it doesn't.
    row = int(np.diff(lag).argmin()) + 1
    set_ahead = min(lag[row - 1] - lag[row], _median(lag[:row]) - _median(lag[row:])) > _JUMP
    return "jump" if set_ahead or steps.min() < -_JUMP else ""


def _median(values: Ints) -> int:
    """Exact, as a float would round nanoseconds since 1970."""
    middle = len(values) // 2
    return int(np.partition(values, middle)[middle])
