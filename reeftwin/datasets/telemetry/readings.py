"""What either kind of log says, in ArduSub's own frames and numbering."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from reeftwin.core.arrays import Flags, Floats, Ints
from reeftwin.datasets.telemetry.fields import Fields, text


@dataclass(frozen=True)
class Reading:
    """A row of `values` for each message, in the log's order."""

    order: Ints
    boot: Ints
    time: Floats
    raw_time: Floats
    values: Floats

    @classmethod
    def of(cls, fields: Fields, values: Floats) -> Self:
        """From stamped messages, without those whose time or values aren't finite."""
        reading = cls(fields["order"], fields["boot"], fields["time"], fields["raw_time"], values)
        return reading[np.isfinite(reading.time) & np.isfinite(values).all(axis=1)]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Flags | slice) -> Self:
        if not isinstance(rows, slice) and rows.all():
            return self
        return type(self)(*(values[rows] for values in vars(self).values()))


type Readings = dict[str, Reading]
"""By the stream that each becomes. The values are:

| pwm | every output from the first, in µs; 0 if unused |
| sticks | every RC channel from the first, in µs; 0 if unused |
| attitude | roll, pitch and yaw in rad, from forward-right-down to north-east-down |
| imu | rates in rad/s, then specific force in m/s², both forward-right-down |
| depth, battery, status | as in a run |
"""


@dataclass(frozen=True)
class ParameterLog:
    """Every report of a parameter's value, in the log's order."""

    reports: Sequence[tuple[int, int, str, float]] = field(default_factory=list)
    """Each has its order, its boot, the name and the value."""

    @classmethod
    def of(cls, fields: Fields | None, name: str, value: str) -> Self:
        if fields is None:
            return cls()
        columns = (fields[key].tolist() for key in ("order", "boot", name, value))
        rows = zip(*columns, strict=True)
        return cls(
            [(order, boot, text(key), x) for order, boot, key, x in rows if math.isfinite(x)]
        )

    @property
    def first(self) -> dict[str, float]:
        """A parameter is taken to have had its first reported value from the log's start."""
        return {name: value for _, _, name, value in reversed(self.reports)}

    @property
    def last(self) -> dict[str, float]:
        return {name: value for _, _, name, value in self.reports}

    def changes(self) -> list[tuple[int, str, float]]:
        current, changes = self.first, []
        for order, _, name, value in self.reports:
            if current[name] != value:
                current[name] = value
                changes.append((order, name, value))
        return changes

    def at_boot(self, name: str, boot: int) -> float | None:
        """The value of a parameter that the firmware reads only as it starts."""
        reports = [(when, value) for _, when, key, value in self.reports if key == name]
        during = [value for when, value in reports if when == boot]
        earlier = [value for when, value in reversed(reports) if when < boot]
        return next(iter(during + earlier + [value for _, value in reports]), None)
