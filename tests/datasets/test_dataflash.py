from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.DFReader import DFReader_binary
from scipy.spatial.transform import Slerp

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets.importers import dataflash, tlog
from reeftwin.datasets.recording import Hints
from reeftwin.datasets.telemetry import scanning
from tests.datasets.vehicle_logs import (
    FLIP,
    Bin,
    noted,
    our_rotations,
    parameters_of,
    rotations,
    times,
    values,
)

OUTPUTS = [1100, 1200, 1300, 1400, 1600, 1700, 1800, 1900]


def new_log(frame=2, reversed_motors=(), pwm_at=(), **formats):
    log = Bin(dataflash, parameters_of(frame, reversed_motors), **formats)
    for time in pwm_at:
        log.pwm(time, OUTPUTS)
    return log


@pytest.mark.parametrize(
    ("name", "frame", "reversed_motors", "counts", "duration", "status"),
    [
        (
            "ardusub-real/six-thrusters.BIN",
            "standard",
            [1, 2, 4, 5],
            [237, 237, 237, 594, 237, 237, 3],
            23.7,
            [[1, 19], [0, 19], [0, 19]],
        ),
        (
            "ardusub-sitl/dive.BIN",
            "heavy",
            [],
            [1839, 1839, 4597, 4597, 1839, 1839, 4],
            183.9,
            [[1, 19], [1, 2], [0, 2], [0, 2]],
        ),
    ],
)
def test_real_logs_match_pymavlink(
    real_data, name, frame, reversed_motors, counts, duration, status
):
    path = real_data / name
    head = path.read_bytes()[:4096]
    assert dataflash.recognises(head) and not tlog.recognises(head)
    recording = dataflash.read(path, Hints())
    assert recording.frame == frame and not noted(recording, "reboot")
    assert [len(table) for table in recording.streams.values()] == counts
    assert float(recording.end - recording.start) == pytest.approx(duration, abs=0.05)
    assert values(recording, "status").tolist() == status

    records, reader = defaultdict(list), DFReader_binary(str(path))
    while record := reader.recv_match(type=["RCOU", "RCIN", "ATT", "IMU", "CTUN", "BAT", "PARM"]):
        if not record.to_dict().get("I"):
            records[record.get_type()].append(record)
    reader.close()

    def fields(kind, *names):
        return np.array([[getattr(each, name) for name in names] for each in records[kind]], float)

    pwm = fields("RCOU", *(f"C{n}" for n in range(1, 9)))
    pwm[pwm == 0] = 1500
    for motor in reversed_motors:
        pwm[:, motor - 1] = 3000 - pwm[:, motor - 1]
    expected = {
        "pwm": pwm,
        "sticks": (fields("RCIN", "C5", "C6", "C3", "C2", "C1", "C4") - 1500) / 400,
        "imu": fields("IMU", "GyrX", "GyrY", "GyrZ", "AccX", "AccY", "AccZ") * [*FLIP, *FLIP],
        "depth": -fields("CTUN", "Alt"),
        "battery": fields("BAT", "Volt"),
    }
    for stream, table in expected.items():
        np.testing.assert_allclose(values(recording, stream), table, atol=1e-12, err_msg=stream)
    attitude = our_rotations(np.radians(fields("ATT", "Roll", "Pitch", "Yaw")))
    assert (rotations(recording) * attitude.inv()).magnitude().max() < 1e-9
    assert (times(recording, "pwm") == fields("RCOU", "TimeUS")[:, 0] / 1e6).all()
    assert recording.vehicle_parameters == {each.Name: each.Value for each in records["PARM"]}


def test_both_logs_of_one_dive_agree(real_data):
    onboard = dataflash.read(real_data / "ardusub-sitl/dive.BIN", Hints())
    topside = tlog.read(real_data / "ardusub-sitl/dive.tlog", Hints())

    # The logs sample at different instants, so each value lies between its two neighbours.
    after = np.searchsorted(times(topside, "pwm"), times(onboard, "pwm"))
    around = values(topside, "pwm")[[after - 1, after]]
    outside = np.abs(
        values(onboard, "pwm") - values(onboard, "pwm").clip(around.min(0), around.max(0))
    )
    assert (outside == 0).mean() > 0.99 and outside.max() <= 2

    attitude = Slerp(times(topside, "attitude"), rotations(topside))(times(onboard, "attitude"))
    degrees = np.degrees((attitude * rotations(onboard).inv()).magnitude())
    assert np.median(degrees) < 0.02 and degrees.max() < 0.1

    depth = np.interp(
        times(onboard, "depth"), times(topside, "depth"), values(topside, "depth")[:, 0]
    )
    assert np.median(np.abs(depth - values(onboard, "depth")[:, 0])) < 0.005


def test_units_signs_and_first_instances(tmp_path):
    log = new_log(frame=1, reversed_motors=[1], pwm_at=[1])
    log.write("RCIN", 1, 1540, 1580, 1620, 1660, 1700, 1900, *[0] * 8)
    log.write("IMU", 1, 0, 1, 2, 3, 4, 5, -6)
    log.write("IMU", 1, 1, *[9] * 6)
    log.write("IMU", 2, 0, *[np.nan] * 6)
    log.write("CTUN", 1, -1.25)
    log.write("BAT", 1, 0, 15.5)
    log.write("BAT", 1, 1, 5)
    recording = log.read(tmp_path)
    expected = {
        "pwm": [[1900, *OUTPUTS[1:6], 1500, 1500]],
        "sticks": [[0.5, 1, 0.3, 0.2, 0.1, 0.4]],
        "imu": [[1, -2, -3, 4, -5, 6]],
        "depth": [[1.25]],
        "battery": [[15.5]],
    }
    assert recording.frame == "standard" and recording.streams.keys() == expected.keys()
    for stream, table in expected.items():
        np.testing.assert_allclose(values(recording, stream), table)


@pytest.mark.parametrize(("name", "disarmed"), [("ARM", 0), ("EV", 11)])
def test_status_spans_the_samples_and_not_the_header(tmp_path, name, disarmed):
    log = new_log()
    log.write("MODE", 5, 19, 19)
    log.write("PARM", 900, b"OTHER", 1)
    log.pwm(100)
    log.write("MODE", 101, 2, 2)
    log.write(name, 102, disarmed)
    log.pwm(103)
    log.write("MODE", 400, 0, 0)
    recording = log.read(tmp_path)
    assert times(recording, "status").tolist() == [100, 101, 102, 103]
    assert values(recording, "status").tolist() == [[1, 19], [1, 2], [0, 2], [0, 2]]


def test_a_direction_changes_within_the_log(tmp_path):
    log = new_log(pwm_at=[1])
    log.write("PARM", 1.5, b"MOT_1_DIRECTION", -1)
    log.pwm(2, OUTPUTS)
    assert values(log.read(tmp_path), "pwm")[:, 0].tolist() == [1100, 1900]


def test_disorder_is_sorted_and_impossible_times_dropped(tmp_path):
    recording = new_log(pwm_at=[100, 100.2, 100.1, 1e9, 5, 100.3, 100.4, 90, 100.5]).read(tmp_path)
    assert times(recording, "pwm").tolist() == [100, 100.1, 100.2, 100.3, 100.4, 100.5]
    assert recording.notes == ("Skipped 3 messages with an impossible time.",)


@pytest.mark.parametrize("first", [0, 20, 36])
def test_damaged_times_in_a_row_are_no_reboot(tmp_path, first):
    stamps = 100 + np.arange(40) / 10
    stamps[first : first + 4] = 4e3, 7e9, 50, 120
    recording = new_log(pwm_at=stamps).read(tmp_path)
    assert recording.notes == ("Skipped 4 messages with an impossible time.",)
    assert recording.end - recording.start < 4


def test_joined_logs_are_a_reboot(tmp_path):
    log = new_log(pwm_at=[50, 51])
    log.records += new_log(pwm_at=[3, 4]).records
    recording = log.read(tmp_path)
    assert times(recording, "pwm", "raw_time").tolist() == [50, 51, 3, 4]
    assert times(recording, "pwm").tolist() == [50, 51, 54, 55] and noted(recording, "rebooted")


def test_damage_costs_only_the_records_beside_it(tmp_path):
    log = new_log(pwm_at=np.arange(7) / 10)
    log.records[-6] = log.records[-6][:15]
    log.records[-4] += b"garbage \xa3\x95\xee"
    log.records.insert(0, b"junk")
    assert dataflash.recognises(bytes(log))
    recording = log.read(tmp_path)
    assert times(recording, "pwm").tolist() == [0, 0.2, 0.4, 0.5, 0.6]
    assert noted(recording, "69 bytes")


def test_what_cannot_be_read_is_named(tmp_path):
    log = new_log(pwm_at=[1], BAT=("Qf", "<Qf", "TimeUS,Other"))
    log.write("BAT", 1, 16)
    assert noted(log.read(tmp_path), "BAT records, which have no Volt")
    other = new_log()
    other.write("BAT", 1, 0, 16)
    log.records += other.records
    with pytest.raises(ReeftwinError, match="describes BAT records in two ways"):
        log.read(tmp_path)
    other.write("MSG", 1, b"ArduCopter V4.5.0 (abc)")
    with pytest.raises(ReeftwinError, match="ArduCopter, not ArduSub"):
        other.read(tmp_path)


SAMPLES = st.lists(
    st.tuples(
        st.lists(st.integers(1100, 1900), min_size=8, max_size=8),
        st.tuples(st.integers(-18000, 18000), st.integers(-8900, 8900), st.integers(0, 35999)),
    ),
    min_size=1,
    max_size=12,
)


@given(SAMPLES, st.sets(st.integers(1, 8)), st.integers(30, 3000))
def test_round_trip_in_blocks_of_any_size(tmp_path_factory, samples, reversed_motors, block):
    log = new_log(reversed_motors=reversed_motors)
    for time, (pwm, angles) in enumerate(samples):
        log.pwm(time, [3000 - x if n in reversed_motors else x for n, x in enumerate(pwm, 1)])
        log.write("ATT", time, *angles)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "BLOCK_BYTES", block)
        recording = log.read(tmp_path_factory.getbasetemp())
    pwm, angles = zip(*samples, strict=True)
    assert values(recording, "pwm").tolist() == list(pwm) and not recording.notes
    attitude = our_rotations(np.radians(angles) / 100)
    assert (rotations(recording) * attitude.inv()).magnitude().max() < 1e-9


@given(st.data())
def test_a_file_cut_anywhere_gives_its_whole_records(tmp_path_factory, data):
    log = new_log(pwm_at=range(30))
    ends = np.cumsum([len(record) for record in log.records])
    size = data.draw(st.integers(0, ends[-1]))
    whole = (ends[-30:] <= size).sum()
    if not whole:
        with pytest.raises(ReeftwinError, match="log: holds no"):
            log.read(tmp_path_factory.getbasetemp(), size)
    else:
        recording = log.read(tmp_path_factory.getbasetemp(), size)
        assert values(recording, "pwm").tolist() == [OUTPUTS] * whole
        assert noted(recording, "cut off") == (size not in ends)


@given(st.data())
def test_any_damage_gives_ordered_finite_streams_or_an_error(tmp_path_factory, data):
    log = new_log(pwm_at=range(5))
    log.write("MODE", 4, 19, 19)
    log.write("IMU", 4, 0, *range(6))
    content = bytes(log)
    start, junk = data.draw(st.integers(0, len(content))), data.draw(st.binary(max_size=8))
    log.records = [content[:start], junk, content[start + len(junk) :]]
    try:
        recording = log.read(tmp_path_factory.getbasetemp())
    except ReeftwinError:
        return
    for table in recording.streams.values():
        assert table.time.is_monotonic_increasing and np.isfinite(table).all(axis=None)
