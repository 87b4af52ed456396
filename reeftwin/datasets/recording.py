"""What an importer reads from one file."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Literal

import pandas as pd

from reeftwin.core.ardusub import Frame
from reeftwin.datasets.column_map import ColumnMap


@dataclass(frozen=True)
class Hints:
    """What the user said about the files."""

    column_map: ColumnMap = field(default_factory=ColumnMap)
    body: str | None = None
    """Which tracked body, or which topic of a bag, is the vehicle."""


@dataclass(frozen=True)
class Recording:
    """One file's streams, in our frames and units, with `time` counted from `origin`."""

    path: Path
    origin: Fraction
    """Seconds on the source's clock. It is exact because a float would round a date."""
    streams: dict[str, pd.DataFrame]
    source: Literal["table", "vehicle", "motion capture"] = "table"
    """Tables share one clock. A vehicle and a motion-capture system each have their own."""
    frame: Frame | None = None
    vehicle_parameters: dict[str, float] = field(default_factory=dict)
    body: str | None = None
    """The name of the tracked body in `pose`."""
    notes: tuple[str, ...] = ()
    """What was skipped or repaired, each as a sentence for the user."""

    @property
    def start(self) -> Fraction:
        first = min(table["time"].iloc[0] for table in self.streams.values())
        return self.origin + Fraction(first)

    @property
    def end(self) -> Fraction:
        last = max(table["time"].iloc[-1] for table in self.streams.values())
        return self.origin + Fraction(last)
