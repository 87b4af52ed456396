"""The gap taken apart, on runs whose differences from the twin are known."""

import numpy as np
import pytest

from reeftwin.identification import gap
from tests.identification.support import VEHICLE
from tests.support import run_of, simulated_log

LOG = simulated_log(VEHICLE, 41, effort=0.4)


def test_too_buoyant_a_twin_is_biased_upwards_and_in_no_other_way():
    bias = gap(VEHICLE.with_parameters(net_buoyancy=2.0), run_of(LOG)).by_axis().data["bias"]
    assert bias["heave (mm)"] > 20
    assert max(abs(bias["surge (mm)"]), abs(bias["sway (mm)"])) < bias["heave (mm)"] / 5


def test_a_windows_parts_add_up_and_its_speed_and_place_are_the_logs():
    table = gap("wu", run_of(LOG)).to_frame()
    parts = table[["surge_error_mm", "sway_error_mm", "heave_error_mm"]]
    np.testing.assert_allclose(np.linalg.norm(parts, axis=1), table["position_error_mm"])
    for window in table.itertuples():
        rows = LOG[LOG["time"].between(window.start, window.end)]
        speed = np.linalg.norm(rows[["u", "v", "w"]], axis=1).mean()
        assert (window.speed, window.place_x) == pytest.approx((speed, rows["x"].mean()), abs=0.01)


def test_a_bad_pose_is_the_worst_window_and_colours_its_place():
    spoilt = LOG.copy()
    spoilt.loc[np.isclose(spoilt["time"], 40), "z"] += 0.3
    result = gap(VEHICLE, run_of(spoilt, name="<i>"))
    worst = result.worst(3)
    assert (len(worst.data), worst.data["end"][0]) == (3, 40)
    assert "&lt;i&gt;" in worst._repr_html_()
    places = result.by_place().data
    assert places["windows"].sum() == result.by_speed().data["windows"].sum() == len(result.windows)
    assert places["position_error_mm"].idxmax() == pytest.approx(
        tuple(worst.data.loc[0, ["place_x", "place_y"]]), abs=0.15
    )


def test_errors_of_half_the_size_are_a_ratio_of_a_half():
    result = gap("wu", run_of(LOG))
    halved = result.windows.copy()
    halved[["position_error_mm", "attitude_error_deg"]] /= 2
    better = type(result)(result.twin, result.runs, result.horizon, halved, 0)
    assert better.relative_to(result) == pytest.approx(0.5, abs=0.01)


def test_a_run_as_one_table_holds_each_streams_latest_sample():
    run = run_of(LOG, ("pose", "pwm"))
    run.streams["pwm"] = run.streams["pwm"].iloc[:200:5]
    table = run.to_frame()
    assert len(table) == len(LOG)
    assert table["pwm1"].iloc[9] == LOG["pwm1"][5]
    assert table["pwm1"].loc[21:].isna().all()
