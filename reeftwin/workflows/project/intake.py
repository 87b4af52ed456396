"""Entering new runs in the ledger: whether each is usable, and of which configuration."""

import re

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import writing
from reeftwin.core.progress import note
from reeftwin.datasets import Run, check
from reeftwin.datasets.run import RUN_FILE, RunInfo
from reeftwin.identification import gap
from reeftwin.identification.changes import CLEARLY_BETTER, moved_since
from reeftwin.identification.commands import require_fittable
from reeftwin.workflows.project.folder import RUNS
from reeftwin.workflows.project.lab import Lab
from reeftwin.workflows.project.ledger import RunEntry

_GONE = "its folder is gone"
_UNUSUAL = 1.5  # Times the gap that a twin had when it was judged.


def take_in_runs(lab: Lab) -> None:
    """Whatever made them: the loop, a recording that was killed, the inbox or a person."""
    ledger, found = lab.ledger, (lab.folder / RUNS).glob(f"[!.]*/{RUN_FILE}")
    present = [file.parent.name for file in sorted(found, key=lambda file: file.stat().st_mtime)]
    for name, entry in ledger.runs.items():
        if name not in present:
            entry.unusable = _GONE
    for name in present:
        if name not in ledger.runs or ledger.runs[name].unusable == _GONE:
            ledger.runs[name] = _entry_for(lab, name)
            lab.save()
        if not ledger.runs[name].unusable:
            _label(lab, name)
    lab.save()


def purpose_of(name: str) -> str | None:
    """`dive`, `check` or `flight`, for a run that the loop made."""
    match = re.fullmatch(r"round-\d+-(dive|check|flight)(-\d+)?", name)
    return match and match[1]


def _entry_for(lab: Lab, name: str) -> RunEntry:
    ledger = lab.ledger
    try:
        run = lab.run(name)
        _require_usable(lab, run)
    except ReeftwinError as error:
        cause = str(error).removeprefix(f"{lab.run_folder(name)}: ").removeprefix(f"{name}: ")
        note(f"Not fitting {name}: {cause}")
        return RunEntry(configuration=ledger.current, unusable=cause)
    ledger.simulated, named = run.info.simulated, run.info.configuration
    if named and (purpose_of(name) is None or named != ledger.current):  # Its word is taken.
        if not (ledger.declared or lab.project.vehicle or ledger.virtual):
            ledger.switch_to(named)  # Nothing else says how the vehicle is now.
        return RunEntry(configuration=ledger.add(named), digest=run.digest)
    if check(run).worth_fitting:
        _look_for_change(lab, run)
    return RunEntry(configuration=ledger.current, digest=run.digest)


def _require_usable(lab: Lab, run: Run) -> None:
    ledger = lab.ledger
    for name, entry in ledger.runs.items():
        if entry.digest == run.digest and not entry.unusable:
            raise ReeftwinError(f"it holds the same samples as {name}")
    if ledger.simulated not in (None, run.info.simulated):
        raise ReeftwinError("simulated runs and real ones are not of one vehicle")
    others = ledger.usable_runs(ledger.current)
    if others and RunInfo.read(lab.run_folder(others[0]) / RUN_FILE).frame != run.info.frame:
        raise ReeftwinError(f"it is of the {run.info.frame} frame, and {others[0]} is not")
    # A flight may be short, since it judges no twin.
    if purpose_of(run.name) != "flight" and not (quality := check(run)).worth_fitting:
        raise ReeftwinError(" ".join(quality.findings()))
    require_fittable(run, lab.twin(None, run))


def _look_for_change(lab: Lab, run: Run) -> None:
    ledger = lab.ledger
    if not (moved := _moved(lab, ledger.current, run)):
        return
    now = gap(lab.twin(ledger.best_twin(ledger.current), run), run)
    for name in ledger.configurations.keys() - {ledger.current}:
        if made := ledger.twin_round(name):
            then = gap(lab.twin(made.candidate, run), run)
            if then.relative_to(now) < CLEARLY_BETTER and not _moved(lab, name, run):
                ledger.switch_to(name)
                note(f"In {run.name}, the vehicle is as it was in {name}. Going back to that.")
                return
    ledger.switch_to(None, noticed_in=run.name, moved=moved)
    changes = ledger.configurations[ledger.current].changes()
    note(f"In {run.name}, the vehicle has changed: {changes}. This begins {ledger.current}.")


def _moved(lab: Lab, configuration: str, run: Run) -> dict[str, tuple[float, float]]:
    """Nothing can be seen to move before the configuration has a twin of its own."""
    if not (made := lab.ledger.twin_round(configuration)):
        return {}
    assert made.verdict
    twin, usual = lab.twin(made.candidate, run), made.verdict.new
    now = gap(twin, run)
    if max(now.position_mm / usual.position_mm, now.attitude_deg / usual.attitude_deg) < _UNUSUAL:
        return {}
    return moved_since(twin, run, lab.project.known)


def _label(lab: Lab, name: str) -> None:
    """The ledger decides, and `run.json` follows it, so that other commands agree."""
    file, configuration = lab.run_folder(name) / RUN_FILE, lab.ledger.runs[name].configuration
    if (info := RunInfo.read(file)).configuration != configuration:
        with writing(file, force=True) as draft:
            info.model_copy(update={"configuration": configuration}).write(draft)
