"""`open_results`: the runs, twins and policies in a folder, as a notebook wants them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike
from reeftwin.core.pages import Section
from reeftwin.core.shown import Shown
from reeftwin.datasets.run import RUN_FILE, Run, load_runs
from reeftwin.policies.policy import POLICY_FILE
from reeftwin.twin import Twin, load_twin
from reeftwin.workflows.project.folder import INBOX, LEDGER_FILE
from reeftwin.workflows.project.ledger import Ledger

_DEPTH = 2


@dataclass(frozen=True)
class Results(Shown):
    """Each list has the newest last."""

    folder: Path
    run_folders: list[Path] = field(repr=False)
    twin_files: list[Path] = field(repr=False)
    policies: list[Path] = field(repr=False)

    @cached_property
    def runs(self) -> list[Run]:
        return load_runs(self._some(self.run_folders, "run"))

    @property
    def twin(self) -> Twin:
        """A project's current one, or else the newest."""
        return load_twin(self._some(self.twin_files, "twin")[-1])

    @property
    def twins_runs(self) -> list[Run]:
        """Those of the twin's configuration."""
        named = self.twin.configuration
        return [run for run in self.runs if named in (None, run.info.configuration)]

    @property
    def unseen_runs(self) -> list[Run]:
        """Those of them that it wasn't fitted to."""
        twin = self.twin
        unseen = [run for run in self.twins_runs if run.digest not in twin.fitted_on]
        if not unseen:
            raise ReeftwinError(
                f"{self.folder}: {twin.name} was fitted to every run of its configuration, which "
                "flatters it; record another, or use `runs`"
            )
        return unseen

    def to_frame(self) -> pd.DataFrame:
        kinds = {"run": self.run_folders, "twin": self.twin_files, "policy": self.policies}
        rows = {
            path.relative_to(self.folder).as_posix(): kind
            for kind, paths in kinds.items()
            for path in paths
        }
        return pd.DataFrame({"kind": rows})

    def sections(self) -> list[Section]:
        return [Section(f"In {self.folder}", table=self.to_frame())]

    def _some(self, paths: list[Path], kind: str) -> list[Path]:
        if not paths:
            raise ReeftwinError(f"{self.folder}: holds no {kind}, down to {_DEPTH} levels")
        return paths


def open_results(folder: PathLike) -> Results:
    """Look in a demo's folder, a project's, or any other. It may also be one run or one twin."""
    folder = Path(folder)
    if not folder.exists():
        raise ReeftwinError(f"{folder}: no such folder; `reeftwin demo` makes one to try")
    found = list(_within(folder, _DEPTH))

    def holding(marker: str) -> list[Path]:
        markers = filter(Path.is_file, (path / marker for path in found))
        return [file.parent for file in sorted(markers, key=_age)]

    runs, twins = holding(RUN_FILE), sorted(filter(_is_twin, found), key=_age)
    if (folder / LEDGER_FILE).is_file():
        ledger = Ledger.of(folder)
        order = [name for name, entry in ledger.runs.items() if not entry.unusable]
        runs = [run for name in order for run in runs if run.name == name]
        current = ledger.best_twin(ledger.current)
        twins.sort(key=lambda path: current is not None and path == folder / current)
    return Results(folder, runs, twins, holding(POLICY_FILE))


def _within(path: Path, depth: int) -> Iterator[Path]:
    yield path
    result = any((path / marker).is_file() for marker in (RUN_FILE, POLICY_FILE))
    for child in sorted(path.iterdir()) if depth and path.is_dir() and not result else ():
        if not (child.name.startswith(".") or child.name == INBOX or child.suffix == ".partial"):
            yield from _within(child, depth - 1)


def _is_twin(path: Path) -> bool:
    with suppress(ReeftwinError):
        return path.suffix == ".json" and bool(Twin.read(path))
    return False


def _age(path: Path) -> float:
    return path.stat().st_mtime
