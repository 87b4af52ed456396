"""The time of each row: from numbers, from dates or from a fixed rate."""

import warnings
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa

from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import SECONDS
from reeftwin.datasets.column_map import ColumnMap
from reeftwin.datasets.tables.cells import Cells, Source, first

_CLOCK = r"\d:\d\d:\d\d"
_SECOND = pd.Timedelta(seconds=1)


@dataclass(frozen=True)
class Clock:
    origin: Fraction
    seconds: Floats
    """From the origin; NaN for a row with no time."""
    stamps: pd.Series
    """As the table has them. With a fixed rate, the row's number from 0."""


def read_clock(cells: Cells, column_map: ColumnMap, filled: Flags) -> Clock:
    """`filled` marks the rows that hold a value."""
    if column_map.rate:
        count = np.cumsum(filled) - 1
        seconds = np.where(filled, count / column_map.rate, np.nan)
        return Clock(Fraction(0), seconds, pd.Series(count))

    stamps = pd.Series(cells.numbers["time"]) if cells.dates is None else cells.dates.to_pandas()
    if (row := first(filled & stamps.isna().to_numpy())) is not None:
        raise cells.source.error(row, f"{cells.source.names['time']} is empty")
    if cells.dates is None:
        unit = SECONDS[column_map.units.time]
        earliest = stamps.min()
        seconds = (stamps - earliest).to_numpy() * unit.numerator / unit.denominator
        return Clock(Fraction(earliest) * unit, seconds, stamps)

    if pa.types.is_duration(cells.dates.type):
        elapsed = stamps
    elif pa.types.is_timestamp(cells.dates.type):
        elapsed = _since_epoch(pd.to_datetime(stamps, utc=True))
    else:
        elapsed = _since_epoch(_parse_dates(cells.source, stamps.astype("str")))
    earliest = elapsed.min()
    origin = Fraction(earliest // _SECOND) + Fraction((earliest % _SECOND).value, 10**9)
    return Clock(origin, ((elapsed - earliest) / _SECOND).to_numpy(), stamps)


def _since_epoch(dates: pd.Series) -> pd.Series:
    return dates - pd.Timestamp("1970-01-01", tz="UTC")


def _parse_dates(source: Source, text: pd.Series) -> pd.Series:
    plain = text.str.replace(f"({_CLOCK}),", r"\1.", regex=True)
    dates = pd.to_datetime(plain, format="ISO8601", utc=True, errors="coerce")
    if dates.count() < text.count():
        dates = _parse_local_dates(source, plain)
    if (row := first((dates.isna() & text.notna()).to_numpy())) is not None:
        raise source.cell_error(
            row, "time", text[row], "not seconds or a date such as 2024-01-12 14:30:05.250"
        )
    return dates


def _parse_local_dates(source: Source, text: pd.Series) -> pd.Series:
    """Only intervals matter, so 01/02/2024 is ambiguous only if its readings differ in those."""
    text = text.where(text.str.contains(_CLOCK, na=False))
    # The general parser is slow, so it gets each whole second once.
    codes, whole = pd.factorize(text.str.replace(rf"({_CLOCK})\.\d+", r"\1", regex=True))
    digits = text.str.extract(_CLOCK + r"\.(\d{1,9})", expand=False).fillna("0")
    fraction = pd.to_timedelta(digits.str.ljust(9, "0").astype("int64"), unit="ns")
    year_first = bool(whole.str.match(r"\d{4}").all())

    def parse(day_first: bool) -> pd.Series:
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(
                whole, format="mixed", dayfirst=day_first, utc=True, errors="coerce"
            )
        dates = dates.where((dates.year > 1900) & (dates.year < 2200))
        return pd.Series(dates.take(codes, fill_value=pd.NaT, allow_fill=True)) + fraction

    if whole.empty:
        return pd.Series(pd.NaT, index=text.index)
    dates, other = parse(not year_first), parse(False)
    if (dates - other).nunique() > 1:
        raise ReeftwinError(
            f"{source.path}: the date in {source.names['time']} changes, and {whole[0]!r} could "
            "have the day or the month first; write dates as 2024-01-12"
        )
    return dates
