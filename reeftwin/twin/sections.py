"""A twin as a report or a notebook shows it."""

import math
from collections.abc import Iterator

import pandas as pd

from reeftwin.core.pages import Section
from reeftwin.twin.figures import (
    history_figure,
    parameter_figure,
    thruster_figure,
    thruster_maps,
    trial_frame,
)
from reeftwin.twin.measured_scene import SURFACE_TOLERANCE, MeasuredScene
from reeftwin.twin.standing import parameter_frame, parameter_table
from reeftwin.twin.twin import BUILT_IN, Twin


def twin_sections(twin: Twin) -> Iterator[Section]:
    yield Section(
        "Parameters",
        "Beside the published ones. Motion fixes only the ratios of mass and drag to thrust, and "
        "the intervals allow for that: predictions are surer than the numbers one by one.",
        parameter_table(twin, **BUILT_IN),
        parameter_figure(twin) if twin.ensemble else None,
        data=parameter_frame(twin).assign(**{n: each.vector for n, each in BUILT_IN.items()}),
    )
    maps = thruster_maps(twin)
    yield Section(
        "Thruster maps",
        f"Each motor alone, at rest, at {twin.parameters['voltage']:.1f} V, before any sag."
        + " The bands hold 95% of the ensemble." * bool(twin.ensemble),
        figure=thruster_figure(maps),
        data=maps,
    )
    if twin.history:
        trials = trial_frame(twin.history)
        yield Section(
            "The study",
            "Each trial fitted a model without some of its optional parts, and was scored on runs "
            "or stretches that were held out of that fit.",
            trials.assign(change=trials["change"].map("{:+.1%}".format)),
            history_figure(trials),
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


def scene_table(scene: MeasuredScene) -> pd.DataFrame:
    """A row of text for the surface and for each object, in metres and degrees."""
    rows = [] if scene.surface is None else [["surface", "", "", "", f"{scene.surface:.3f}", ""]]
    for each in scene.objects:
        position = (f"{round(value, 3) + 0:.3f}" for value in each.position)
        heading = str(round(math.degrees(each.heading)))
        rows.append([each.name, each.kind or "unknown", *position, heading])
    columns = ["name", "kind", "x (m)", "y (m)", "z (m)", "heading (°)"]
    return pd.DataFrame(rows, columns=columns).set_index("name").rename_axis(None)


def scene_warnings(scene: MeasuredScene) -> list[str]:
    """What the user should check, a line each."""
    lines = []
    if scene.described and (disagreement := scene.disagreement(scene.described)):
        lines.append(f"{disagreement}. The twin's tank has it at {scene.water_level:.2f} m.")
    if scene.surface_range > SURFACE_TOLERANCE:
        lines.append(f"The runs put the surface up to {scene.surface_range:.2f} m apart.")
    if scene.other_runs:
        lines.append(f"From another tank, so not in the scene: {', '.join(scene.other_runs)}.")
    for each in scene.objects:
        if each.moved:
            lines.append(f"{each.name} moved by {each.moved:.2f} m; its pose is from {each.run}.")
    return lines
