"""What an identification found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from reeftwin.core.arrays import Flags, Floats
from reeftwin.datasets.quality import describe
from reeftwin.identification.gaps import Gap
from reeftwin.twin import Twin
from reeftwin.twin.parameters import FITTED, LOWER, NAMES, SCALARS, UPPER, standardise

_AT_BOUND = 0.02  # In widths of the prior.


@dataclass(frozen=True)
class Identification:
    twin: Twin
    prior: Twin
    free: Flags
    """Which elements of the twin's vector were fitted."""
    gaps: dict[str, tuple[Gap, Gap]]
    """Before and after, on the `fit` runs and on any `validation` runs."""
    left_out: dict[str, dict[str, Floats]]
    """The spans of each run that weren't fitted, by cause."""

    @property
    def at_bounds(self) -> list[str]:
        """The fitted parameters that ended at a limit of their physical range."""
        room = np.abs(standardise([LOWER, UPPER]) - standardise(self.twin.vector)).min(axis=0)
        return [NAMES[index] for index in np.flatnonzero(self.free & (room < _AT_BOUND))]

    def summary(self) -> dict[str, Any]:
        return {
            **{
                runs: {"before": before.summary(), "after": after.summary()}
                for runs, (before, after) in self.gaps.items()
            },
            "parameters": self.twin.parameters,
            "at_bounds": self.at_bounds,
            "left_out": {
                run: {cause: spans.tolist() for cause, spans in causes.items()}
                for run, causes in self.left_out.items()
            },
        }

    def left_out_lines(self) -> list[str]:
        return [
            f"Left out of {run}: {line}"
            for run, causes in self.left_out.items()
            for line in describe(causes)
        ]

    def gap_table(self) -> pd.DataFrame:
        """The median gap before and after."""
        return pd.DataFrame.from_dict(
            {
                f"{runs} runs": {
                    "windows": len(after.windows),
                    "before": f"{before.position_mm:.1f} mm, {before.attitude_deg:.1f}°",
                    "after": f"{after.position_mm:.1f} mm, {after.attitude_deg:.1f}°",
                }
                for runs, (before, after) in self.gaps.items()
            },
            orient="index",
        )

    def parameter_table(self, **others: Twin) -> pd.DataFrame:
        """The fitted parameters before and after, beside those of any other twins."""
        twins = {"before": self.prior, "after": self.twin, **others}
        table = pd.DataFrame({name: twin.vector for name, twin in twins.items()}, index=NAMES)
        table = table.map(lambda value: f"{round(value, 4) + 0:.3g}")
        table["unit"] = [parameter.unit for parameter in SCALARS]
        table[""] = np.where(table.index.isin(self.at_bounds), "at a bound", "")
        table.loc[~self.free, ""] = "fixed"
        return table[FITTED | self.free | (self.twin.vector != self.prior.vector)]
