import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import sha256
from reeftwin.datasets import import_run, load_run
from reeftwin.datasets.run import COLUMNS

POSE, PWM = list(COLUMNS["pose"]), list(COLUMNS["pwm"])


@pytest.fixture
def log(table, tmp_path):
    table.to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


@settings(max_examples=15)
@given(seed=st.integers(0, 2**16), rows=st.integers(1, 40), parquet=st.booleans())
def test_a_table_comes_back_as_it_was(make_table, imported, seed, rows, parquet):
    table = make_table(seed, rows)
    run = imported(table.to_parquet() if parquet else table)
    assert list(run.streams) == ["pose", "velocity", "pwm", "battery"]
    for stream in run.streams:
        time, values = run.samples(stream)
        np.testing.assert_array_equal(time, table["time"])
        np.testing.assert_allclose(values, table[list(COLUMNS[stream])], rtol=0, atol=1e-15)


def test_a_saved_run_opens_again_and_names_its_source(log, tmp_path):
    run = import_run(log, tmp_path / "dive")
    again = load_run(tmp_path / "dive")
    assert (again.name, again.digest) == ("dive", run.digest)
    assert again.info.made_by.inputs == {"log.csv": sha256(log)}
    assert list(pd.read_parquet(tmp_path / "dive/pose.parquet")) == ["time", *POSE, "raw_time"]


def test_files_on_one_clock_make_one_run(table, imported):
    table["time"] += 100
    run = imported(table[["time", *POSE]][5:], table[["time", *PWM]][::2].to_parquet())
    assert run.streams["pose"].loc[0, ["time", "raw_time"]].tolist() == [0.5, 100.5]
    assert run.streams["pwm"].loc[0, ["time", "raw_time"]].tolist() == [0.0, 100.0]


@pytest.mark.parametrize(("pose_every", "pwm_every"), [(1, 3), (3, 1), (2, 3)])
def test_streams_at_different_rates_share_rows(table, imported, pose_every, pwm_every):
    table.loc[table.index % pose_every > 0, POSE] = np.nan
    table.loc[table.index % pwm_every > 0, PWM] = np.nan
    run = imported(table)
    assert len(run.streams["pose"]) == len(run.samples("pose")[0]) == 30 // pose_every
    assert len(run.streams["pwm"]) == 30 // pwm_every


def test_streams_on_rows_of_their_own_are_each_in_order(table, imported):
    run = imported(pd.concat([table[["time", *POSE]], table[["time", *PWM]][::3]]))
    assert (len(run.streams["pose"]), len(run.streams["pwm"])) == (30, 10)


@pytest.mark.parametrize("split", [False, True])
def test_a_lost_pose_is_a_row_of_nan(table, imported, split):
    table.loc[[0, 7, 8], POSE] = np.nan
    table.loc[20, "x"] = np.nan
    files = (table[["time", *POSE]], table[["time", *PWM]]) if split else (table,)
    pose = imported(*files).streams["pose"]
    assert len(pose) == 30
    assert pose.index[pose[POSE].isna().all(axis=1)].tolist() == [0, 7, 8, 20]


def test_a_run_with_no_motion_imports(table, imported):
    table[POSE], table[PWM] = [0, 0, 0, 1, 0, 0, 0], 1500
    assert imported(table).duration == pytest.approx(2.9)


def test_a_run_is_replaced_only_with_force_and_good_input(log, table, tmp_path):
    digest = import_run(log, tmp_path / "run").digest
    with pytest.raises(ReeftwinError, match="--force"):
        import_run(log, tmp_path / "run")
    table.drop(columns="x").to_csv(log)
    with pytest.raises(ReeftwinError, match="missing column x"):
        import_run(log, tmp_path / "run", force=True)
    assert load_run(tmp_path / "run").digest == digest
    table[:10].to_csv(log)
    assert import_run(log, tmp_path / "run", force=True).duration == pytest.approx(0.9)


def test_force_never_deletes_a_source(log, tmp_path):
    import_run(log, tmp_path / "run")
    inside = log.rename(tmp_path / "run" / log.name)
    with pytest.raises(ReeftwinError, match="would delete it"):
        import_run(inside, tmp_path / "run", force=True)
    assert inside.exists()


def test_the_command_reports_samples_or_one_line(reeftwin, log, tmp_path):
    done = reeftwin("import", log, "--out", tmp_path / "run")
    assert (done.returncode, done.stderr) == (0, "")
    assert "pose: 30 samples" in done.stdout
    failed = reeftwin("import", tmp_path / "absent.csv", "--out", tmp_path / "other")
    assert failed.returncode == 1
    assert failed.stderr == f"error: {tmp_path / 'absent.csv'}: no such file\n"
    assert not (tmp_path / "other").exists()


def test_importing_loads_no_heavy_library(log, tmp_path):
    script = (
        "import sys, reeftwin.cli, reeftwin.datasets; reeftwin.datasets.import_run(*sys.argv[1:]);"
        "assert not {'mujoco', 'numba', 'torch', 'scipy.ndimage', 'rosbags'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, log, tmp_path / "run"], check=True)
