"""The report's sections, in their order."""

from collections.abc import Iterator

from reeftwin.core.pages import Section
from reeftwin.identification.gaps import Gap
from reeftwin.identification.report import errors
from reeftwin.identification.report.motion import PLOTTED_WINDOWS, motion_figure

_PLOTTED_RUNS = 12


def report_sections(gap: Gap) -> list[Section]:
    return [gap.advice(), *gap_sections(gap), *gap.twin.sections()]


def headline_sections(gap: Gap, judged: Gap) -> list[Section]:
    text = "Median errors, with 95% intervals from a block bootstrap."
    return [
        Section(
            "The gap", judged.description(), judged.table(), errors.distribution_figure(judged)
        ),
        Section("Each run", text, gap.run_table(), data=gap.windows),
    ]


def gap_sections(gap: Gap) -> Iterator[Section]:
    # Runs that the twin was fitted to count only where there are no others.
    judged = gap.on_unseen_runs() or gap
    yield from headline_sections(gap, judged)
    growth = errors.growth(judged)
    yield Section(
        "The gap against the horizon",
        "Medians with their 95% intervals, beside the baselines.",
        figure=errors.growth_figure(growth),
        data=growth,
    )
    if len(residuals := errors.residuals(judged)):
        yield Section(
            "Residuals against speed and thrust",
            f"Measured less predicted acceleration, over {errors.RESIDUAL_SECONDS:g} s. The lines "
            "are medians. A slope against speed points to the drag, and one against thrust to the "
            "thrusters or the mass.",
            figure=errors.residual_figure(residuals),
            data=residuals,
        )
    measured = [run for run in gap.runs if (gap.windows["run"] == run.name).any()]
    for run in sorted(measured, key=lambda run: run.name in gap.fitted_runs)[:_PLOTTED_RUNS]:
        yield Section(
            f"Motion in {run.name}" + " (fitted to)" * (run.name in gap.fitted_runs),
            f"The first {PLOTTED_WINDOWS} windows at most. Each prediction starts from the "
            "measured state, gets only the logged commands, and ends at a dot.",
            figure=motion_figure(gap, run),
        )
