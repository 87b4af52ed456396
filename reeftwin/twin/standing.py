"""A twin's parameters, and how each stands after its fit."""

from enum import StrEnum

import numpy as np
import pandas as pd

from reeftwin.core.ardusub import FACTORS
from reeftwin.core.arrays import Floats
from reeftwin.core.mixer import HORIZONTAL_MOTORS
from reeftwin.twin.parameters import (
    LOWER,
    NAMES,
    SCALARS,
    UPPER,
    as_records,
    elements_of,
    standardise,
)
from reeftwin.twin.twin import Twin

LEARNED = elements_of("thrust_residual")
"""These mean nothing one by one, so tables for reading leave them out."""

_WEAK_MOTOR = 0.8
_AT_BOUND = 0.02  # In widths of the prior.


class Standing(StrEnum):
    DETERMINED = "determined"
    WEAK = "weakly determined"
    AT_BOUND = "at a bound"
    UNDETERMINED = "undetermined"
    NOT_CHOSEN = "not chosen"
    """Its part of the model didn't improve the held-out predictions."""
    FIXED = "fixed"
    NO_INTERVAL = "no interval"


def parameter_frame(twin: Twin) -> pd.DataFrame:
    intervals = twin.ensemble.intervals if twin.ensemble else {}
    low, high = np.transpose([intervals.get(name, (np.nan, np.nan)) for name in NAMES])
    columns = {
        "value": twin.vector,
        "low": low,
        "high": high,
        "unit": [parameter.unit for parameter in SCALARS],
        "standing": [str(each) for each in _standings(twin)],
    }
    return pd.DataFrame(columns, index=NAMES)


def parameters_with(twin: Twin, standing: Standing) -> list[str]:
    frame = parameter_frame(twin)[~LEARNED]
    return frame.index[frame["standing"] == standing].tolist()


def parameter_table(twin: Twin, **others: Twin) -> pd.DataFrame:
    """`parameter_frame` rounded for reading, beside the values of any other twins."""
    frame = parameter_frame(twin)
    table = pd.DataFrame({name: other.vector for name, other in others.items()}, index=NAMES)
    table = table.assign(value=frame["value"]).map(_rounded)
    intervals = frame["low"].map(_rounded) + " to " + frame["high"].map(_rounded)
    table["95% interval"] = intervals.where(frame["low"].notna(), "")
    table["unit"] = frame["unit"]
    table[""] = frame["standing"].replace(Standing.DETERMINED, "")
    return table[~LEARNED]


def motor_shares(twin: Twin) -> Floats:
    """(member, motor): each one's gain over the median of the others in its group."""
    gains = as_records(twin.members)["motor_gain"][:, : len(FACTORS[twin.frame])]
    return np.column_stack(
        [
            own / np.maximum(np.median(np.delete(group, motor, axis=1), axis=1), 1e-6)
            for group in np.hsplit(gains, [HORIZONTAL_MOTORS])
            for motor, own in enumerate(group.T)
        ]
    )


def warnings_about(twin: Twin) -> list[str]:
    """What a fit says of the vehicle itself, a line each."""
    lines = [
        f"Check motor {motor}: it gives {np.median(shares):.0%} of the thrust of the others in its "
        "group."
        for motor, shares in enumerate(motor_shares(twin).T, start=1)
        if np.quantile(shares, 0.975) < _WEAK_MOTOR
    ]
    if changed := [
        name
        for name in (twin.history.changed if twin.history else ())
        if not LEARNED[NAMES.index(name)]
    ]:
        lines.append(
            f"The vehicle seems to have changed since the earlier twin, in {', '.join(changed)}. "
            "If so, give its runs a new configuration."
        )
    return lines


def _rounded(value: float) -> str:
    return f"{round(value, 5) + 0:.3g}"


def _standings(twin: Twin) -> list[Standing]:
    ensemble, history = twin.ensemble, twin.history
    if ensemble is None:
        return [Standing.FIXED if history else Standing.NO_INTERVAL] * len(NAMES)
    omitted = history.structure.omitted if history else np.zeros(len(NAMES), dtype=bool)
    room = np.abs(standardise([LOWER, UPPER]) - standardise(twin.vector)).min(axis=0)

    def standing(index: int, name: str) -> Standing:
        if name not in ensemble.intervals:
            return Standing.NOT_CHOSEN if omitted[index] and LEARNED[index] else Standing.FIXED
        if name in ensemble.undetermined:
            return Standing.UNDETERMINED
        if omitted[index]:
            return Standing.NOT_CHOSEN
        if room[index] < _AT_BOUND:
            return Standing.AT_BOUND
        return Standing.WEAK if name in ensemble.weakly_determined else Standing.DETERMINED

    return [standing(index, name) for index, name in enumerate(NAMES)]
