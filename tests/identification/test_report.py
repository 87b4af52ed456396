import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from reeftwin.core.errors import ReeftwinError
from reeftwin.identification import gap, identify
from reeftwin.identification.report import errors
from reeftwin.identification.report.advice import next_steps
from reeftwin.twin import load_twin
from tests.identification.support import VEHICLE, noisy
from tests.support import run_of, simulated_log

AWKWARD = "<script>document.title='x'</script> $\\frac$"


def dive(name, seed, vehicle=VEHICLE):
    return run_of(noisy(simulated_log(vehicle, 30, seed=seed, effort=1)), name=name, simulated=True)


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    outputs = {"report": folder / "report.html", "figures": folder / "figures"}
    return identify(dive("monday", 0), validate=dive(AWKWARD, 1), trials=5, **outputs), folder


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None and "CI" not in os.environ:
        pytest.skip("neither chromium nor google-chrome is on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("width", [1200, 400])
def test_the_page_in_a_browser(reported, browser, width):
    result, folder = reported
    page, requests, faults = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: faults.append(message.text))
    page.goto(url := (folder / "report.html").as_uri())

    assert ([each for each in requests if not each.startswith("data:")], faults) == ([url], [])
    assert page.title() == "The twin identified (simulated)"
    headings = page.locator("h2").all_inner_texts()
    assert headings[0] == "What to do next"
    assert {f"Motion in {AWKWARD}", "Motion in monday (fitted to)", "The study"} <= set(headings)
    assert page.locator("li").first.bounding_box()["y"] < 400
    widths = page.eval_on_selector_all("img", "all => all.map(each => each.naturalWidth)")
    assert len(widths) == 8 and min(widths) > 500
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    median = page.locator("tr", has_text="position median").locator("td").first.inner_text()
    assert median == f"{result.gaps['validation'][1].position_mm:.1f}"


def test_figures_and_tables_are_saved_with_their_numbers(reported):
    result, folder = reported
    folder /= "figures"
    listed = pd.read_csv(folder / "contents.csv")["file"].tolist()
    assert sorted([*listed, "contents.csv"]) == sorted(path.name for path in folder.iterdir())
    assert [path.read_bytes()[:5] for path in folder.glob("*.pdf")] == [b"%PDF-"] * 8
    parameters = pd.read_csv(folder / "parameters.csv", index_col=0)
    assert parameters["value"].to_numpy() == pytest.approx(result.twin.vector)
    interval = parameters.loc["net_buoyancy", ["low", "high"]].tolist()
    assert interval == pytest.approx(result.twin.ensemble.intervals["net_buoyancy"])
    growth = pd.read_csv(folder / "the-gap-against-the-horizon.csv")
    at_two = growth.query("horizon == 2 and error == 'position_error_mm'").set_index("model")
    before, after = result.gaps["validation"]
    assert at_two.loc["twin", "median"] == pytest.approx(after.position_mm, rel=0.3)
    assert at_two.loc["von-benzon", "median"] == pytest.approx(before.position_mm, rel=0.3)


def test_too_much_drag_shows_as_a_residual_that_rises_with_speed():
    sluggish = VEHICLE.with_parameters(linear_drag=(18, 8, 15))
    table = errors.residuals(gap(sluggish, dive("dive", 2))).groupby("axis")
    surge, heave = table.get_group("surge"), table.get_group("heave")
    assert surge["speed"].corr(surge["residual"]) > 0.8
    assert heave["residual"].std() < 0.3 * surge["residual"].std()


def test_the_advice_follows_the_evidence(reported):
    twin = reported[0].twin
    own, unseen = dive("monday", 0), dive("tuesday", 1)
    ballasted = dive("ballasted", 1, VEHICLE.with_parameters(net_buoyancy=-2))
    backwards = dive("backwards", 1)
    backwards.streams["pwm"].iloc[:, 1:] = 3000 - backwards.streams["pwm"].iloc[:, 1:]

    def advice(twin, *runs):
        return " ".join(next_steps(gap(twin, runs)))

    assert "wasn't fitted" in advice(load_twin(), own)
    assert "Record another run" in advice(twin, own)
    assert "reeftwin train" not in advice(twin, own)
    assert "reeftwin train" in advice(twin, unseen)
    assert "another configuration" in advice(twin, own, ballasted)
    assert advice(twin, backwards).startswith("Don't train")
    assert "Weigh" in advice(twin, own)
    assert "Weigh" not in advice(twin.with_parameters(mass=13.6), own)


def test_a_published_twin_gets_a_report_on_the_shortest_run(tmp_path):
    gap("von-benzon", run_of(simulated_log(VEHICLE, 4)), report=tmp_path / "report.html")
    assert "Thruster maps" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_one_result_may_not_replace_another(tmp_path):
    with pytest.raises(ReeftwinError, match="name them apart"):
        identify(dive("dive", 0), tmp_path / "out" / "twin.json", figures=tmp_path / "out")
