"""The wheel, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_whole_package_and_runs_elsewhere(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT / "reeftwin", source / "reeftwin", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {
        f.relative_to(source).as_posix() for f in source.glob("reeftwin/**/*") if f.is_file()
    }
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(site)

    program = "import reeftwin.workflows as w; print(w.__file__)"
    program += "; print(w.status(w.init_project()).description())"
    environment = os.environ | {"PYTHONPATH": str(site)}
    shown = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    )
    assert shown.splitlines() == [
        str(site / "reeftwin/workflows/__init__.py"),
        "No round has been run yet.",
    ]
