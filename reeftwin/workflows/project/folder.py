"""Where a project keeps things."""

from pathlib import Path

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike

PROJECT_FILE, LEDGER_FILE = "PROJECT.toml", "ledger.json"
INBOX, RUNS, TWINS, POLICIES, PLANS = "inbox", "runs", "twins", "policies", "plans"


def project_file(project: PathLike) -> Path:
    """Given that file, or its folder."""
    path = Path(project)
    return path if path.suffix.lower() == ".toml" else path / PROJECT_FILE


def existing_project_file(project: PathLike) -> Path:
    if not (path := project_file(project)).is_file():
        raise ReeftwinError(f"{path}: no such project; `reeftwin init` starts one")
    return path
