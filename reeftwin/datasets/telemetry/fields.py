"""Messages of one kind, as an array for each field."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reeftwin.core.arrays import Flags, Floats, Ints

type Fields = dict[str, NDArray[Any]]
"""Besides their own fields, messages have `order`, which rises through the log, and perhaps
`received`, the recorder's clock in seconds. `clock.stamp` adds `time`, `raw_time` and `boot`."""

type Messages = Mapping[str, Fields]
"""By the message's name."""


def count(fields: Fields) -> int:
    return len(fields["order"])


def select(fields: Fields, rows: Flags | Ints) -> Fields:
    if rows.dtype == bool and rows.all():
        return fields
    return {name: values[rows] for name, values in fields.items()}


def join(parts: Sequence[Fields]) -> Fields:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def stack(fields: Fields, names: Sequence[str]) -> Floats:
    with np.errstate(invalid="ignore"):  # Damage can hold a signalling NaN.
        return np.stack([fields[name] for name in names], axis=1, dtype=float)


def text(value: bytes) -> str:
    """A fixed-width string, which ends at its first NUL."""
    return value.partition(b"\0")[0].decode("ascii", errors="replace")
