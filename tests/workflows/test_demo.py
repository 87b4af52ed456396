from reeftwin.datasets import load_run
from reeftwin.policies import load_policy
from reeftwin.twin import load_twin


def test_the_demo_closes_the_gap_and_keeps_what_was_there(demonstrated):
    result, tmp_path = demonstrated, demonstrated.report.parents[1]
    before, after = result.table.loc["position gap (mm)"].astype(float)
    assert after < before / 5
    assert (tmp_path / "report.html").read_text() == "an earlier report"
    assert "Every figure on this page is simulated" in result.report.read_text(encoding="utf-8")
    folder = result.report.parent
    assert load_run(folder / "dive").info.simulated
    assert load_policy(folder / "policy").twin == load_twin(folder / "twin.json")
