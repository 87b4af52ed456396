"""The notebooks, in a real kernel, with only their one path changed."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from reeftwin.core.errors import ReeftwinError
from reeftwin.workflows import open_results

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
PATH = '"../reeftwin-demo"'


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_shows_plots_for_the_demo_and_for_a_project(path, demonstrated, first_round):
    book = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in book.cells)
    assert "".join(cell.source for cell in book.cells).count(PATH) == 1
    sources = [cell.source for cell in book.cells if cell.cell_type == "code"]
    book.cells = [
        nbformat.v4.new_code_cell(source.replace(PATH, repr(str(folder))))
        for folder in (demonstrated.report.parent, first_round)
        for source in sources
    ]
    NotebookClient(book, timeout=300).execute()
    for cell in book.cells:
        shown = [output.data for output in cell.outputs if "data" in output]
        assert any("text/html" in each or "image/png" in each for each in shown), cell.source
    assert str(book).count("<img") >= 4


def test_results_are_told_apart(demonstrated):
    results = open_results(demonstrated.report.parent)
    assert [run.name for run in results.unseen_runs] == ["unseen-dive"]
    assert [policy.name for policy in results.policies] == ["uncalibrated-policy", "policy"]
    assert results.twin.name == "twin"
    one_run = open_results(results.run_folders[0])
    assert len(one_run.runs) == 1
    with pytest.raises(ReeftwinError, match="holds no twin"):
        _ = one_run.twin
