"""Importing the logs in a project's inbox, each version of each dive once."""

import hashlib
import shutil
from pathlib import Path

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import sha256, unused_path, writing
from reeftwin.core.progress import note
from reeftwin.core.tank import load_tank
from reeftwin.datasets import import_run, load_run
from reeftwin.datasets.importers import is_bag
from reeftwin.datasets.run import RUN_FILE
from reeftwin.workflows.project.folder import INBOX
from reeftwin.workflows.project.lab import Lab
from reeftwin.workflows.project.ledger import LogEntry

_LITTER = ("thumbs.db", "desktop.ini", "__macosx")
_QTM_SUFFIX = "_6D"


def import_inbox(lab: Lab) -> None:
    logs, settings = lab.ledger.logs, lab.project.logs
    body = settings.body or load_tank(lab.project.tank).vehicle_body
    how = f"{settings.map and sha256(settings.map)} {body}"
    for name, paths in _dives(lab.folder / INBOX).items():
        fingerprint, earlier = _fingerprint(paths, how), logs.get(name)
        if earlier is None or earlier.fingerprint != fingerprint:
            made = (earlier.run, earlier.replaces) if earlier else ()
            replaces = next((run for run in made if run in lab.ledger.runs), None)
            taken = {*lab.ledger.runs, *(each.run for each in logs.values() if each is not earlier)}
            run = unused_path(lab.run_folder(name), taken).name
            logs[name] = LogEntry(fingerprint=fingerprint, run=run, replaces=replaces)
            lab.save()  # First, so that a kill can't make it twice under two names.
        log = logs[name]
        if not (log.refused or log.run in lab.ledger.runs or lab.run_folder(log.run).exists()):
            note(f"Importing {name}")
            try:
                _import(paths, lab.run_folder(log.run), settings.map, body)
            except ReeftwinError as error:
                log.refused = str(error).replace(f"{lab.folder / INBOX}", INBOX)
                note(f"Not imported: {error}")
        if log.replaces and not log.refused and log.run not in lab.ledger.runs:
            _supersede(lab, log, log.replaces)
        lab.save()


def _supersede(lab: Lab, log: LogEntry, earlier: str) -> None:
    """Unless the samples are as they were, in which case nothing has to be done again."""
    entry, new = lab.ledger.runs[earlier], log.run
    if entry.unusable or lab.run(new).digest not in entry.digests[:1]:
        entry.unusable, entry.clashes_with = f"its files changed, and made {new}", None
    else:
        log.run, log.replaces = earlier, None
        lab.save()
        shutil.rmtree(lab.run_folder(new))


def _dives(inbox: Path) -> dict[str, list[Path]]:
    """A folder is one dive, and so are files that share a name, such as a.tlog and a_6D.tsv."""
    dives: dict[str, list[Path]] = {}
    for path in _listed(inbox) if inbox.is_dir() else ():
        whole = path.is_file() or is_bag(path) or (path / RUN_FILE).is_file()
        name = path.name if path.is_dir() else path.stem.removesuffix(_QTM_SUFFIX) or path.stem
        dives.setdefault(name, []).extend([path] if whole else _listed(path))
    return {name: paths for name, paths in dives.items() if paths}


def _listed(folder: Path) -> list[Path]:
    """Oldest first, so that the newest dive is the one that judges a fit."""
    paths = [p for p in folder.iterdir() if p.name[0] not in ".~" and p.name.lower() not in _LITTER]
    return sorted(paths, key=lambda path: (path.stat().st_mtime, path.name))


def _fingerprint(paths: list[Path], how: str) -> str:
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return hashlib.sha256(" ".join([how, *sorted(map(sha256, files))]).encode()).hexdigest()


def _import(paths: list[Path], out: Path, column_map: Path | None, body: str | None) -> None:
    if len(paths) == 1 and (paths[0] / RUN_FILE).is_file():
        load_run(paths[0])
        with writing(out, False, RUN_FILE) as draft:
            shutil.copytree(paths[0], draft, dirs_exist_ok=True)
    else:
        import_run(paths, out, map=column_map, body=body)
