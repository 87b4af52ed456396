import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.servers import dask_cluster, postgres_programs, postgres_server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def real_data():
    """The public logs, which may not be redistributed. See docs/benchmarks.md for their sources."""
    folder = Path(os.environ.get("REEFTWIN_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public logs are absent; set REEFTWIN_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def reeftwin():
    """Run the command as a user would."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "reeftwin", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="session")
def cluster():
    with dask_cluster() as started:
        yield started


@pytest.fixture(scope="session")
def postgres():
    if not postgres_programs():
        if os.environ.get("CI"):
            pytest.fail("CI needs PostgreSQL")
        pytest.skip("PostgreSQL isn't installed")
    with postgres_server() as url:
        yield url
