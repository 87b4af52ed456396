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
        if entry.unusable in (None, _GONE):
            entry.unusable = None if name in present else _GONE
    for name in present:
        rival = ledger.runs[name].clashes_with if name in ledger.runs else None
        if name not in ledger.runs or (rival and ledger.runs[rival].unusable):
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
    ledger, rival = lab.ledger, None
    try:
        run = lab.run(name)
        for rival, entry in ledger.runs.items():
            if not entry.unusable and (cause := _clash(lab, run, rival)):
                raise ReeftwinError(cause)
        rival = None
        _require_usable(lab, run)
    except ReeftwinError as error:
        cause = str(error).removeprefix(f"{lab.run_folder(name)}: ").removeprefix(f"{name}: ")
        note(f"Not fitting {name}: {cause}")
        return RunEntry(configuration=ledger.current, unusable=cause, clashes_with=rival)
    ledger.simulated, named, digests = run.info.simulated, run.info.configuration, [run.digest]
    replaced = next((log.replaces for log in ledger.logs.values() if log.run == name), None)
    if replaced and (earlier := ledger.runs[replaced]).digests:
        configuration = ledger.add(named or earlier.configuration)
        return RunEntry(configuration=configuration, digests=digests + earlier.digests)
    if named and (purpose_of(name) is None or named != ledger.current):  # Its word is taken.
        if named != ledger.current and not (
            ledger.declared or lab.project.vehicle or ledger.virtual
        ):
            ledger.switch_to(named)  # Nothing else says how the vehicle is now.
            note(f"{name} is of {named}, which is now the current configuration")
        return RunEntry(configuration=ledger.add(named), digests=digests)
    if check(run).worth_fitting:
        _look_for_change(lab, run)
    return RunEntry(configuration=ledger.current, digests=digests)


def _clash(lab: Lab, run: Run, other: str) -> str | None:
    info = RunInfo.read(lab.run_folder(other) / RUN_FILE)
    if run.digest in lab.ledger.runs[other].digests[:1]:
        return f"it holds the same samples as {other}"
    if info.simulated != run.info.simulated:
        return f"only one of it and {other} is simulated"
    return None if info.frame == run.info.frame else f"its frame is not that of {other}"


def _require_usable(lab: Lab, run: Run) -> None:
    # A flight judges no twin, so it may be short, unless a fault made it so.
    flights = [each.flight for each in lab.ledger.rounds if each.flight]
    whole_flight = any(flight.run == run.name and flight.completed for flight in flights)
    if not (whole_flight or (quality := check(run)).worth_fitting):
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
