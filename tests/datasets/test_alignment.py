from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import WORLDS
from reeftwin.datasets import check, import_run
from reeftwin.datasets.merging import Known, merge
from reeftwin.datasets.recording import Recording
from reeftwin.datasets.run import COLUMNS
from tests.datasets.qtm_files import write_qtm

TURNED = Rotation.from_euler("xyz", (10, -20, 135), degrees=True)
GYRO_LAG = 0.011


def wander(seed=0, sizes=(0.2, 0.2, 1.0), frequencies=None):
    """A smooth attitude, as a function of time."""
    rng = np.random.default_rng(seed)
    rates = 2 * np.pi * (rng.uniform(0.02, 0.4, (3, 12)) if frequencies is None else frequencies)
    phases = rng.uniform(0, 7, np.shape(rates))

    def attitude(times):
        waves = np.sin(rates * times[:, None, None] + phases).mean(axis=-1) * 3
        return Rotation.from_euler("xyz", waves * sizes)

    return attitude


def stream(name, times, values):
    columns = dict(zip(COLUMNS[name], np.transpose(values), strict=True))
    return pd.DataFrame({"time": times, "raw_time": times, **columns})


def vehicle_log(attitude, start=20, end=110, streams=("attitude", "imu")):
    times = np.arange(start, end, 0.04)
    drifting_heading = Rotation.from_rotvec((1 + 0.001 * times)[:, None] * [0, 0, 1])
    late = times - GYRO_LAG
    gyro = (attitude(late - 1e-3).inv() * attitude(late + 1e-3)).as_rotvec() / 2e-3
    gyro += np.random.default_rng(1).normal(0.005, 0.003, gyro.shape)
    values = {
        "attitude": (drifting_heading * attitude(times)).as_quat(scalar_first=True),
        "imu": np.hstack([gyro, 0 * gyro]),
    }
    tables = {name: stream(name, times, values[name]) for name in streams}
    return Recording(Path("dive.tlog"), Fraction(0), tables, "vehicle")


def as_tracked(position, attitude, markers, world, rng):
    """With 2 mm and 0.2° of noise, and 5% of the frames lost."""
    to_tracker = Rotation.from_matrix(np.array(WORLDS[world], dtype=float)).inv()
    noise = Rotation.from_rotvec(rng.normal(0, np.radians(0.2), position.shape))
    poses = np.hstack(
        [
            to_tracker.apply(position) + rng.normal(0, 0.002, position.shape),
            (to_tracker * attitude * markers * noise).as_quat(scalar_first=True),
        ]
    )
    poses[rng.random(len(poses)) < 0.05] = np.nan
    return poses


def tracking(
    attitude, offset=30.0, *, span=(25, 105), rate=10, drift=0, markers=TURNED, world="z-up"
):
    times = np.arange(*span, 1 / rate)
    position = np.tile([1.0, 2.0, 3.0], (len(times), 1))
    poses = as_tracked(position, attitude(times), markers, world, np.random.default_rng(2))
    stamps = times + offset + drift * (times - np.mean(span))
    tables = {"pose": stream("pose", stamps, poses)}
    return Recording(Path("qtm.tsv"), Fraction(0), tables, "motion capture")


def degrees_off(angles, truth):
    return np.degrees((Rotation.from_euler("xyz", angles, degrees=True) * truth.inv()).magnitude())


@settings(max_examples=12)
@given(st.integers(0, 999), st.floats(-1e4, 1e4), st.sampled_from(list(WORLDS)))
def test_any_offset_rotation_and_up_axis_are_undone(seed, offset, world):
    attitude, markers = wander(seed), Rotation.random(rng=seed)
    tracker = tracking(attitude, offset, markers=markers, world=world)
    streams, found = merge([vehicle_log(attitude), tracker], Known())

    assert found.clock_offset == pytest.approx(offset, abs=0.005)
    assert degrees_off(found.marker_rotation, markers) < 0.5
    assert found.world == world
    pose = streams["pose"].dropna()
    merged = Rotation.from_quat(
        pose[list(COLUMNS["attitude"])].to_numpy(copy=True), scalar_first=True
    )
    error = (merged.inv() * attitude(pose["time"].to_numpy() + 20)).magnitude()
    assert np.degrees(np.median(error)) < 0.7
    assert pose[["x", "y", "z"]].mean().tolist() == pytest.approx([1, 2, 3], abs=0.001)
    assert streams["pose"]["raw_time"].tolist() == tracker.streams["pose"]["raw_time"].tolist()


@pytest.mark.parametrize(("span", "offset"), [((25, 55), 30), ((75, 105), 88)])
@pytest.mark.parametrize("rotation", [None, (10, -20, 135)])
def test_a_given_offset_counts_from_the_boot_that_it_fits(span, offset, rotation):
    attitude = wander()
    vehicle, tracker = vehicle_log(attitude), tracking(attitude, span=span)
    for table in vehicle.streams.values():
        table.loc[table["time"] > 60, "raw_time"] -= 58
    streams, found = merge([vehicle, tracker], Known(offset, rotation))
    assert found.clock_offset == pytest.approx(offset)
    assert streams["pose"]["time"].iloc[0] == pytest.approx(span[0] - 20)


def test_a_given_rotation_that_the_motion_contradicts_is_refused():
    attitude = wander()
    with pytest.raises(ReeftwinError, match="rotation of 10 -20 135, 90° from"):
        merge([vehicle_log(attitude), tracking(attitude)], Known(marker_rotation=(10, -20, 45)))


def test_tracking_noise_is_not_taken_for_another_dive():
    with pytest.raises(ReeftwinError, match="the tracked body hardly turned"):
        merge([vehicle_log(wander()), tracking(wander(sizes=(0, 0, 0)))], Known())


@pytest.mark.parametrize("seed", range(3))
def test_brief_turning_invents_no_drift(seed):
    def attitude(times):
        fading = np.exp(-(((times - 35) / 4) ** 2))[:, None]
        return Rotation.from_rotvec(wander(seed)(times).as_rotvec() * fading)

    known = Known(marker_rotation=(10, -20, 135))
    _, found = merge([vehicle_log(attitude), tracking(attitude, span=(25, 55))], known)
    assert abs(found.clock_drift_ppm) < 100


def test_the_gyro_alone_is_enough_and_its_lag_is_allowed_for():
    attitude = wander()
    _, found = merge([vehicle_log(attitude, streams=["imu"]), tracking(attitude)], Known())
    assert found.clock_offset == pytest.approx(30, abs=GYRO_LAG / 4)
    assert degrees_off(found.marker_rotation, TURNED) < 0.5


def test_drift_is_found_over_a_long_dive():
    attitude = wander()
    tracker = tracking(attitude, span=(0, 3000), drift=300e-6)
    _, found = merge([vehicle_log(attitude, 0, 3000), tracker], Known())
    assert found.clock_drift_ppm == pytest.approx(300, abs=3)
    assert found.clock_offset == pytest.approx(30, abs=0.003)


@pytest.mark.parametrize("span", [(80, 400), (-200, 50), (60, 80)])
def test_a_partial_overlap_is_enough(span):
    attitude = wander()
    _, found = merge([vehicle_log(attitude), tracking(attitude, span=span)], Known())
    assert found.clock_offset == pytest.approx(30, abs=0.005)


def test_flipped_markers_do_not_mislead_it():
    attitude = wander()
    tracker = tracking(attitude)
    tracker.streams["pose"].loc[::37, ["qw", "qx", "qy", "qz"]] = [0.0, 1.0, 0.0, 0.0]
    _, found = merge([vehicle_log(attitude), tracker], Known())
    assert found.clock_offset == pytest.approx(30, abs=0.005)
    assert degrees_off(found.marker_rotation, TURNED) < 0.5


@pytest.mark.parametrize("seed", range(1, 9))
def test_another_dive_is_refused(seed):
    with pytest.raises(
        ReeftwinError, match=r"dive\.tlog and qtm\.tsv: .*different dives.*--offset"
    ):
        merge([vehicle_log(wander(0)), tracking(wander(seed))], Known())


STILL = wander(sizes=(0, 0, 0))
REPEATING = wander(sizes=(0.1, 0.1, 0.2), frequencies=np.array([[0.1], [0.2], [0.3]]))
ONLY_YAW = wander(sizes=(0, 0, 1))


@pytest.mark.parametrize(
    ("attitude", "cause"),
    [(STILL, "hardly turned"), (REPEATING, "repetitive"), (ONLY_YAW, "one axis")],
)
def test_motion_that_fixes_too_little_is_refused_until_the_user_gives_the_rest(attitude, cause):
    recordings = [vehicle_log(attitude), tracking(attitude)]
    with pytest.raises(ReeftwinError, match=cause):
        merge(recordings, Known())

    streams, _ = merge(recordings, Known(offset=30, marker_rotation=(10, -20, 135)))
    assert streams["pose"]["time"].iloc[0] == pytest.approx(5)


def test_a_given_offset_is_kept_if_it_fits_and_refused_if_it_does_not():
    attitude = wander()
    recordings = [vehicle_log(attitude), tracking(attitude)]
    _, found = merge(recordings, Known(offset=30.004))
    assert found.clock_offset == pytest.approx(30.004, abs=1e-9)
    assert degrees_off(found.marker_rotation, TURNED) < 0.5
    with pytest.raises(ReeftwinError, match="doesn't match"):
        merge(recordings, Known(offset=37))


@pytest.mark.parametrize(("rate", "offset", "world"), [(10, 58.3, "y-up"), (100, -14.777, "z-up")])
def test_the_firmware_s_dive_lines_up_with_its_truth(real_data, tmp_path, rate, offset, world):
    truth = pd.read_csv(real_data / "ardusub-sitl" / "dive.truth.csv")
    times = np.arange(16, truth["t_boot_s"].iloc[-1], 1 / rate)
    flip = Rotation.from_euler("x", np.pi)
    ned = Rotation.from_quat(truth[["qw", "qx", "qy", "qz"]].to_numpy(copy=True), scalar_first=True)
    attitude = flip * Slerp(truth["t_boot_s"], ned)(times) * flip
    position = [np.interp(times, truth["t_boot_s"], truth[a]) for a in ("north", "east", "down")]
    rng = np.random.default_rng(rate)
    poses = as_tracked(flip.apply(np.transpose(position)), attitude, TURNED, world, rng)
    export = write_qtm(tmp_path / "dive_6D.tsv", times + offset, {"BlueROV": poses})

    run = import_run([real_data / "ardusub-sitl" / "dive.tlog", export], tmp_path / "run")

    summary = check(run).summary()
    assert summary["clock_offset"] == pytest.approx(offset, abs=0.010)
    assert degrees_off(summary["marker_rotation"], TURNED) < 1
    assert (summary["pose_samples"], summary["pose_lost"]) == (
        len(times),
        np.isnan(poses[:, 0]).sum(),
    )
    assert summary["worth_fitting"]
