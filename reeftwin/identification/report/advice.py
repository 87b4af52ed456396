"""What to do next, in plain words."""

from collections.abc import Iterator

import numpy as np

from reeftwin.identification.gaps import Gap
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.parameters import NAMES, standardise
from reeftwin.twin.standing import Standing, parameters_with, warnings_about

_CLEARLY_BETTER, _MUCH_WORSE = 0.8, 1.5
# Motion can't tell these from added inertia and added mass, and no prediction needs it to.
_ALWAYS_OPEN = ("inertia.", "added_inertia.", "horizontal_gain", "vertical_gain", "motor_gain.")


def next_steps(gap: Gap) -> list[str]:
    """The most pressing first."""
    twin = gap.twin
    if twin.made_by is None:
        return [f"{twin.name} wasn't fitted to your vehicle. Fit a twin with reeftwin identify."]
    steps = [*warnings_about(twin), *_about_the_gap(gap), *_about_the_parameters(twin)]
    if (judged := gap.on_unseen_runs()) and _beats_the_baseline(judged):
        steps.append(
            f"On runs that it hasn't seen, the twin is typically {judged.position_mm:.0f} mm and "
            f"{judged.attitude_deg:.1f}° off after {gap.horizon:g} s. If your task can bear that, "
            "train on it with reeftwin train --twin."
        )
    return steps


def _beats_the_baseline(gap: Gap) -> bool:
    baseline = gap.windows[["baseline_position_error_mm", "baseline_attitude_error_deg"]].median()
    return bool((_CLEARLY_BETTER * baseline > [gap.position_mm, gap.attitude_deg]).all())


def _about_the_gap(gap: Gap) -> Iterator[str]:
    unseen, seen = gap.on_unseen_runs(), gap.on(gap.fitted_runs)
    if not _beats_the_baseline(unseen or gap):
        yield (
            "Don't train on this twin yet: it predicts little better than constant velocity. Look "
            "for a reversed motor, a wrong frame or a clock offset with reeftwin check."
        )
    if unseen is None:
        yield (
            "Record another run, and measure the twin on it with reeftwin gap. It was fitted to "
            "every run here, which flatters it."
        )
    elif seen and unseen.position_mm > _MUCH_WORSE * seen.position_mm:
        yield (
            f"Fit the unseen runs too: the twin is {unseen.position_mm:.0f} mm off on them, and "
            f"{seen.position_mm:.0f} mm on its own. If the vehicle was changed in between, give "
            "them another configuration instead."
        )


def _about_the_parameters(twin: Twin) -> Iterator[str]:
    if twin.parameters["mass"] == load_twin().parameters["mass"]:
        yield (
            "Weigh the vehicle, and give its mass with --known. The twin has the published "
            f"{twin.parameters['mass']:g} kg, and its other masses and forces scale with that."
        )
    if twin.history is None:
        yield "Fit the twin again with reeftwin identify, to get intervals and an ensemble."
    unsure = parameters_with(twin, Standing.UNDETERMINED) + parameters_with(twin, Standing.WEAK)
    if unsure := [name for name in unsure if not name.startswith(_ALWAYS_OPEN)]:
        yield (
            "Plan a dive with reeftwin design, and fly it with reeftwin record --excite --plan. "
            f"The runs say little about {', '.join(unsure)}."
        )
    bounded = parameters_with(twin, Standing.AT_BOUND)
    if "thrust_delay" in bounded:
        yield (
            "Log the PWM at 50 Hz, as reeftwin record does, and check the clocks. The thrusters' "
            "delay is at its bound, so the commands may be sampled slowly or stamped late."
        )
    # An effect of zero is merely absent.
    sizes = dict(zip(NAMES, np.abs(standardise(twin.vector)), strict=True))
    if others := [n for n in bounded if sizes[n] > 1 and n != "thrust_delay"]:
        yield (
            f"Don't quote {', '.join(others)} as measured. A value at its bound may stand in for "
            "something that the model lacks."
        )
