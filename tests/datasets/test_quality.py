import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Provenance
from reeftwin.datasets import check, import_run
from reeftwin.datasets.run import COLUMNS, Run, RunInfo
from reeftwin.datasets.stretches import clear_of, united
from reeftwin.identification import identify
from reeftwin.twin import load_twin
from tests.support import run_of, simulated_log


def stream(name, times, *columns):
    values = dict(zip(COLUMNS[name], columns, strict=True))
    return pd.DataFrame({"time": times, **values}).astype(float)


def dive(pwm_rate=50, **changes):
    """100 s ahead at 0.1 m/s: armed from 10 s, and under water from 15 s to 90 s."""
    frames, commands = np.arange(1001) / 10, np.arange(100 * pwm_rate + 1) / pwm_rate
    streams = {
        "pose": stream("pose", frames, frames / 10, 0, 0, 1, 0, 0, 0),
        "pwm": stream("pwm", commands, 1400, 1400, 1600, 1600, 1500, 1500, 1500, 1500),
        "status": stream("status", frames, frames >= 10, 19),
        "depth": stream("depth", frames, np.where((frames >= 15) & (frames < 90), 1.0, 0.05)),
    } | changes
    kept = {name: table for name, table in streams.items() if table is not None}
    return Run("dive", RunInfo(made_by=Provenance(command="test")), kept)


def test_it_counts_what_happened():
    run = dive()
    run.streams["pose"].loc[400:429, list(COLUMNS["pose"])] = np.nan
    run.streams["pose"].loc[600:, "y"] += 0.5

    summary = check(run).summary()

    assert (summary["duration"], summary["pose_samples"], summary["pose_lost"]) == (100, 1001, 30)
    assert summary["clock_offset"] is None
    assert summary["left_out"] == {
        "no poses": [[39.9, 43.0]],
        "pose jumps": [[59.9, 60.0]],
        "disarmed": [[0.0, 10.0]],
        "at the surface": [[0.0, 15.0], [90.0, 100.0]],
    }
    assert (summary["armed_seconds"], summary["submerged_seconds"]) == (90, 75)
    assert summary["usable_seconds"] == pytest.approx(75 - 3.1 - 0.1)
    assert summary["streams"]["pose"]["longest_gap"] == pytest.approx(3.1)
    assert summary["streams"]["pwm"]["rate"] == pytest.approx(50)
    assert summary["streams"]["status"]["rate"] is None
    assert summary["streams"]["status"]["longest_gap"] is None
    assert summary["excited_seconds"]["forward"] == pytest.approx(71.8, abs=0.1)
    assert "little of: lateral, up, roll, pitch, yaw." in " ".join(summary["findings"])
    assert summary["worth_fitting"]


def test_pwm_at_ardusub_s_default_rate_is_not_worth_fitting():
    quality = check(dive(pwm_rate=2))
    assert quality.left_out["PWM logged too slowly"].tolist() == [[0, 100]]
    assert not quality.worth_fitting
    with pytest.raises(ReeftwinError, match=r"dive: no usable stretch.*PWM logged too slowly"):
        identify(quality.run)


def test_sticks_count_only_in_manual():
    times = np.arange(101.0)
    status = stream("status", times, 1, np.where(times < 60, 19, 2))
    run = dive(pwm=None, sticks=stream("sticks", times, 0.3, 0, 0, 0, 0, 0), status=status)
    assert check(run).left_out["sticks outside MANUAL"].tolist() == [[60, 100]]
    assert "sticks outside MANUAL" not in check(dive(status=status)).left_out


@pytest.mark.parametrize("only", ["pose", "pwm", "depth"])
@pytest.mark.parametrize("rows", [1, 50])
def test_any_readable_run_gets_a_verdict_and_a_plot(tmp_path, only, rows):
    whole = dive()
    run = Run("$x$", whole.info, {only: whole.streams[only].head(rows)})
    quality = check(run, plot=tmp_path / "timeline.png")
    assert json.loads(json.dumps(quality.summary(), allow_nan=False))["worth_fitting"] is False
    assert quality.table().loc[only, "samples"] == rows
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_prints_one_object_and_can_be_repeated(tmp_path, reeftwin):
    dive(pwm_rate=2).save(tmp_path / "run")
    first, second = (
        reeftwin("check", tmp_path / "run"),
        reeftwin("check", tmp_path / "run", "--json"),
    )
    assert (first.returncode, second.returncode) == (0, 0)
    assert "Not worth fitting" in first.stdout
    assert json.loads(second.stdout)["plot"] == str(tmp_path / "run" / "timeline.png")


spans = st.tuples(st.integers(0, 30), st.integers(1, 5)).map(lambda s: (s[0], s[0] + s[1]))


@given(st.lists(spans, max_size=6), spans)
def test_an_interval_is_clear_if_it_overlaps_no_span(taken, interval):
    joined = united([np.reshape(taken, (-1, 2))])
    start, end = interval
    assert clear_of(joined, start, end) == all(end <= a or b <= start for a, b in taken)


def test_identify_fits_only_the_usable_stretches_and_names_the_rest():
    truth = load_twin("wu")
    log = simulated_log(truth, seconds=40)
    held = log["time"] < 20
    # Someone holds the vehicle at the surface while its thrusters run.
    log.loc[held, [*COLUMNS["pose"], *COLUMNS["velocity"]]] = [0, 0, 0, 1, *[0] * 9]
    run = run_of(log)
    run.streams["depth"] = stream("depth", log["time"], np.where(held, 0.0, 1.0))

    result = identify(run, start=truth, trials=1)

    assert result.twin.vector == pytest.approx(truth.vector, rel=0.02, abs=0.01)
    assert "Left out of dive: at the surface, 20.0 s in all" in " ".join(result.findings())


def test_the_known_jumps_in_a_real_log_are_found(real_data, examples, tmp_path):
    run = import_run(
        real_data / "osl" / "run07.csv.gz", tmp_path / "run", map=examples / "osl.toml"
    )
    times, poses = run.samples("pose")
    cosines = np.abs(np.einsum("ij,ij->i", poses[1:, 3:], poses[:-1, 3:]))
    flips = np.flatnonzero(cosines < np.cos(np.radians(150) / 2))
    quality = check(run)
    assert len(flips) == 2
    assert not clear_of(quality.left_out["pose jumps"], times[flips], times[flips + 1]).any()
    assert quality.usable_seconds > 0.98 * run.duration
