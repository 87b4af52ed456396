"""The report's sections, in their order."""

from collections.abc import Iterator

import pandas as pd

from reeftwin.core.pages import Section
from reeftwin.identification.gaps import Gap
from reeftwin.identification.report import errors, model
from reeftwin.identification.report.advice import next_steps
from reeftwin.identification.report.motion import PLOTTED_WINDOWS, motion_figure
from reeftwin.identification.scene import scene_table, scene_warnings
from reeftwin.identification.standing import parameter_frame, parameter_table
from reeftwin.twin import Twin
from reeftwin.twin.twin import BUILT_IN

_PLOTTED_RUNS = 12


def report_sections(gap: Gap) -> list[Section]:
    return [
        Section("What to do next", points=next_steps(gap)),
        *gap_sections(gap),
        *_twin_sections(gap.twin),
    ]


def gap_sections(gap: Gap) -> Iterator[Section]:
    # Runs that the twin was fitted to count only where there are no others.
    judged = gap.on_unseen_runs() or gap
    yield Section(
        "The gap", judged.description(), judged.table(), errors.distribution_figure(judged)
    )
    yield Section(
        "Each run",
        "Median errors, with 95% intervals from a block bootstrap.",
        gap.run_table(),
        data=gap.windows,
    )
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


def _twin_sections(twin: Twin) -> Iterator[Section]:
    yield Section(
        "Parameters",
        "Beside the published ones. Motion fixes only the ratios of mass and drag to thrust, and "
        "the intervals allow for that: predictions are surer than the numbers one by one.",
        parameter_table(twin, **BUILT_IN),
        model.parameter_figure(twin) if twin.ensemble else None,
        data=parameter_frame(twin).assign(**{n: each.vector for n, each in BUILT_IN.items()}),
    )
    maps = model.thruster_maps(twin)
    yield Section(
        "Thruster maps",
        f"Each motor alone, at rest, at {twin.parameters['voltage']:.1f} V, before any sag."
        + " The bands hold 95% of the ensemble." * bool(twin.ensemble),
        figure=model.thruster_figure(maps),
        data=maps,
    )
    if twin.history:
        trials = model.trial_frame(twin.history)
        yield Section(
            "The study",
            "Each trial fitted a model without some of its optional parts, and was scored on runs "
            "or stretches that were held out of that fit.",
            trials.assign(change=trials["change"].map("{:+.1%}".format)),
            model.history_figure(trials),
            data=trials,
        )
        if disturbances := twin.history.disturbances:
            yield Section(
                "Disturbances",
                "What pulled on the vehicle in each run, in SI units. The twin leaves it out.",
                pd.DataFrame(disturbances).T.round(3) + 0,
            )
    if twin.scene and len(table := scene_table(twin.scene)):
        yield Section(
            "The scene", "As the runs showed it.", table, points=scene_warnings(twin.scene)
        )
