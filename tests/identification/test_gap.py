"""The gap's definition, line by line."""

import numpy as np
import pandas as pd
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.datasets import load_run
from reeftwin.datasets.run import COLUMNS
from reeftwin.identification import gap
from reeftwin.twin import load_twin
from tests.support import POSE, rotations, run_of, simulated_log

TWIN = load_twin("von-benzon")
NO_VELOCITY = ("pose", "pwm")


@pytest.fixture(scope="module")
def log():
    return simulated_log(TWIN)


def worst(result):
    """The largest position (mm) and attitude (degrees) errors."""
    return result.windows[["position_error_mm", "attitude_error_deg"]].max().to_numpy()


def without(log, stream, start, end):
    """The run, with one stream's samples lost strictly between two times."""
    run = run_of(log)
    lost = log["time"].between(start + 0.01, end - 0.01)
    run.streams[stream].loc[lost, list(COLUMNS[stream])] = np.nan
    return run


def drawn_log(**motion):
    """Ten seconds with the motors stopped, and columns given as numbers or functions of time."""
    time = np.arange(101) / 10
    log = pd.DataFrame(0.0, index=range(101), columns=[*POSE, *COLUMNS["velocity"]])
    log = log.assign(time=time, qw=1.0, **dict.fromkeys(COLUMNS["pwm"], 1500.0))
    return log.assign(**{name: f(time) if callable(f) else f for name, f in motion.items()})


@pytest.mark.parametrize(("horizon", "count"), [(2, 9), (0.1, 199), (0.73, 26), (3, 5), (10, 1)])
def test_windows_start_at_multiples_of_the_horizon_after_the_first_sample(horizon, count, log):
    result = gap(TWIN, run_of(log.assign(time=log["time"] + 1234.56)), horizon=horizon)
    starts = horizon * np.arange(1, count + 1)
    np.testing.assert_allclose(result.windows["start"], starts)
    np.testing.assert_allclose(result.windows["end"], starts + horizon)
    assert result.left_out == 0
    assert result.position_mm < 3
    assert result.attitude_deg < 1


@pytest.mark.parametrize("horizon", [0, -2, np.nan, np.inf, 10.1])
def test_an_impossible_horizon_is_refused(horizon, log):
    with pytest.raises(ReeftwinError, match="horizon"):
        gap(TWIN, run_of(log), horizon=horizon)


@pytest.mark.parametrize(
    ("stream", "start", "end", "lost"),
    [
        ("pose", 5.5, 6.5, []),
        ("pose", 5.5, 6.6, [4, 6]),
        ("pose", 6.1, 7.9, []),
        ("velocity", 3, 9, []),
        ("pwm", 6.5, 7.5, []),
        ("pwm", 6.4, 7.6, [6]),
    ],
)
def test_only_windows_that_lack_measurements_are_left_out(stream, start, end, lost, log):
    summary = (result := gap(TWIN, without(log, stream, start, end))).summary()
    assert sorted(set(range(2, 20, 2)) - set(result.windows["start"])) == lost
    assert (summary["windows"], summary["left_out"]) == (9 - len(lost), len(lost))


def test_poses_under_a_second_apart_lose_no_window(log):
    run = run_of(log, NO_VELOCITY)
    run.streams["pose"] = run.streams["pose"].iloc[2::9]
    assert gap(TWIN, run).left_out == 0


def test_a_run_with_no_measured_window_is_counted_beside_the_others(log):
    untracked = run_of(log.assign(x=log["x"].where(log["time"] < 1)), name="untracked")
    result = gap(TWIN, [run_of(log), untracked])
    assert (len(result.windows), result.left_out) == (9, 9)


@pytest.mark.parametrize("rate", [10, 100])
@pytest.mark.parametrize("streams", [("pose", "velocity", "pwm"), NO_VELOCITY])
def test_a_twin_predicts_its_own_log_and_another_twin_does_not(rate, streams):
    run = run_of(simulated_log(TWIN, rate=rate), streams)
    own, other = gap(TWIN, run), gap("wu", run)
    assert own.position_mm < 10 < 100 < other.position_mm
    assert own.attitude_deg < 1.5 < 10 < other.attitude_deg
    assert max(own.summary()["velocity_rms"][axis] for axis in "uvw") < 0.02


def test_thrusters_are_warmed_by_earlier_commands():
    slow = TWIN.with_parameters(thrust_delay=0.35, thrust_lag=0.3)
    assert (worst(gap(slow, run_of(simulated_log(slow)))) < 0.5).all()


@pytest.mark.parametrize("streams", [("pose", "velocity", "pwm"), NO_VELOCITY])
def test_a_prediction_uses_no_measurement_after_its_start(streams, log):
    other = simulated_log(TWIN, seed=1)
    changed, motion = log.copy(), [*POSE, *COLUMNS["velocity"]]
    changed.loc[log["time"] > 10, motion] = other[motion]
    before, after = (gap(TWIN, run_of(each, streams)).windows for each in (log, changed))
    same = (before[POSE] - after[POSE]).abs().max(axis=1) < 1e-12
    assert before["start"][same].tolist() == [2, 4, 6, 8, 10]


def test_logged_velocity_is_used_where_the_run_has_it(log):
    wrong = log.assign(u=log["u"] + np.where(log["time"] < 9, 0.5, np.nan))
    windows = gap(TWIN, run_of(wrong)).windows
    assert windows["start"][windows["position_error_mm"] > 20].tolist() == [2, 4, 6, 8]


@pytest.mark.parametrize("streams", [("pose", "velocity", "pwm"), NO_VELOCITY])
def test_predictions_are_for_the_tracked_point(streams):
    marked = TWIN.with_parameters(marker_offset=(0.2, -0.1, 0.3))
    run = run_of(simulated_log(marked), streams)
    result = gap(marked, run)
    assert result.position_mm < 15 < 100 < gap(TWIN, run).position_mm
    assert max(result.summary()["velocity_rms"][axis] for axis in "uvw") < 0.02


def test_sticks_predict_as_the_pwm_that_they_mix_to(log):
    by_sticks, by_pwm = (gap(TWIN, run_of(log, ("pose", kind))) for kind in ("sticks", "pwm"))
    pd.testing.assert_frame_equal(by_sticks.windows, by_pwm.windows)


def test_logged_voltage_overrides_the_twins():
    log = simulated_log(TWIN, voltage=12.5)
    assert gap(TWIN, run_of(log, ("pose", "velocity", "pwm", "battery"))).position_mm < 0.1
    assert gap(TWIN.with_parameters(voltage=12.5), run_of(log)).position_mm < 0.1
    assert gap(TWIN, run_of(log)).position_mm > 20


def test_walls_are_off_unless_the_run_has_a_tank():
    log = drawn_log(x=2.5, z=0.7, u=1.0)
    tank = Tank(x=(-3, 3), y=(-1.5, 1.5), floor=0, surface=1.5)
    assert (gap("wu", run_of(log)).windows["x"] > 3.1).all()
    assert (gap("wu", run_of(log, tank=tank)).windows["x"] < 2.8).all()


def test_the_windows_file_holds_the_predictions_behind_the_headline(log, tmp_path):
    run_of(log).save(tmp_path / "monday")
    summary = gap("wu", tmp_path / "monday", windows=tmp_path / "windows.parquet").summary()
    rows = pd.read_parquet(tmp_path / "windows.parquet")
    assert list(rows)[:10] == ["run", "start", "end", *POSE]
    assert set(rows["run"]) == {"monday"}

    measured = log.set_index("time").loc[rows["end"]]
    miss = 1000 * np.linalg.norm(rows[POSE[:3]].to_numpy() - measured[POSE[:3]].to_numpy(), axis=1)
    turn = np.degrees((rotations(rows[POSE[3:]]) * rotations(measured[POSE[3:]]).inv()).magnitude())
    for key, errors in (("position_mm", miss), ("attitude_deg", turn)):
        rms, p95 = np.sqrt(np.mean(errors**2)), np.percentile(errors, 95)
        assert summary[key].pop("median_interval") is None  # Nine windows are too few for one.
        assert summary[key] == pytest.approx({"median": np.median(errors), "rms": rms, "p95": p95})


def test_a_windows_file_saved_in_the_runs_folder_leaves_the_run_readable(log, tmp_path):
    run_of(log).save(tmp_path / "dive")
    gap(TWIN, tmp_path / "dive", windows=tmp_path / "dive" / "windows.parquet")
    assert load_run(tmp_path / "dive").digest == run_of(log).digest


def test_the_baseline_misses_a_steady_acceleration_by_its_closed_form():
    log = drawn_log(x=lambda t: 0.1 * t**2 / 2, u=lambda t: 0.1 * t)
    baseline = gap(TWIN, run_of(log)).summary()["baseline"]
    assert baseline["position_mm"]["median"] == pytest.approx(1000 * 0.1 * 2**2 / 2)
    assert baseline["velocity_rms"] == pytest.approx(dict.fromkeys("vwpqr", 0) | {"u": 0.1 * 2})


def test_the_baseline_follows_a_steady_turn():
    log = drawn_log(
        x=lambda t: np.sin(0.5 * t),
        y=lambda t: 1 - np.cos(0.5 * t),
        qw=lambda t: np.cos(0.25 * t),
        qz=lambda t: np.sin(0.25 * t),
        u=0.5,
        r=0.5,
    )
    baseline = gap(TWIN, run_of(log)).summary()["baseline"]
    assert baseline["position_mm"]["p95"] < 0.1
    assert baseline["attitude_deg"]["p95"] < 0.01


def test_the_report_has_plots_escapes_names_and_says_what_is_simulated(log, tmp_path):
    twin = TWIN.model_copy(update={"name": "<i>twin</i>"})
    gap(twin, run_of(log, name="<b>$a_&$", simulated=True), report=tmp_path / "gap.html")
    page = (tmp_path / "gap.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 5
    assert "&lt;i&gt;twin" in page and "&lt;b&gt;$a_&amp;$" in page
    assert "<i>" not in page and "<b>" not in page
    assert "simulated" in page


def test_a_twin_of_another_frame_is_refused(log):
    with pytest.raises(ReeftwinError, match=r"dive: .*standard.*heavy"):
        gap(TWIN, run_of(log, frame="standard"))
