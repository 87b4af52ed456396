"""What an identification found."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from reeftwin.core.arrays import Floats
from reeftwin.core.pages import Section
from reeftwin.core.shown import Shown
from reeftwin.datasets.quality import describe
from reeftwin.identification.gaps import Gap
from reeftwin.twin import Twin
from reeftwin.twin.sections import scene_warnings
from reeftwin.twin.standing import (
    Standing,
    parameter_table,
    parameters_with,
    warnings_about,
)


@dataclass(frozen=True)
class Identification(Shown):
    twin: Twin
    prior: Twin
    gaps: dict[str, tuple[Gap, Gap]]
    """Before and after, on the `fit` runs and on any `validation` runs."""
    left_out: dict[str, dict[str, Floats]]
    """The spans of each run that weren't fitted, by cause."""

    @property
    def at_bounds(self) -> list[str]:
        """The fitted parameters that ended at a limit of their physical range."""
        return parameters_with(self.twin, Standing.AT_BOUND)

    @property
    def undetermined(self) -> list[str]:
        """The parameters that the runs can't determine, which stay at their priors."""
        return parameters_with(self.twin, Standing.UNDETERMINED)

    def summary(self) -> dict[str, Any]:
        history, ensemble = self.twin.history, self.twin.ensemble
        return {
            **{
                runs: {"before": before.summary(), "after": after.summary()}
                for runs, (before, after) in self.gaps.items()
            },
            "parameters": self.twin.parameters,
            "intervals": ensemble.intervals if ensemble else {},
            "structure": history and history.structure.model_dump(),
            "undetermined": self.undetermined,
            "weakly_determined": ensemble.weakly_determined if ensemble else (),
            "changed": history.changed if history else (),
            "at_bounds": self.at_bounds,
            "left_out": {
                run: {cause: spans.tolist() for cause, spans in causes.items()}
                for run, causes in self.left_out.items()
            },
        }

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
        """The parameters before and after, beside those of any other twins."""
        table = parameter_table(self.twin, **others, before=self.prior)
        return table.rename(columns={"value": "after"})

    def to_frame(self) -> pd.DataFrame:
        """The twin's, with each parameter as it was `before`."""
        return self.twin.to_frame().assign(before=self.prior.vector)

    def sections(self) -> list[Section]:
        text = "The median gap after 2 s" + (" (simulated)." if self.twin.simulated else ".")
        first = Section("The fit", text, self.gap_table(), points=self.findings())
        return [first, *self.twin.sections()]

    def findings(self) -> list[str]:
        """What was chosen, and what to be wary of, a line each."""
        lines = warnings_about(self.twin)
        if history := self.twin.history:
            terms = ", ".join(history.structure.terms).replace("_", " ") or "no optional part"
            lines.append(
                f"Chosen: {terms}; disturbance in each run: {history.structure.disturbance}"
            )
            if self.prior.made_by:
                kept = "and its ensemble narrowed" if history.remembered else "but it didn't narrow"
                lines.append(f"Other parts are as in {self.prior.name}, {kept} the priors.")
        lines.append(
            f"Undetermined, so left at their priors: {', '.join(self.undetermined) or 'none'}"
        )
        lines.append(f"At a bound: {', '.join(self.at_bounds) or 'none'}")
        lines += scene_warnings(self.twin.scene) if self.twin.scene else []
        for run, causes in self.left_out.items():
            lines += [f"Left out of {run}: {line}" for line in describe(causes)]
        return lines
