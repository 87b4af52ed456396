"""`identify` and `gap`, as Python functions."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance, check_output, writing
from reeftwin.core.pages import write_page
from reeftwin.datasets import check
from reeftwin.datasets.run import Run, Runs, load_runs
from reeftwin.datasets.stretches import unusable
from reeftwin.identification.gaps import DEFAULT_HORIZON, Gap, measure_gap
from reeftwin.identification.knowledge import Known, load_known
from reeftwin.identification.report import gap_sections
from reeftwin.identification.result import Identification
from reeftwin.identification.signals import Signals, world_turn
from reeftwin.identification.study import TRIALS, search
from reeftwin.twin import Twin, load_twin

# Below these, a run holds nothing but noise.
_LEAST_DEMAND = 0.06
_LEAST_TRAVEL = 0.05
_LEAST_TURN = np.radians(5)


def identify(
    runs: Runs,
    out: PathLike | None = None,
    *,
    validate: Runs = (),
    start: Twin | PathLike | None = None,
    known: Known | PathLike | None = None,
    mix_configurations: bool = False,
    seed: int = 0,
    trials: int = TRIALS,
    force: bool = False,
) -> Identification:
    """Fit a twin to `runs`, and save it at `out`.

    The priors are centred on the twin `start`, by default `von-benzon`, and `known` fixes
    parameters or narrows their priors. The `validate` runs are measured before and after, and take
    no part in the fit. All must be of one configuration, unless `mix_configurations`.
    """
    if out is not None:
        check_output(out, force)
    groups = {"fit": load_runs(runs), "validation": load_runs(validate)}
    if not groups["fit"]:
        raise ReeftwinError("name at least one run to fit")
    _require_distinct([*groups["fit"], *groups["validation"]])
    if not mix_configurations:
        _require_one_configuration([*groups["fit"], *groups["validation"]])
    for run in groups["fit"]:
        _require_motion(run)
    prior = load_twin(start, groups["fit"][0].info.frame)
    volts = np.concatenate([run.samples("battery")[1] for run in groups["fit"]])
    centre = prior.with_parameters(voltage=float(np.median(volts))) if len(volts) else prior
    measured = load_known(known)
    with blaming("what is known" if known is measured else known):
        belief = measured.applied_to(centre)
    before = {name: measure_gap(prior, group) for name, group in groups.items() if group}

    twin = belief.twin.with_vector(search(belief, groups["fit"], seed, trials))
    inputs = {run.name: run.digest for run in groups["fit"]} | {f"twin {prior.name}": prior.digest}
    if known is not None:
        inputs["known"] = hashlib.sha256(measured.model_dump_json().encode()).hexdigest()
    configurations = {run.info.configuration for run in groups["fit"]}
    twin = twin.model_copy(
        update={
            "name": Path(out).stem if out is not None else "identified",
            "simulated": before["fit"].simulated,
            "configuration": configurations.pop() if len(configurations) == 1 else None,
            "fitted_on": tuple(
                dict.fromkeys([*prior.fitted_on, *(r.digest for r in groups["fit"])])
            ),
            "made_by": Provenance(command="identify", inputs=inputs, seed=seed),
        }
    )
    if out is not None:
        twin.save(out, force)
    gaps = {name: (old, measure_gap(twin, old.runs)) for name, old in before.items()}
    return Identification(
        twin, prior, belief.free, gaps, {run.name: unusable(run) for run in groups["fit"]}
    )


def gap(
    twin: Twin | PathLike,
    runs: Runs,
    *,
    horizon: float = DEFAULT_HORIZON,
    windows: PathLike | None = None,
    report: PathLike | None = None,
    force: bool = False,
) -> Gap:
    """Measure how well `twin` predicts `runs`, `horizon` seconds ahead.

    `windows` names a Parquet file for a row on each window, and `report` an HTML page of plots.
    """
    for path in (windows, report):
        if path is not None:
            check_output(path, force)
    opened = load_runs(runs)
    if not opened:
        raise ReeftwinError("name at least one run")
    result = measure_gap(load_twin(twin, opened[0].info.frame), opened, horizon)
    if windows is not None:
        with writing(windows, force) as draft:
            result.windows.to_parquet(draft, index=False)
    if report is not None:
        write_page(report, f"The gap of {result.twin.name}", gap_sections(result), force)
    return result


def _require_distinct(runs: Sequence[Run]) -> None:
    names: dict[str, str] = {}
    for run in runs:
        if run.digest in names:
            raise ReeftwinError(
                f"{run.name}: holds the same samples as {names[run.digest]}; give each run once, "
                "either to fit or to validate"
            )
        names[run.digest] = run.name


def _require_one_configuration(runs: Sequence[Run]) -> None:
    first = runs[0]
    for run in runs:
        if run.info.configuration != first.info.configuration:
            ours, theirs = (repr(each.info.configuration or "unnamed") for each in (run, first))
            raise ReeftwinError(
                f"{run.name}: its configuration is {ours}, and that of {first.name} is {theirs}; "
                "fit a twin to each, or give --mix-configurations"
            )


def _require_motion(run: Run) -> None:
    demands = check(run).demands[1]
    if len(demands) and np.abs(demands).sum(axis=1).max() <= _LEAST_DEMAND:
        raise ReeftwinError(f"{run.name}: nothing moved: the thrusters stayed at neutral")
    signals = Signals(run)
    path = np.hstack([signals.poses[:, :3], world_turn(signals.poses[:1], signals.poses)])
    reach = np.ptp(np.percentile(path, [0.5, 99.5], axis=0), axis=0)
    if reach[:3].max() < _LEAST_TRAVEL and reach[3:].max() < _LEAST_TURN:
        raise ReeftwinError(f"{run.name}: nothing moved: the pose shows no motion to fit")
