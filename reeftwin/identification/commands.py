"""`identify` and `gap`, as Python functions."""

import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reeftwin.core.arrays import Flags, Floats
from reeftwin.core.cluster import mapping_on
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance, check_output, writing
from reeftwin.core.pages import FIGURES_FILE, write_figures, write_page
from reeftwin.core.progress import note
from reeftwin.core.studies import storage_for
from reeftwin.datasets import check
from reeftwin.datasets.run import Run, Runs, load_runs
from reeftwin.identification.blocks import cut_blocks
from reeftwin.identification.calibration import calibrate
from reeftwin.identification.gaps import DEFAULT_HORIZON, Gap, measure_gap, require_same_frame
from reeftwin.identification.knowledge import Known, load_known
from reeftwin.identification.report import report_sections
from reeftwin.identification.result import Identification
from reeftwin.identification.scene import measure_scene
from reeftwin.identification.signals import Signals, world_turn
from reeftwin.identification.study import TRIALS
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.parameters import NAMES
from reeftwin.twin.standing import Standing, parameters_with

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
    trials: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    storage: str | None = None,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    force: bool = False,
) -> Identification:
    """Fit a twin to `runs`, and save it at `out`.

    It continues from the twin `start`, by default `von-benzon`, and `known` fixes parameters or
    narrows their priors. The `validate` runs are measured before and after, and take no part in
    the fit. All must be of one configuration, unless `mix_configurations`. The study is kept beside
    `out`, or in the PostgreSQL database at the URL `storage`, and the same call resumes from it.
    Threads (`workers`) and the workers of a Dask `scheduler` change only the speed.
    `report` and `figures` are as `gap` writes them, for all of the runs.
    """
    trials = TRIALS if trials is None else trials
    if trials < 1 or (workers is not None and workers < 1):
        raise ReeftwinError("give at least one trial and one worker")
    _check_outputs([out, report], figures, force)
    kept_in = storage_for(storage, out)
    fitting = load_runs(runs)
    # Opened together, runs from folders of the same name get names of their own.
    groups = {
        "fit": fitting,
        "validation": load_runs([*fitting, *load_runs(validate)])[len(fitting) :],
    }
    if not fitting:
        raise ReeftwinError("name at least one run to fit")
    _require_distinct([*fitting, *groups["validation"]])
    if not mix_configurations:
        _require_one_configuration([*fitting, *groups["validation"]])
    left_out = {run.name: _check_motion(run) for run in fitting}
    prior = load_twin(start, fitting[0].info.frame)
    volts = np.concatenate([run.samples("battery")[1] for run in fitting])
    centre = prior.with_parameters(voltage=float(np.median(volts))) if len(volts) else prior
    measured = load_known(known)
    configurations = {run.info.configuration for run in fitting}
    # An earlier twin's ensemble must neither count a run twice nor speak for another vehicle.
    same = configurations == {prior.configuration}
    remembers = prior.ensemble and same and not {run.digest for run in fitting} & {*prior.fitted_on}
    with blaming("what is known" if known is measured else known):
        belief = measured.applied_to(centre)
        remembered = measured.applied_to(centre, remembered=True) if remembers else None
    if released := _fixed_before(prior, belief.free):
        note(f"Fixed in {prior.name}, but fitted now unless --known fixes them again: {released}")
    before = {name: measure_gap(prior, group) for name, group in groups.items() if group}

    with mapping_on(scheduler) as spread:
        twin = calibrate(
            belief,
            fitting,
            list(left_out.values()),
            remembered=remembered,
            seed=seed,
            trials=trials,
            storage=kept_in,
            run=spread,
            workers=workers,
        )
    inputs = {run.name: run.digest for run in fitting} | {f"twin {prior.name}": prior.digest}
    if known is not None:
        inputs["known"] = hashlib.sha256(measured.model_dump_json().encode()).hexdigest()
    twin = twin.model_copy(
        update={
            "name": Path(out).stem if out is not None else "identified",
            "simulated": before["fit"].simulated,
            "configuration": configurations.pop() if len(configurations) == 1 else None,
            "fitted_on": tuple(dict.fromkeys([*prior.fitted_on, *(r.digest for r in fitting)])),
            "made_by": Provenance(command="identify", inputs=inputs, seed=seed),
            "scene": measure_scene(fitting, twin),
        }
    )
    if out is not None:
        twin.save(out, force)
    after = measure_gap(twin, [*fitting, *groups["validation"]])
    _write_report(after, report, figures, force)
    gaps = {
        name: (old, after.on([run.name for run in old.runs]) or after)
        for name, old in before.items()
    }
    return Identification(twin, prior, gaps, left_out)


def require_fittable(run: Run, twin: Twin) -> None:
    """Raise if `identify` would refuse the run."""
    require_same_frame(twin, run)
    cut_blocks([run], [_check_motion(run)])
    measure_gap(twin, [run])


def gap(
    twin: Twin | PathLike,
    runs: Runs,
    *,
    horizon: float = DEFAULT_HORIZON,
    windows: PathLike | None = None,
    report: PathLike | None = None,
    figures: PathLike | None = None,
    force: bool = False,
) -> Gap:
    """Measure how well `twin` predicts `runs`, `horizon` seconds ahead.

    `windows` names a Parquet file for a row on each window, `report` an HTML page on the twin and
    its gap, and `figures` a folder for that page's figures and tables, as PDF and CSV.
    """
    _check_outputs([windows, report], figures, force)
    opened = load_runs(runs)
    if not opened:
        raise ReeftwinError("name at least one run")
    result = measure_gap(load_twin(twin, opened[0].info.frame), opened, horizon)
    if windows is not None:
        with writing(windows, force) as draft:
            result.windows.to_parquet(draft, index=False)
    _write_report(result, report, figures, force)
    return result


def _fixed_before(earlier: Twin, free: Flags) -> str:
    fixed = parameters_with(earlier, Standing.FIXED) if earlier.ensemble else []
    return ", ".join(n for n in fixed if free[NAMES.index(n)] and "velocity_offset" not in n)


def _check_outputs(files: list[PathLike | None], figures: PathLike | None, force: bool) -> None:
    paths = [Path(path).resolve() for path in (*files, figures) if path is not None]
    for first, second in itertools.permutations(paths, 2):
        if first.is_relative_to(second):
            raise ReeftwinError(f"{first}: one result would replace another; name them apart")
    for path in filter(None, files):
        check_output(path, force)
    if figures is not None:
        check_output(figures, force, FIGURES_FILE)


def _write_report(gap: Gap, page: PathLike | None, figures: PathLike | None, force: bool) -> None:
    if page is None and figures is None:
        return
    note("Drawing the report")
    sections = report_sections(gap)
    if page is not None:
        write_page(
            page, f"The twin {gap.twin.name}" + " (simulated)" * gap.simulated, sections, force
        )
    if figures is not None:
        write_figures(figures, sections, force)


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


def _check_motion(run: Run) -> dict[str, Floats]:
    """Refuse a run whose motion shows nothing, and otherwise return its unusable spans."""
    if "fixes" in run.streams:
        raise ReeftwinError(f"{run.name}: its poses are from underwater GPS, too rough to fit to")
    quality = check(run)
    demands = quality.demands[1]
    if len(demands) and np.abs(demands).sum(axis=1).max() <= _LEAST_DEMAND:
        raise ReeftwinError(f"{run.name}: nothing moved: the thrusters stayed at neutral")
    signals = Signals(run)
    path = np.hstack([signals.poses[:, :3], world_turn(signals.poses[:1], signals.poses)])
    reach = np.ptp(np.percentile(path, [0.5, 99.5], axis=0), axis=0)
    if reach[:3].max() < _LEAST_TRAVEL and reach[3:].max() < _LEAST_TURN:
        raise ReeftwinError(f"{run.name}: nothing moved: the pose shows no motion to fit")
    return quality.left_out
