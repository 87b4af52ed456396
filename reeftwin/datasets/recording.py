"""What an importer reads from one file."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Recording:
    """One file's streams, in our frames and units, with `time` counted from `origin`."""

    path: Path
    origin: Fraction
    """Seconds on the source's clock. It is exact because a float would round a date."""
    streams: dict[str, pd.DataFrame]

    @property
    def start(self) -> Fraction:
        first = min(table["time"].iloc[0] for table in self.streams.values())
        return self.origin + Fraction(first)

    @property
    def end(self) -> Fraction:
        last = max(table["time"].iloc[-1] for table in self.streams.values())
        return self.origin + Fraction(last)
