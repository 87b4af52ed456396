"""Putting a log's messages on the vehicle's clock, across wraps and reboots."""

from dataclasses import dataclass

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.telemetry.fields import Fields, Messages, count, select
from reeftwin.datasets.telemetry.scanning import counted
from reeftwin.datasets.telemetry.stray_stamps import stray_stamps

WRAP = 2**32 / 1e6
"""Seconds after which a 32-bit count of microseconds starts again."""

_DISORDER = 2.0  # Seconds by which neighbours in a log may be out of order. A reboot takes longer.
_LONGEST_DELAY = 60.0
_LONGEST_LATE_BURST, _LONGEST_SPIKE = 200, 3  # Messages.
_OFFSET_WINDOW = 10.0  # Seconds: enough to catch a quick delivery, too few for the clocks to drift.
_LONGEST_SILENCE = 86_400.0


@dataclass(frozen=True)
class _Anchors:
    """The messages that define the clock, in the log's order."""

    order: Ints
    raw_time: Floats
    received: Floats | None
    boot: Ints

    def around(self, order: Ints) -> tuple[Ints, Ints]:
        """The anchors at or before, and after, each message. At the log's ends they are one."""
        after = np.searchsorted(self.order, order, side="right")
        return np.maximum(after - 1, 0), np.minimum(after, len(self.order) - 1)


def stamp(messages: Messages) -> tuple[dict[str, Fields], list[str]]:
    """Give every message `raw_time`, `boot` and `time`, and say what was done.

    `raw_time` is seconds since boot number `boot`, and `time` since the first; both are NaN where
    they can't be known. A message states its own time in seconds as `since_boot`; or as `wrapping`,
    if that may have wrapped; or as `aside`, if it is too irregular to show a reboot. One with none
    of these is placed by `received`.
    """
    anchors, defining = _find_anchors(messages)
    shifts, notes = _boot_shifts(anchors)
    stamped, lost = {}, 0
    for name, fields in messages.items():
        if defining in fields:
            index = anchors.around(fields["order"])[0]
            found = anchors.order[index] == fields["order"]
            raw_time = np.where(found, anchors.raw_time[index], np.nan)
            lost += int((~found).sum())
        elif "wrapping" in fields:
            raw_time, index = _unwrap(fields, anchors)
        elif "aside" in fields:
            raw_time, index = _attach(fields, anchors)
        else:
            raw_time, index = _interpolate(fields, anchors)
        boot = anchors.boot[index]
        stamped[name] = fields | {
            "raw_time": raw_time,
            "time": raw_time + shifts[boot],
            "boot": boot,
        }
    if lost:
        notes.append(f"Skipped {counted(lost, 'message')} with an impossible time.")
    return stamped, notes


def _find_anchors(messages: Messages) -> tuple[_Anchors, str]:
    for defining in ("since_boot", "wrapping"):
        timed = [fields for fields in messages.values() if defining in fields and count(fields)]
        if timed:
            break
    else:
        raise ReeftwinError("holds no measurements or commands with the vehicle's time")
    names = timed[0].keys() & {"order", "received", defining}
    by_order = np.argsort(np.concatenate([fields["order"] for fields in timed]), kind="stable")
    merged = {name: np.concatenate([fields[name] for fields in timed])[by_order] for name in names}
    if defining == "wrapping":
        step = np.diff(merged[defining])
        missing = np.diff(merged["received"]) - step
        wraps = np.round(missing / WRAP)
        wraps[np.abs(missing - wraps * WRAP) > _DISORDER] = 0
        # The count starts again at a reboot, which is a step back that no wrap explains.
        total = np.append(0, np.cumsum(wraps))
        restarts = np.append(True, (step < -_DISORDER) & (wraps == 0))
        total -= total[restarts][np.cumsum(restarts) - 1]
        merged[defining] += total * WRAP
    if "received" not in merged:  # A dataflash log has no checksums.
        damaged = stray_stamps(merged[defining])[0]
        merged = {name: np.delete(values, damaged) for name, values in merged.items()}
    # Only a link can make a message late.
    delay = _LONGEST_DELAY if "received" in merged else _DISORDER
    merged = select(merged, ~_spikes(merged[defining], delay))
    raw_time, received = merged[defining], merged.get("received")
    return _Anchors(merged["order"], raw_time, received, _boots(raw_time, received)), defining


def _spikes(raw_time: Floats, delay: float) -> Flags:
    """Stamps far from neighbours that agree with each other, which only damage makes."""
    spikes = np.zeros(len(raw_time), dtype=bool)
    for reach in range(1, _LONGEST_SPIKE + 1):
        before, here, after = raw_time[: -2 * reach], raw_time[reach:-reach], raw_time[2 * reach :]
        ahead = here > np.maximum(before, after) + _DISORDER
        behind = here < np.minimum(before, after) - delay
        spikes[reach:-reach] |= (ahead | behind) & (np.abs(after - before) < _DISORDER)
    if len(raw_time) > 2:
        spikes[0] = raw_time[0] > raw_time[1] + _LONGEST_SILENCE
        spikes[-1] = raw_time[-1] > raw_time[-2] + _LONGEST_SILENCE
    return spikes


def _boots(raw_time: Floats, received: Floats | None) -> Ints:
    step = np.diff(raw_time)
    rebooted = np.zeros(len(raw_time), dtype=bool)
    for index in np.flatnonzero(step < -_DISORDER):
        # After messages that were only late, time jumps back to where it was.
        following = raw_time[index + 1 : index + 1 + _LONGEST_LATE_BURST]
        resumed = np.abs(following[1:] - raw_time[index]) < _DISORDER
        rebooted[index + 1] = not (resumed & (np.diff(following) > _DISORDER / 2)).any()
    if received is not None:
        # A silence can hide a reboot: the new boot is older than the last was when it ended.
        silence = np.diff(received)
        hidden = (np.abs(step) > _DISORDER / 2) & (step > -_DISORDER) & (raw_time[1:] < silence)
        rebooted[1:] |= hidden & (silence > step + _DISORDER)
    return np.cumsum(rebooted, dtype=np.int32)


def _boot_shifts(anchors: _Anchors) -> tuple[Floats, list[str]]:
    """When each boot began, on the first one's clock."""
    edges = np.append(
        np.searchsorted(anchors.boot, np.arange(anchors.boot[-1] + 1)), len(anchors.boot)
    )
    shifts, notes = [0.0], []
    for first, reboot, last in zip(edges, edges[1:], edges[2:], strict=False):
        old, new = anchors.raw_time[first:reboot], anchors.raw_time[reboot:last]
        uptime, measured = float(old.max()), -np.inf
        if anchors.received is not None:
            before = (anchors.received[first:reboot] - old)[old > uptime - _OFFSET_WINDOW]
            after = (anchors.received[reboot:last] - new)[new < new.min() + _OFFSET_WINDOW]
            # The quickest deliveries show the clocks' offset best.
            measured = float(np.quantile(after, 0.05) - np.quantile(before, 0.05))
        known = measured + new.min() > uptime
        how = "by the recorder's clock" if known else "as if no time was lost, which is unknown"
        notes.append(
            f"The vehicle rebooted after {shifts[-1] + uptime:.1f} s on its clock; "
            f"time carries on {how}."
        )
        shifts.append(shifts[-1] + (measured if known else uptime))
    if len(notes) > 3:
        notes[3:] = [f"It rebooted {counted(len(notes) - 3, 'more time')}."]
    return np.array(shifts), notes


def _expected(fields: Fields, anchors: _Anchors, index: Ints) -> Floats:
    """Each message's time, going by its anchor's and the recorder's clock."""
    if anchors.received is None:
        return anchors.raw_time[index]
    return anchors.raw_time[index] + (fields["received"] - anchors.received[index])


def _unwrap(fields: Fields, anchors: _Anchors) -> tuple[Floats, Ints]:
    def beside(index: Ints) -> tuple[Floats, Floats]:
        expected = _expected(fields, anchors, index)
        # The recorder's clock may have been set since the anchor.
        stepped = np.abs(expected - anchors.raw_time[index]) > WRAP / 4
        near = np.abs((anchors.raw_time[index] - fields["wrapping"] + WRAP / 2) % WRAP - WRAP / 2)
        expected = np.where(stepped & (near < _DISORDER), anchors.raw_time[index], expected)
        wraps = np.maximum(np.round((expected - fields["wrapping"]) / WRAP), 0)
        raw_time = fields["wrapping"] + wraps * WRAP
        return raw_time, np.abs(raw_time - expected)

    before, after = anchors.around(fields["order"])
    (early, early_miss), (late, late_miss) = beside(before), beside(after)
    # A recorder that restarts with the vehicle makes either boot fit, but only one is in order.
    early_miss += np.maximum(anchors.raw_time[before] - early - _DISORDER, 0)
    late_miss += np.maximum(late - anchors.raw_time[after] - _DISORDER, 0)
    later = late_miss < early_miss
    return np.where(later, late, early), np.where(later, after, before)


def _attach(fields: Fields, anchors: _Anchors) -> tuple[Floats, Ints]:
    before, after = anchors.around(fields["order"])
    raw_time = fields["aside"]
    later = np.abs(raw_time - anchors.raw_time[after]) < np.abs(raw_time - anchors.raw_time[before])
    return raw_time, np.where(later, after, before)


def _interpolate(fields: Fields, anchors: _Anchors) -> tuple[Floats, Ints]:
    before, after = anchors.around(fields["order"])
    earliest, latest = anchors.raw_time[before], anchors.raw_time[after]
    forward, backward = _expected(fields, anchors, before), _expected(fields, anchors, after)
    one_boot = anchors.boot[before] == anchors.boot[after]
    nearer = np.abs(backward - latest) < np.abs(forward - earliest)
    later = np.where(one_boot, nearer, (backward >= 0) & (backward <= latest + _DISORDER))
    raw_time, index = np.where(later, backward, forward), np.where(later, after, before)
    # It was sent between its neighbours, whatever the link or the recorder's clock did.
    between = one_boot & (before != after)
    raw_time = np.where(between, np.clip(raw_time, np.minimum(earliest, latest), latest), raw_time)
    raw_time = np.where(one_boot | later, raw_time, np.maximum(raw_time, earliest))
    possible = (raw_time > -_DISORDER) & (raw_time < anchors.raw_time[index] + _LONGEST_SILENCE)
    return np.where(possible, np.maximum(raw_time, 0), np.nan), index
