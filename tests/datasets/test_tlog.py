import subprocess
import sys
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as dialect

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.mixer import mix
from reeftwin.datasets import limits
from reeftwin.datasets.importers import tlog
from reeftwin.datasets.recording import Hints
from reeftwin.datasets.telemetry import mavlink_messages, scanning, streams
from tests.datasets.vehicle_logs import (
    FLIP,
    Tlog,
    noted,
    our_rotations,
    parameters_of,
    rotations,
    times,
    values,
)

WRAP = 2**32 / 1e6
OUTPUTS = [1100, 1200, 1300, 1400, 1600, 1700, 1800, 1900]


def new_log(frame=2, reversed_motors=(), **options):
    return Tlog(tlog, parameters_of(frame, reversed_motors), **options)


def steady(log, start, stop, **options):
    for time in np.arange(start, stop - 1e-6, 0.5):
        log.pwm(time, **options)
        log.attitude(time, **options)
    return log


def decoded(path):
    """Every message of a MAVLink 2 log, by pymavlink, after its time of arrival."""
    data, link, position = path.read_bytes(), dialect.MAVLink(None), 0
    while position < len(data):
        v2 = data[position + 8] == dialect.PROTOCOL_MARKER_V2
        end = position + 8 + data[position + 9] + (12 if v2 else 8)
        try:
            message = link.decode(bytearray(data[position + 8 : end]))
            yield int.from_bytes(data[position : position + 8]) / 1e6, message
        except dialect.MAVError:
            pass
        position = end


@pytest.mark.parametrize(
    ("name", "frame", "reversed_motors", "counts", "notes"),
    [
        (
            "ardusub-real/heavy.tlog",
            "heavy",
            [1, 2, 5, 8],
            [528, 528, 5245, 528, 792, 528, 263],
            ["4 messages with a bad"],
        ),
        (
            "ardusub-real/bench.tlog",
            "standard",
            [],
            [484, 484, 2392, 484, 724, 239],
            ["voltage was left out"],
        ),
        ("ardusub-sitl/dive.tlog", "heavy", [], [9864, 4934, 9866, 9864, 4934, 1972, 201], []),
    ],
)
def test_real_logs_match_pymavlink(real_data, name, frame, reversed_motors, counts, notes):
    path = real_data / name
    assert tlog.recognises(path.read_bytes()[:4096])
    recording = tlog.read(path, Hints())
    assert (recording.source, recording.frame, recording.origin) == ("vehicle", frame, 0)
    assert [len(table) for table in recording.streams.values()] == counts
    assert len(recording.notes) == len(notes) and all(noted(recording, note) for note in notes)

    own = defaultdict(list)
    for _, message in decoded(path):
        if (message.get_srcSystem(), message.get_srcComponent()) == (1, 1):
            own[message.get_type()].append(message)

    def fields(kind, *names):
        return np.array([[getattr(each, name) for name in names] for each in own[kind]], float)

    pwm = fields("SERVO_OUTPUT_RAW", *(f"servo{n}_raw" for n in range(1, 9)))
    pwm[pwm == 0] = 1500
    for motor in reversed_motors:
        pwm[:, motor - 1] = 3000 - pwm[:, motor - 1]
    imu = fields("RAW_IMU", "xgyro", "ygyro", "zgyro", "xacc", "yacc", "zacc") / 1000
    beats = fields("HEARTBEAT", "base_mode", "custom_mode")
    expected = {
        "pwm": pwm,
        "sticks": (fields("RC_CHANNELS", *(f"chan{n}_raw" for n in (5, 6, 3, 2, 1, 4))) - 1500)
        / 400,
        "imu": imu * [*FLIP, *FLIP * 9.80665],
        "depth": fields("GLOBAL_POSITION_INT", "relative_alt") / -1000,
        "status": beats // [128, 1],
    }
    for stream, table in expected.items():
        np.testing.assert_allclose(values(recording, stream), table, atol=1e-12, err_msg=stream)
    attitude = our_rotations(fields("ATTITUDE", "roll", "pitch", "yaw"))
    assert (rotations(recording) * attitude.inv()).magnitude().max() < 1e-9
    assert (times(recording, "pwm") == fields("SERVO_OUTPUT_RAW", "time_usec")[:, 0] / 1e6).all()
    assert recording.vehicle_parameters == {m.param_id: m.param_value for m in own["PARAM_VALUE"]}


def test_the_simulated_dive_matches_its_truth(real_data):
    recording = tlog.read(real_data / "ardusub-sitl/dive.tlog", Hints())
    truth = pd.read_csv(real_data / "ardusub-sitl/dive.truth.csv")

    def error(stream, column, true):
        table = recording.streams[stream]
        return np.median(np.abs(np.interp(truth.t_boot_s, table.time, table[column]) - true))

    assert error("depth", "depth", truth.down) < 0.15
    assert error("imu", "r", -truth.r) < 0.01
    assert error("imu", "az", -truth.az) < 0.1


def test_decoded_messages_convert_as_a_file_does(tmp_path):
    log = new_log(reversed_motors=[2])
    log.pwm(3, OUTPUTS)
    log.attitude(3, 0.1, 0.2, 0.3)
    log.send(3.1, "BATTERY_STATUS", voltages=[15500] + [65535] * 9)
    recording = log.read(tmp_path)
    stamped, _ = mavlink_messages.stamp(mavlink_messages.collect(decoded(tmp_path / "log")))
    parameters = mavlink_messages.to_parameters(stamped).last
    tables = streams.to_tables(mavlink_messages.to_readings(stamped), parameters, "heavy")
    assert tables.keys() == recording.streams.keys()
    for stream, table in tables.items():
        pd.testing.assert_frame_equal(table, recording.streams[stream])


def test_units_and_signs(tmp_path):
    log = new_log()
    log.channels(1, [1540, 1580, 1620, 1660, 1700, 2000])
    log.channels(1.1, [0] * 6)
    log.send(1, "RAW_IMU", xgyro=100, ygyro=200, zgyro=300, yacc=500, zacc=-1000)
    log.send(1, "RAW_IMU", id=1, xgyro=999)
    log.send(1, "GLOBAL_POSITION_INT", relative_alt=-1250)
    log.send(1, "SYS_STATUS", voltage_battery=15800)
    log.send(1, "SYS_STATUS", voltage_battery=65535)
    log.heartbeat(2, armed=True, mode=2)
    recording = log.read(tmp_path)
    expected = {
        "sticks": [[0.5, 1, 0.3, 0.2, 0.1, 0.4]],
        "imu": [[0.1, -0.2, -0.3, 0, -9.80665 / 2, 9.80665]],
        "depth": [[1.25]],
        "battery": [[15.8]],
        "status": [[0, 19], [1, 2]],
    }
    assert recording.streams.keys() == expected.keys()
    for stream, table in expected.items():
        np.testing.assert_allclose(values(recording, stream), table)
    assert "battery" not in log.read(tmp_path, ignore=("battery",)).streams


def test_other_messages_stand_in_for_missing_ones(tmp_path):
    log = new_log()
    log.send(1, "SCALED_IMU", zgyro=500)
    log.send(1, "VFR_HUD", alt=-2.5)
    log.send(1, "BATTERY_STATUS", voltages=[4000] * 4 + [65535] * 6)
    recording = log.read(tmp_path)
    assert values(recording, "imu")[0, 2] == -0.5
    assert (values(recording, "depth").item(), values(recording, "battery").item()) == (2.5, 16)


def test_only_the_autopilot_counts(tmp_path):
    log = steady(new_log(), 1, 10)
    for sender in [(255, 190), (1, 194), (7, 1)]:
        log.heartbeat(10, armed=True, sender=sender, autopilot=8)
        log.parameters(10, {"MOT_1_DIRECTION": -1}, sender=sender)
        steady(log, 500, 520, sender=sender)
    log.heartbeat(10, sender=(2, 1))
    recording = log.read(tmp_path)
    assert times(recording, "pwm").max() == 9.5
    assert values(recording, "status").tolist() == [[0, 19]]
    assert recording.vehicle_parameters == parameters_of()
    assert noted(recording, "systems 1, 2")


def test_other_vehicles_and_frames_are_refused(tmp_path):
    with pytest.raises(ReeftwinError, match="log: FRAME_CONFIG is 4"):
        steady(new_log(frame=4), 1, 2).read(tmp_path)
    log = steady(Tlog(tlog), 1, 2)
    log.heartbeat(2, type=2)
    with pytest.raises(ReeftwinError, match="not ArduSub"):
        log.read(tmp_path)
    with pytest.raises(ReeftwinError, match="no whole messages from an autopilot"):
        steady(Tlog(tlog), 1, 2, sender=(255, 190)).read(tmp_path)


def test_each_sample_has_the_directions_of_its_time(tmp_path):
    log = Tlog(tlog)
    log.pwm(1, OUTPUTS)
    log.parameters(2, parameters_of(reversed_motors=[1]))
    log.pwm(3, OUTPUTS)
    log.pwm(3, [1111] * 8, port=1)
    log.parameters(4, {"MOT_1_DIRECTION": 1, "MOT_8_DIRECTION": -1})
    log.pwm(5, OUTPUTS)
    recording = log.read(tmp_path, reversed_motors=(3,))
    assert values(recording, "pwm")[:, [0, 2, 7]].tolist() == [[1900, 1300, 1900]] * 2 + [
        [1100, 1300, 1100]
    ]
    assert noted(recording, "changed during") and noted(recording, "reversed_motors differ")


def test_outputs_that_are_not_thrusters_are_neutral(tmp_path):
    log = new_log(frame=1)
    log.pwm(1, [0, 65535, *OUTPUTS[2:]])
    recording = log.read(tmp_path)
    assert recording.frame == "standard"
    assert values(recording, "pwm").tolist() == [[1500, 1500, *OUTPUTS[2:6], 1500, 1500]]


def test_moved_outputs_and_other_ranges(tmp_path):
    log = new_log(reversed_motors=[1])
    log.parameters(0, {"SERVO1_FUNCTION": 59, "SERVO9_FUNCTION": 33, "MOT_PWM_MAX": 1800})
    log.pwm(1, [*OUTPUTS, 1650])
    recording = log.read(tmp_path)
    assert values(recording, "pwm").tolist() == [[1350, *OUTPUTS[1:]]]
    assert noted(recording, "MOT_PWM_MAX is 1800")


def piloted(frame, reversed_motors, mode):
    log, sent = Tlog(tlog), []
    directions = [-1 if motor in reversed_motors else 1 for motor in range(1, 9)]
    for step, sticks in enumerate(np.random.default_rng(0).uniform(-0.4, 0.4, (40, 6)), 1):
        channels = 1500 + 400 * sticks[[4, 3, 2, 5, 0, 1]]
        sent.append(mix(sticks, frame))
        outputs = 1500 + (sent[-1] - 1500) * directions
        log.heartbeat(step, armed=True, mode=mode)
        log.channels(step, channels)
        log.pwm(step + 0.1, outputs if frame == "heavy" else [*outputs[:6], 1100, 1500])
        log.channels(step + 0.2, channels)
    return log, np.array(sent)


@pytest.mark.parametrize("frame", ["heavy", "standard"])
def test_manual_mode_shows_the_wiring_of_a_log_without_parameters(tmp_path, frame):
    log, sent = piloted(frame, [1, 2, 5], mode=19)
    recording = log.read(tmp_path)
    assert recording.frame == frame and noted(recording, "reversed motors are: 1, 2, 5.")
    np.testing.assert_allclose(values(recording, "pwm"), sent, atol=1)


@pytest.mark.parametrize("reversed_motors", [(), (1, 8)])
def test_unknown_wiring_needs_the_map(tmp_path, reversed_motors):
    log, sent = piloted("heavy", reversed_motors, mode=2)
    recording = log.read(tmp_path)
    assert "pwm" not in recording.streams and noted(recording, "--map")
    recording = log.read(tmp_path, reversed_motors=reversed_motors)
    np.testing.assert_allclose(values(recording, "pwm"), sent, atol=1)


@pytest.mark.parametrize("start", [WRAP - 2, 3 * WRAP - 2, 2 * WRAP + 100])
def test_the_microsecond_clock_is_unwrapped(tmp_path, start):
    recording = steady(new_log(start=start), start, start + 5).read(tmp_path)
    for column in ("time", "raw_time"):
        np.testing.assert_allclose(
            times(recording, "pwm", column), start + np.arange(10) / 2, rtol=0, atol=1e-5
        )
    assert not recording.notes


def test_a_wrap_is_undone_with_no_other_clock(tmp_path):
    log = new_log(start=WRAP - 2)
    for step in range(5):
        log.pwm(WRAP - 2 + step)
    np.testing.assert_allclose(times(log.read(tmp_path), "pwm"), WRAP - 2 + np.arange(5))


@pytest.mark.parametrize(("end", "restart"), [(100, 3), (WRAP - 20, 3), (WRAP + 9, 3), (8, 30)])
def test_time_carries_on_across_a_reboot(tmp_path, end, restart):
    log = steady(new_log(start=end - 5), end - 5, end)
    log.booted += end + 20
    log.heartbeat(restart - 1, mode=2)
    log.attitude(restart, delay=0.2)
    recording = steady(log, restart + 0.5, restart + 5).read(tmp_path)
    after = restart + np.arange(1, 10) / 2
    np.testing.assert_allclose(times(recording, "pwm", "raw_time")[10:], after)
    np.testing.assert_allclose(times(recording, "pwm")[10:], end + 20 + after, rtol=0, atol=1e-3)
    assert times(recording, "status")[-1] == pytest.approx(end + 19 + restart, abs=0.21)
    assert noted(recording, "by the recorder's clock")


def test_a_reboot_that_also_resets_the_recorder(tmp_path):
    recording = steady(steady(new_log(start=50), 50, 55), 2, 5).read(tmp_path)
    assert times(recording, "pwm", "raw_time")[10] == 2 and times(recording, "pwm")[10] > 54.5
    assert noted(recording, "unknown")


def test_a_frame_applies_from_the_next_boot(tmp_path):
    log = steady(new_log(frame=1, start=50), 50, 52)
    log.parameters(52, {"FRAME_CONFIG": 2})
    log.booted += 60
    recording = steady(log, 2, 7).read(tmp_path)
    assert recording.frame == "heavy" and len(recording.streams["pwm"]) == 10


@pytest.mark.parametrize("jump", [-3600, 0, 86400 * 400])
def test_late_messages_and_a_changed_date_are_no_reboot(tmp_path, jump):
    log = steady(new_log(start=10), 10, 20)
    log.attitude(15.25, delay=4.5)
    log.attitude(15.75, delay=4)
    log.attitude(19.75)
    log.pwm(19.8)
    log.booted += jump
    log.pwm(19.9)
    log.send(19.9, "SYS_STATUS", voltage_battery=16000)
    recording = steady(log, 20, 22).read(tmp_path)
    assert not recording.notes
    assert times(recording, "battery") == pytest.approx([19.9], abs=1e-3)
    for table in recording.streams.values():
        assert table.time.is_monotonic_increasing and table.time.between(9.9, 22).all()


@pytest.mark.parametrize("damaged", [[0], [-1], [-3], [-1, -2], [40]])
@pytest.mark.parametrize("byte", [2, 4, 5])
def test_a_damaged_recorder_stamp_moves_nothing(tmp_path, damaged, byte):
    log = new_log(start=5000)
    for time in np.arange(5000, 5003, 0.1):
        log.pwm(time)
        log.attitude(time)
        log.heartbeat(time)
    log.heartbeat(5003)
    for bit, index in enumerate(damaged):
        log.records[index] = record = bytearray(log.records[index])
        record[byte] ^= 0x40 >> bit if byte == 5 else 1 << bit
    recording = log.read(tmp_path)
    assert not recording.notes
    assert (recording.start, recording.end) == pytest.approx((5000, 5003), abs=0.11)


def test_damage_costs_only_the_records_it_touches(tmp_path):
    log = new_log()
    first = len(log.records)
    for step in range(8):
        log.attitude(step / 10, 0.1, yawspeed=1)
    log.records[first + 1] = log.records[first + 1][:-3] + b"\x55" + log.records[first + 1][-2:]
    log.records[first + 3] = log.records[first + 3][:20]
    log.records[first + 5] += b"\0\0\xfd\xfe garbage"
    log.records[-1] = log.records[-1][:-1]
    log.records.insert(0, b"junk")
    assert tlog.recognises(bytes(log))
    recording = log.read(tmp_path)
    assert times(recording, "attitude").tolist() == [0, 0.2, 0.4, 0.5, 0.6]
    assert all(noted(recording, words) for words in ("1 message with a bad", "36 bytes", "cut off"))


def test_unknown_and_tunnelled_messages_are_passed_over(tmp_path):
    inner, log = steady(Tlog(tlog), 900, 901), steady(new_log(), 1, 2)
    log.send(2, "FILE_TRANSFER_PROTOCOL", payload=list(bytes(inner).ljust(251, b"\1")))
    log.records.append(inner.records[0][:15] + b"\xff\xff\x7f" + inner.records[0][18:])
    recording = steady(log, 2, 3).read(tmp_path)
    assert times(recording, "attitude").tolist() == [1, 1.5, 2, 2.5] and not recording.notes


SAMPLES = st.lists(
    st.tuples(
        st.lists(st.integers(1100, 1900), min_size=8, max_size=8),
        st.tuples(*[st.floats(-1.5, 1.5, width=32)] * 3),
    ),
    min_size=1,
    max_size=12,
)


@given(
    SAMPLES,
    st.sets(st.integers(1, 8)),
    st.sampled_from(["1", "2", "signed"]),
    st.integers(30, 3000),
)
def test_round_trip_in_blocks_of_any_size(tmp_path_factory, samples, reversed_motors, wire, block):
    log = new_log(reversed_motors=reversed_motors, wire=wire)
    for time, (pwm, angles) in enumerate(samples):
        log.pwm(time, [3000 - x if n in reversed_motors else x for n, x in enumerate(pwm, 1)])
        log.attitude(time, *angles)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "BLOCK_BYTES", block)
        recording = log.read(tmp_path_factory.getbasetemp())
    pwm, angles = zip(*samples, strict=True)
    assert values(recording, "pwm").tolist() == list(pwm) and not recording.notes
    assert (rotations(recording) * our_rotations(angles).inv()).magnitude().max() < 1e-9


@given(st.data(), st.sampled_from(["1", "2", "signed"]))
def test_a_file_cut_anywhere_gives_its_whole_records(tmp_path_factory, data, wire):
    log = new_log(wire=wire)
    for time in range(20):
        log.pwm(time, OUTPUTS)
    ends = np.cumsum([len(record) for record in log.records])
    size = data.draw(st.integers(0, ends[-1]))
    whole = (ends[-20:] <= size).sum()
    if not whole:
        with pytest.raises(ReeftwinError, match="log: holds no"):
            log.read(tmp_path_factory.getbasetemp(), size)
    else:
        recording = log.read(tmp_path_factory.getbasetemp(), size)
        assert values(recording, "pwm").tolist() == [OUTPUTS] * whole
        assert noted(recording, "cut off") == (size not in ends)


@given(st.data())
def test_any_damage_gives_ordered_finite_streams(tmp_path_factory, data):
    log = steady(new_log(), 1, 4)
    log.heartbeat(4)
    content = bytes(log)
    start = data.draw(st.integers(0, len(content)))
    log.records = [
        content[:start],
        data.draw(st.binary(max_size=40)),
        content[start + data.draw(st.integers(0, 40)) :],
    ]
    for table in log.read(tmp_path_factory.getbasetemp()).streams.values():
        assert table.time.is_monotonic_increasing and np.isfinite(table).all(axis=None)


def test_the_row_limit_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    with pytest.raises(ReeftwinError, match="limit of 10 rows"):
        steady(new_log(), 0, 10).read(tmp_path)


def test_text_is_turned_down_without_heavy_imports():
    code = (
        "import sys; from reeftwin.datasets.importers import dataflash, tlog;"
        "assert not tlog.recognises(b'time,x') and not dataflash.recognises(b'time,x');"
        "assert not {'numba', 'pymavlink'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not tlog.recognises("time,x,y,z".encode("utf-16")) and not tlog.recognises(bytes(99))
