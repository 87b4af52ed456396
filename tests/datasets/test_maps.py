import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import ColumnMap, import_run
from reeftwin.datasets.run import COLUMNS

QUATERNION = ["qw", "qx", "qy", "qz"]


def attitude(pose):
    return Rotation.from_quat(pose[:, 3:], scalar_first=True)


def assert_same_streams(run, expected):
    assert run.streams.keys() == expected.streams.keys()
    for stream in expected.streams:
        (time, values), (expected_time, wanted) = run.samples(stream), expected.samples(stream)
        if stream == "pose":
            assert (attitude(values) * attitude(wanted).inv()).magnitude().max() < 1e-9
            values, wanted = values[:, :3], wanted[:, :3]
        np.testing.assert_allclose(time, expected_time, atol=1e-9)
        np.testing.assert_allclose(values, wanted, atol=1e-9)


def as_ned_with_euler_angles(table):
    """Half a turn about x negates whatever is along or about y and z."""
    table = table.copy()
    table[["yaw", "pitch", "roll"]] = attitude(table[list(COLUMNS["pose"])].values).as_euler("ZYX")
    table[["y", "z", "pitch", "yaw", "v", "w", "q", "r"]] *= -1
    return table.drop(columns=QUATERNION)


@settings(max_examples=10)
@given(seed=st.integers(0, 2**16), motors=st.sets(st.integers(1, 8)))
def test_other_frames_units_and_motors_come_back(make_table, imported, seed, motors):
    table = make_table(seed)
    other = as_ned_with_euler_angles(table)
    other[["time", "x", "y", "z", "voltage"]] *= 1000
    other[["u", "v", "w"]] *= 100
    other[["roll", "pitch", "yaw", "p", "q", "r"]] *= 180 / np.pi
    for motor in motors:
        other[f"pwm{motor}"] = 3000 - other[f"pwm{motor}"]
    text = f"""
        world = "z-down"
        body = "forward-right-down"
        euler = "ZYX"
        reversed_motors = {sorted(motors)}
        columns.voltage = "V"
        [units]
        time = "ms"
        position = "mm"
        angle = "deg"
        velocity = "cm/s"
        angular_velocity = "deg/s"
        voltage = "mV"
    """
    assert_same_streams(imported(other.rename(columns={"voltage": "V"}), map=text), imported(table))


def test_velocity_in_the_world_frame(table, imported):
    other = table.copy()
    rotation = attitude(table[list(COLUMNS["pose"])].values)
    other[["u", "v", "w"]] = rotation.apply(np.array(table[["u", "v", "w"]]))
    assert_same_streams(imported(other, map=ColumnMap(velocity_frame="world")), imported(table))


def test_a_spreadsheets_days(table, imported):
    days = table.assign(time=45293.5 + table["time"] / 86400)
    with pytest.raises(ReeftwinError, match="evidently not in seconds"):
        imported(days)
    time, _ = imported(days, map='units.time = "day"').samples("pose")
    np.testing.assert_allclose(time, table["time"], atol=1e-5)


def test_a_stream_can_be_left_out(table, imported):
    run = imported(table.drop(columns="r"), map='ignore = ["velocity"]')
    assert "velocity" not in run.streams


def test_euler_angles_are_never_guessed(table, imported):
    other = as_ned_with_euler_angles(table)
    with pytest.raises(ReeftwinError, match="to use roll, pitch and yaw"):
        imported(other)
    with pytest.raises(ReeftwinError, match="evidently not in radians"):
        imported(other.assign(roll=45.0), map='euler = "ZYX"')


def test_the_osl_layout(table, imported, examples):
    table = table.drop(columns="voltage")
    other = table.drop(columns="time").rename(columns={name: f"B{name}" for name in "uvwpqr"})
    other[["pwm1", "pwm2", "pwm5", "pwm8"]] = 3000 - other[["pwm1", "pwm2", "pwm5", "pwm8"]]
    assert_same_streams(imported(other.to_csv(), map=examples / "osl.toml"), imported(table))


def test_the_kth_layout(table, imported, examples):
    table = table.drop(columns=list(COLUMNS["pwm"]))
    table[list(COLUMNS["sticks"])] = np.random.default_rng(0).uniform(-1, 1, (len(table), 6))
    other = as_ned_with_euler_angles(table).assign(stick_up=-table["stick_up"])
    other = other.rename(columns={"time": "time_s", "stick_up": "stick_down"})
    assert_same_streams(imported(other, map=examples / "kth.toml"), imported(table))


def assert_velocity_integrates_to_the_pose(run):
    (time, pose), (_, velocity) = run.samples("pose"), run.samples("velocity")
    rotation = attitude(pose)
    travelled = cumulative_trapezoid(rotation.apply(velocity[:, :3]), time, axis=0, initial=0)
    turned = cumulative_trapezoid(velocity[:, 3:], time, axis=0, initial=0)
    integrated = np.hstack([travelled[5:] - travelled[:-5], turned[5:] - turned[:-5]])
    measured = np.hstack(
        [pose[5:, :3] - pose[:-5, :3], (rotation[:-5].inv() * rotation[5:]).as_rotvec()]
    )
    # Ranks, because a few logged attitudes are wrong.
    agreement = pd.DataFrame(integrated).rank().corrwith(pd.DataFrame(measured).rank())
    assert (agreement > 0.7).all(), agreement


def test_real_osl_log(real_data, examples, tmp_path):
    log = real_data / "osl/run01.csv.gz"
    run = import_run(log, tmp_path / "run", map=examples / "osl.toml")
    assert run.duration == pytest.approx(199.9)
    undone_by_its_authors = pd.read_csv(log).filter(regex="^pwm_virtual")
    np.testing.assert_array_equal(run.samples("pwm")[1], undone_by_its_authors)
    assert_velocity_integrates_to_the_pose(run)


def test_real_kth_log(real_data, examples, tmp_path):
    run = import_run(real_data / "kth/run-114038.csv", tmp_path / "run", map=examples / "kth.toml")
    assert_velocity_integrates_to_the_pose(run)
    sticks, velocity = run.samples("sticks")[1], run.samples("velocity")[1]
    # The attitude is a regressor because the righting moment cancels a held roll or pitch stick.
    tilt = attitude(run.samples("pose")[1]).as_euler("xyz")[:, :2]
    state = np.column_stack([sticks, velocity, tilt, np.ones(len(tilt))])
    effect = np.linalg.lstsq(state[:-1], np.diff(velocity, axis=0))[0]
    # Right, nose up and nose right are negative in a forward-left-up body.
    assert np.sign(np.diag(effect)).tolist() == [1, -1, 1, 1, -1, -1]


def test_the_standard_frame_needs_six_motors_and_stores_the_others_as_neutral(imported, table):
    expected = imported(table.assign(pwm7=1500, pwm8=1500))
    six = table.drop(columns=["pwm7", "pwm8"])
    for logged in (six, table.assign(pwm7=0, pwm8="lights")):
        run = imported(logged, map='frame = "standard"')
        assert_same_streams(run, expected)
        assert run.info.frame == "standard"
    with pytest.raises(ReeftwinError, match=r'pwm7, pwm8; .* frame = "standard"'):
        imported(six)
    with pytest.raises(ReeftwinError, match="reversed_motors: 8 is not one of"):
        imported(six, map='frame = "standard"\nreversed_motors = [8]')
