"""An open project: its settings, its ledger, and the results that those name."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.datasets import Run, load_run
from reeftwin.identification import Gap
from reeftwin.twin import Twin, load_twin
from reeftwin.workflows.project import folder as names
from reeftwin.workflows.project.ledger import Errors, Ledger
from reeftwin.workflows.project.settings import Project


@dataclass(frozen=True)
class Lab:
    folder: Path
    project: Project
    ledger: Ledger

    def save(self) -> None:
        self.ledger.save(self.folder)

    def run_folder(self, name: str) -> Path:
        return self.folder / names.RUNS / name

    def run(self, name: str) -> Run:
        return load_run(self.run_folder(name))

    def twin(self, path: str | None, run: Run) -> Twin:
        """With None, the project's first. A published one takes the frame of `run`."""
        return load_twin(self.folder / path if path else self.project.twin, run.info.frame)


@contextmanager
def opened_lab(project: PathLike) -> Iterator[Lab]:
    """It keeps any other loop out of the folder."""
    path = names.existing_project_file(project)
    folder, settings = path.parent, Project.read(path)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise ReeftwinError(f"{path}: its loop is running already") from None
    with lock:
        ledger, virtual = Ledger.of(folder), settings.virtual_tank is not None
        if ledger.runs and ledger.virtual != virtual:
            raise ReeftwinError(
                f"{path}: this project began {'with' if ledger.virtual else 'without'} the virtual "
                "tank, and its twins are of that vehicle; start another with `reeftwin init`"
            )
        ledger.virtual = virtual
        if not ledger.runs:
            ledger.configurations, ledger.current = {}, ""
            ledger.switch_to(settings.configuration or load_twin(settings.twin).configuration)
        elif settings.configuration not in (None, ledger.declared):
            ledger.switch_to(settings.configuration)
        ledger.declared = settings.configuration
        _sweep(folder, ledger)
        yield Lab(folder, settings, ledger)


def errors_of(gap: Gap) -> Errors:
    return Errors(position_mm=gap.position_mm, attitude_deg=gap.attitude_deg)


def _sweep(folder: Path, ledger: Ledger) -> None:
    """Remove the drafts that a killed loop left."""
    kinds = names.RUNS, names.TWINS, names.POLICIES, names.PLANS
    drafts = [each for kind in kinds for each in (folder / kind).glob(".round-*")]
    imported = tuple(f".{log.run}." for log in ledger.logs.values())
    drafts += [each for each in (folder / names.RUNS).glob(".*") if each.name.startswith(imported)]
    for draft in [*drafts, *folder.glob(f".{names.LEDGER_FILE}.*")]:
        shutil.rmtree(draft, ignore_errors=True)
