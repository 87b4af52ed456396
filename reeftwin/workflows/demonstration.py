"""The whole loop on a simulated vehicle whose parameters the fit isn't told."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from reeftwin.core.files import PathLike, check_output, unused_path
from reeftwin.core.pages import Section, write_page
from reeftwin.core.progress import note
from reeftwin.identification import Gap, identify
from reeftwin.identification.report.sections import gap_sections
from reeftwin.policies.evaluation import Evaluation, evaluate
from reeftwin.policies.training import train
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.parameters import FITTED, randomise
from reeftwin.workflows.simulated_dive import simulated_dive


@dataclass(frozen=True)
class Demo:
    table: pd.DataFrame
    """Before and after calibration. Every figure is simulated."""
    report: Path


def demo(out: PathLike = "reeftwin-demo", *, seconds: float = 120, steps: int = 800_000) -> Demo:
    """Log a hidden vehicle for `seconds`, identify it, train for `steps`, evaluate and report.

    If `out` holds anything, the results go into a new folder inside it.
    """
    folder = Path(out)
    if folder.is_dir() and any(folder.iterdir()):
        folder = unused_path(folder / "again")
    report = folder / "report.html"
    check_output(report, force=False)

    note("1/4 Simulating two dives of a vehicle with hidden parameters")
    hidden = _hidden_vehicle()
    fitting = simulated_dive(hidden, "dive", seconds, seed=1)
    validation = simulated_dive(hidden, "unseen-dive", seconds / 2, seed=2)
    for run in (fitting, validation):
        run.save(folder / run.name)

    note("2/4 Identifying the vehicle from the first dive")
    found = identify(fitting, folder / "twin.json", validate=validation)

    note("3/4 Training coral policies on the published twin and on the calibrated one")
    policies = [
        train("coral", folder / name, twin=twin, steps=steps)
        for name, twin in (("uncalibrated-policy", found.prior), ("policy", found.twin))
    ]

    note("4/4 Flying both on the hidden vehicle")
    flights = [evaluate(policy, twin=hidden) for policy in policies]
    gaps = found.gaps["validation"]
    columns = map(_column, gaps, flights, strict=False)
    table = pd.DataFrame(dict(zip(("before", "after"), columns, strict=True)))
    sections = [
        Section(
            "Before and after calibration",
            "Every figure on this page is simulated. Before is the published von Benzon twin, and "
            "after is the twin fitted to one dive. The gap is the median error after 2 s on "
            "another dive. A policy trained on each twin then flew the hidden vehicle.",
            table,
        ),
        *gap_sections(gaps[1]),
        Section(
            "The calibrated policy",
            flights[1].description(),
            flights[1].table(),
            flights[1].figure(),
        ),
        Section(
            "Parameters",
            "Motion fixes only the ratios of mass and drag to thrust; the priors fix their scale.",
            found.parameter_table(hidden=hidden),
        ),
    ]
    write_page(report, "reeftwin demo (simulated)", sections, force=False)
    return Demo(table, report)


def _hidden_vehicle() -> Twin:
    """One that differs from the published twin about as much as real ones do."""
    published = load_twin()
    centre = published.with_parameters(
        quadratic_drag=(55, 100, 85), munk=0.4, vertical_gain=0.8, inflow_loss=0.2, load_sag=0.2
    )
    drawn = randomise(centre.vector, 0.5, 1, np.random.default_rng(0))[0]
    hidden = published.with_vector(np.where(FITTED, drawn, published.vector))
    return hidden.model_copy(update={"name": "the hidden vehicle"})


def _column(gap: Gap, flight: Evaluation) -> dict[str, str]:
    metrics = flight.policy.metrics.mean()
    return {
        "position gap (mm)": f"{gap.position_mm:.1f}",
        "attitude gap (°)": f"{gap.attitude_deg:.1f}",
        "clean success": f"{metrics['clean_success']:.2f}",
        "seconds an episode": f"{metrics['seconds']:.1f}",
    }
