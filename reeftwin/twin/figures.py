"""Plots of a twin itself: its parameters, its thrusters, and the study that chose it."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from reeftwin.core.ardusub import FACTORS, MOTORS, PWM_NEUTRAL, PWM_SPAN
from reeftwin.core.mixer import HORIZONTAL_MOTORS
from reeftwin.twin.history import PHYSICAL_TERMS, RESIDUAL, History
from reeftwin.twin.parameters import standardise
from reeftwin.twin.standing import LEARNED, Standing, parameter_frame
from reeftwin.twin.thrusters import installed_thrust
from reeftwin.twin.twin import BUILT_IN, Twin, load_twin

_SHOWN_WIDTHS = 5
_STANDING_COLOURS = {
    Standing.DETERMINED: "tab:orange",
    Standing.WEAK: "tab:olive",
    Standing.AT_BOUND: "tab:red",
    Standing.UNDETERMINED: "grey",
    Standing.NOT_CHOSEN: "tab:cyan",
}


def parameter_figure(twin: Twin) -> Figure:
    frame = parameter_frame(twin)
    origin, varied = standardise(load_twin().vector), frame["low"].notna().to_numpy() & ~LEARNED
    values, low, high, wu = (
        np.clip(standardise(each) - origin, -_SHOWN_WIDTHS, _SHOWN_WIDTHS)[varied]
        for each in (frame["value"], frame["low"], frame["high"], BUILT_IN["wu"].vector)
    )
    frame = frame[varied]
    figure = Figure(figsize=(10, 1.3 + 0.095 * len(frame)), layout="constrained")
    handles = {}
    for axes, rows in zip(
        figure.subplots(1, 2), np.array_split(np.arange(len(frame)), 2), strict=True
    ):
        handles["prior, 95%"] = axes.axvspan(-1.96, 1.96, color="0.93")
        axes.axvline(0, color="0.6", linewidth=0.8)
        for standing, colour in _STANDING_COLOURS.items():
            if len(own := rows[frame["standing"].to_numpy()[rows] == standing]):
                axes.hlines(own, low[own], high[own], color=colour, linewidth=2)
                (handles[str(standing)],) = axes.plot(values[own], own, "o", color=colour, ms=4)
        differs = rows[wu[rows] != 0]
        (handles["wu"],) = axes.plot(wu[differs], differs, "x", color="tab:blue", ms=5)
        axes.set_yticks(rows, frame.index[rows], fontsize=8)
        axes.set_xlim(-_SHOWN_WIDTHS - 0.2, _SHOWN_WIDTHS + 0.2)
        axes.margins(y=0.02)
        axes.invert_yaxis()
    figure.supxlabel("from von-benzon, in standard deviations of the prior", fontsize="medium")
    figure.legend(list(handles.values()), list(handles), loc="outside upper center", ncols=7)
    return figure


def thruster_maps(twin: Twin) -> pd.DataFrame:
    """Newtons by PWM: a free T200's, and each motor's with the ensemble's central 95%."""
    pwm = PWM_NEUTRAL + np.linspace(-PWM_SPAN, PWM_SPAN, 81)
    commands = np.tile(pwm[:, None], MOTORS)
    free = load_twin().with_parameters(voltage=twin.parameters["voltage"])
    fitted = installed_thrust(twin.vector, commands)
    members = [installed_thrust(member, commands) for member in twin.members]
    low, high = np.quantile(members, [0.025, 0.975], axis=0)
    columns = {"free T200": installed_thrust(free.vector, commands)[:, 0]}
    for motor in range(len(FACTORS[twin.frame])):
        for suffix, values in (("", fitted), (" low", low), (" high", high)):
            columns[f"motor {motor + 1}{suffix}"] = values[:, motor]
    return pd.DataFrame(columns, index=pd.Index(pwm, name="pwm"))


def thruster_figure(maps: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    motors = [name for name in maps if f"{name} low" in maps]
    groups = {"horizontal": motors[:HORIZONTAL_MOTORS], "vertical": motors[HORIZONTAL_MOTORS:]}
    for axes, (group, names) in zip(
        figure.subplots(1, 2, sharey=True), groups.items(), strict=True
    ):
        for name in names:
            (line,) = axes.plot(maps[name], linewidth=1.2, label=name)
            band = maps[f"{name} low"], maps[f"{name} high"]
            axes.fill_between(maps.index, *band, color=line.get_color(), alpha=0.08, lw=0)
        axes.plot(maps["free T200"], "--", color="black", linewidth=1, label="free T200")
        axes.set(xlabel="PWM (µs)", title=group)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.supylabel("thrust (N)", fontsize="medium")
    return figure


def trial_frame(history: History) -> pd.DataFrame:
    """`change` is in each trial's held-out errors, against the first's on the same folds."""
    first = np.log(history.trials[0].fold_errors)
    return pd.DataFrame(
        {
            "without": ", ".join(t for t in PHYSICAL_TERMS if t not in trial.structure.terms),
            "residual": "learned" * (RESIDUAL in trial.structure.terms),
            "disturbance": trial.structure.disturbance,
            "start": "fresh" if trial.fresh_start else "best so far",
            "change": np.expm1(
                np.mean(np.log(trial.fold_errors) - first[: len(trial.fold_errors)])
            ),
            "folds": len(trial.fold_errors),
            "outcome": "pruned" if trial.score is None else "chosen" * (trial is history.best),
        }
        for trial in history.trials
    ).rename_axis("trial")


def history_figure(trials: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.axhline(0, color="black", linewidth=0.6)
    styles = {"": ("o", "tab:blue"), "pruned": ("x", "grey"), "chosen": ("*", "tab:orange")}
    for outcome, rows in trials.groupby("outcome"):
        marker, colour = styles[outcome]
        size = 14 if outcome == "chosen" else 6
        axes.plot(100 * rows["change"], marker, color=colour, ms=size, label=outcome or "finished")
    axes.set_yscale("symlog", linthresh=1)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="trial", ylabel="held-out error against\nthe first trial's (%)")
    axes.locator_params(axis="x", integer=True)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
