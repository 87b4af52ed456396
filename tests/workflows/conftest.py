import pytest

from reeftwin.workflows import demo, loop
from tests.workflows.support import QUICK, TRAINING, drop, project_in


@pytest.fixture(scope="session")
def demonstrated(tmp_path_factory):
    """A brief demo, in a folder that held an earlier report."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "report.html").write_text("an earlier report")
    return demo(folder, seconds=40, steps=64)


@pytest.fixture(scope="session")
def first_round(tmp_path_factory):
    """A project that has had two logs."""
    folder = project_in(tmp_path_factory.mktemp("project"), QUICK + TRAINING)
    drop(folder, "tuesday", 1)
    drop(folder, "friday", 2)
    loop(folder)
    return folder
