"""`status`: a project's rounds, its gap over time, and what made each twin and policy."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.core.pages import Section, check_figure_output, save_figure
from reeftwin.core.shown import Shown
from reeftwin.workflows.project.folder import existing_project_file
from reeftwin.workflows.project.ledger import Ledger, Round

_QUANTITIES = {"position_mm": "position (mm)", "attitude_deg": "attitude (°)"}


@dataclass(frozen=True)
class Status(Shown):
    folder: Path
    ledger: Ledger = field(repr=False)
    stopped: str | None = None
    """Why `loop` returned."""

    @property
    def twin(self) -> Path | None:
        """The one to use for the vehicle as it is now."""
        made = self.ledger.twin_round(self.ledger.current)
        return self.folder / made.candidate if made else None

    @property
    def policy(self) -> Path | None:
        made = self.ledger.policy_round(self.ledger.current)
        return self.folder / made.policy if made and made.policy else None

    def summary(self) -> dict[str, Any]:
        return {
            "stopped": self.stopped,
            "twin": self.twin and str(self.twin),
            "policy": self.policy and str(self.policy),
            **self.ledger.model_dump(mode="json", exclude={"format", "version", "declared"}),
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for each round, with a column for each of the ledger's values."""
        rows = [each.model_dump(exclude={"training"}) for each in self.ledger.rounds]
        return pd.json_normalize(rows).set_index("number") if rows else pd.DataFrame()

    def description(self) -> str:
        if not self.ledger.rounds:
            return "No round has been run yet."
        return "The median gap after 2 s, on a run that the twin hadn't seen" + (
            ". These figures are simulated." if self.ledger.simulated else "."
        )

    def table(self) -> pd.DataFrame:
        rows = {each.number: _row(each) for each in self.ledger.rounds}
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(columns="round")
        return table.loc[:, table.ne("").any()]

    def lineage(self) -> list[str]:
        """Which runs made which twin, and which twin made which policy."""
        lines = []
        for each in self.ledger.rounds:
            if each.verdict:
                fitted = ", ".join(each.fitted)
                lines.append(f"{each.candidate}: fitted to {fitted}; judged on {each.held_out}")
            if each.policy and each.policy.endswith(each.stem):
                continued = f", going on from {each.continued}" * bool(each.continued)
                lines.append(f"{each.policy}: trained on {each.twin}{continued}")
        return lines

    def findings(self) -> list[str]:
        return list(self._findings())

    def figure(self) -> Figure:
        """The gap over the rounds."""
        figure = Figure(figsize=(10, 3.4), layout="constrained")
        measured = [(each, each.gap) for each in self.ledger.rounds if each.gap]
        for axes, (quantity, label) in zip(figure.subplots(1, 2), _QUANTITIES.items(), strict=True):
            firsts = [(each.number, getattr(gap.first_twin, quantity)) for each, gap in measured]
            axes.plot(*zip(*firsts, strict=True), "x:", color="grey", label="the first twin")
            for name in dict.fromkeys(each.configuration for each, _ in measured):
                own = [
                    (e.number, getattr(g.twin, quantity))
                    for e, g in measured
                    if e.configuration == name
                ]
                axes.plot(*zip(*own, strict=True), "o-", label=name.replace("$", r"\$"))
            axes.set(xlabel="round", ylabel=f"median gap in {label}", yscale="log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(
                lambda value, _: f"{value:g}" * (f"{value:e}"[0] in "25")
            )
            axes.locator_params(axis="x", integer=True, min_n_ticks=1)
            axes.grid(alpha=0.3)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        figure.suptitle("The gap after 2 s" + " (simulated)" * bool(self.ledger.simulated))
        return figure

    def sections(self) -> list[Section]:
        if not any(each.gap for each in self.ledger.rounds):
            return [Section("Rounds", self.description(), points=self.findings())]
        return [
            Section("Rounds", self.description(), self.table(), self.figure(), self.findings()),
            Section("What made what", points=self.lineage()),
        ]

    def _findings(self) -> Iterator[str]:
        ledger = self.ledger
        for name, configuration in ledger.configurations.items():
            if configuration.noticed_in:
                yield f"{name} began with {configuration.noticed_in}: {configuration.changes()}"
        for name, log in ledger.logs.items():
            if log.refused:
                yield f"Not imported, {name}: {log.refused}"
        for name, run in ledger.runs.items():
            if run.unusable:
                yield f"Not fitted, {name}: {run.unusable}"
        if self.twin:
            plan = ledger.next_plan(ledger.current)
            results = {
                "twin": self.twin,
                "policy": self.policy,
                "next dive": plan and self.folder / plan,
            }
            listed = ", ".join(f"{kind} {path}" for kind, path in results.items() if path)
            yield f"Now in {ledger.current}: {listed}"


def status(project: PathLike = ".", *, plot: PathLike | None = None, force: bool = False) -> Status:
    """How the project is going, even while its loop runs. `plot` names a picture of the gap."""
    if plot is not None:
        check_figure_output(plot, force)
    folder = existing_project_file(project).parent
    result = Status(folder, Ledger.of(folder))
    if plot is not None:
        if not any(each.gap for each in result.ledger.rounds):
            raise ReeftwinError(f"{plot}: there is no gap to plot until a round is finished")
        save_figure(result.figure(), plot, force)
    return result


def _row(played: Round) -> dict[str, str]:
    verdict, flight = played.verdict, played.flight
    fate = verdict and f"{'replaced' if verdict.replaces else 'kept'} (×{verdict.ratio:.2f})"
    flown = "" if flight is None else flight.ended
    if flight and flight.completed and flight.path_error:
        flown += f", path p95 {flight.path_error['p95']:.0f} mm"
    return {
        "configuration": played.configuration,
        "runs": str(len(played.fitted)),
        "old twin": fate or "",
        "gap": str(played.gap.twin) if played.gap else "",
        "first twin's": str(played.gap.first_twin) if played.gap else "",
        "flight": flown,
        "": "" if played.finished else "unfinished",
    }
