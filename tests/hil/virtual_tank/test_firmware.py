"""The virtual tank's ArduSub, as pymavlink sees it."""

import math
import random
import socket

import numpy as np
import pytest

from reeftwin.core.mixer import mix
from reeftwin.hil.virtual_tank.ardusub.motors import motor_outputs
from reeftwin.hil.virtual_tank.ardusub.parameters import DEFAULTS, DIRECTIONS
from tests.hil.support import PWM
from tests.hil.virtual_tank.clients import NO_FAILSAFES, attitudes, frames, when


@pytest.mark.parametrize(
    ("frame", "channels", "expected"),
    [
        ("heavy", (1500, 1700, 1500), [1300, 1300, 1700, 1700]),
        ("heavy", (1700, 1900, 1700), [1500, 1100, 1700, 1700]),
        ("heavy", (1500, 1510, 1500), [1490, 1490, 1510, 1510]),
        ("standard", (1700, 1900, 1700), [1500, 1100, 1900, 1900]),
    ],
)
def test_the_mixer_gives_the_firmwares_outputs(frame, channels, expected):
    parameters = DEFAULTS | dict.fromkeys(DIRECTIONS, 1)
    assert motor_outputs([1500] * 3 + list(channels), frame, parameters, 2.0)[:4] == expected


@pytest.mark.parametrize("frame", ["heavy", "standard"])
def test_the_mixer_agrees_with_the_twins(frame):
    parameters = DEFAULTS | dict.fromkeys(DIRECTIONS, 1)
    for channels in np.random.default_rng(0).integers(1100, 1901, (200, 6)):
        outputs = motor_outputs(channels.tolist(), frame, parameters, 2.0)
        sticks = (channels[[4, 5, 2, 1, 0, 3]] - 1500) / 400
        assert outputs == mix(sticks, frame)[: len(outputs)].tolist()


def test_it_is_held_until_armed_and_then_spools_up(tank, start):
    station = start(parameters=NO_FAILSAFES)
    station.sticks(forward=1700, heave=1900)
    tank.wait(0.5)
    station.arm()
    assert station.next("HEARTBEAT").base_mode == 81 + 128
    station.stream("SERVO_OUTPUT_RAW", 50)
    servos = station.next("SERVO_OUTPUT_RAW", lambda message: message.servo6_raw == 1100)
    raw = [getattr(servos, f"servo{output}_raw") for output in range(1, 10)]
    assert raw == [1700, 1700, 1700, 1700, 1900, 1100, 1100, 1900, 0]
    trace = tank.trace()
    since = trace.time - when(tank, "armed")
    assert (trace[since < 0][["x", "y", "z"]] == tank.layout.pose[:3]).all(axis=None)
    assert (trace[since < 0.499][PWM] == 1500).all(axis=None)
    assert (trace[since > 0.501][PWM[:4]] == [1300, 1300, 1700, 1700]).all(axis=None)
    assert np.interp(0.75, since, trace.pwm5) == pytest.approx(1300, abs=2)


@pytest.mark.parametrize(
    ("stick", "axis", "sign"),
    [
        ("forward", 0, 1),
        ("lateral", 1, -1),
        ("heave", 2, 1),
        ("roll", 3, 1),
        ("pitch", 4, -1),
        ("yaw", 5, -1),
    ],
)
def test_each_channel_moves_it_ardusubs_way(tank, start, stick, axis, sign):
    station = start(parameters=NO_FAILSAFES, start=(0, 0, 0.75), heading=0)
    station.sticks(**{stick: 1600})
    station.arm()
    tank.wait(1.3)
    row = tank.trace(when(tank, "armed") + 1.2).iloc[:1]
    moved = np.append(row[["x", "y", "z"]] - [0, 0, 0.75], attitudes(row).as_rotvec())
    assert sign * moved[axis] > 0.03


def test_released_overrides_keep_their_thrust(tank, start):
    station = start(parameters=NO_FAILSAFES | {"RC_OVERRIDE_TIME": 0.1})
    station.sticks(forward=1600, yaw=1550)
    assert station.channels() == [1500, 1500, 1500, 1550, 1600, 1500]
    station.sticks(0, 0, 0, 65535, 0, 0)
    tank.wait(1)
    assert station.channels() == [1500, 1500, 1500, 1550, 1600, 1500]


def test_the_pilot_failsafe_fires_once_for_each_loss(tank, start):
    station = start(parameters={"FS_PILOT_TIMEOUT": 1.5, "FS_GCS_ENABLE": 0})
    station.arm()
    tank.wait(0.5)
    station.sticks(forward=1600)
    when(tank, "disarmed: pilot")
    assert (tank.trace().pwm3 == 1600).sum() * 0.005 == pytest.approx(1.5, abs=0.025)
    station.next("STATUSTEXT", lambda message: message.text == "Lost manual control")
    station.arm()
    tank.wait(3)
    last = tank.trace().iloc[-1]
    assert last.armed and (last[PWM] == 1500).all()
    assert station.next("HEARTBEAT").system_status == 5


def test_the_station_failsafe_needs_a_station_to_lose(tank, start):
    station = start()
    station.arm()
    tank.wait(4)
    heard = tank.time()
    assert tank.trace().armed.iloc[-1]
    station.mav.heartbeat_send(6, 8, 0, 0, 0)
    assert when(tank, "disarmed: ground station") - heard > 2.5
    station.next("STATUSTEXT", lambda message: "heartbeat lost" in message.text)


def test_another_system_may_command_but_not_steer(tank, start):
    station = start(system=7)
    station.sticks(forward=1900)
    station.arm()
    assert station.channels() == [1500] * 6
    assert tank.counts().received[7, "RC_CHANNELS_OVERRIDE"] == 1
    listener = start(system=8, fresh=False)
    listener.mav.heartbeat_send(6, 8, 0, 0, 0)
    assert listener.next("HEARTBEAT").base_mode == station.next("HEARTBEAT").base_mode == 209


def test_manual_control_has_a_gain_and_dives_at_zero(start):
    station = start(parameters=NO_FAILSAFES)
    station.mav.manual_control_send(0, 1000, 0, 0, 0, 0)
    assert station.channels() == [1500] * 6
    station.mav.manual_control_send(1, 1000, 2000, 0, -500, 0, s=100, t=-900)
    assert station.channels() == [1600, 1100, 1300, 1400, 1700, 1900]


def test_modes_and_servos(start):
    station = start(parameters=NO_FAILSAFES)
    station.sticks(forward=1600)
    assert [station.command(176, 1, mode) for mode in (9, 4, 16, 0)] == [4, 4, 4, 0]
    assert station.next("HEARTBEAT").custom_mode == 0 and station.channels()[4] == 1600
    assert station.command(176, 1, 19) == 0 and station.channels()[4] == 1500
    assert [station.command(183, output, 1900) for output in (1, 10)] == [4, 0]
    assert station.command(211, 1, 1) == 4
    assert station.next("SERVO_OUTPUT_RAW").servo10_raw == 1900


def test_rates_are_requested_and_overwritten(tank, start):
    def period(kind, count=5):
        return np.diff([message.time_boot_ms for message in station.take(kind, count)]).mean()

    station = start()
    assert station.command(511, 9999, 1000) == 2
    assert (period("ATTITUDE"), period("RC_CHANNELS")) == pytest.approx((100, 500), abs=1)
    station.stream("ATTITUDE", 60)
    assert period("ATTITUDE", 51) == pytest.approx(16, abs=0.15)
    station.stream("HEARTBEAT", 20)
    station.mav.request_data_stream_send(1, 1, 0, 4, 1)
    station.command(512, 0)
    before = len(station.heard)
    assert period("ATTITUDE") == pytest.approx(250, abs=1)
    assert sum(message.get_type() == "HEARTBEAT" for message in station.heard[before:]) >= 20


def test_servo_time_wraps_and_timesync_does_not(tank, start):
    station = start(boot_time=2**32 / 1e6 - 10)
    sent = tank.time()
    station.mav.timesync_send(0, 12345)
    reply = station.next("TIMESYNC", lambda message: message.ts1 == 12345)
    assert sent + 0.003 < reply.tc1 / 1e9 - tank.hidden.boot_time < tank.time()
    station.next("SERVO_OUTPUT_RAW", lambda message: message.time_usec < 2**31)
    assert station.next("RAW_IMU").time_usec > 2**32
    station.next("TIMESYNC", lambda message: message.tc1 == 0)


def test_parameters(tank, start):
    station = start(parameters={"FRAME_CONFIG": 1})
    for name in (b"MAV_GCS_SYSID", b"FRAME_CONFIG"):
        station.mav.param_request_read_send(1, 1, name, -1)
    first = station.next("PARAM_VALUE")
    assert (first.param_id, first.param_value, tank.true_twin.frame) == (
        "FRAME_CONFIG",
        1,
        "standard",
    )
    station.mav.param_set_send(1, 1, b"FS_PILOT_TIMEOUT", 0.5, 9)
    assert station.next("PARAM_VALUE").param_value == 0.5
    when(tank, "parameter: FS_PILOT_TIMEOUT = 0.5")
    station.mav.param_request_list_send(1, 1)
    listed = {it.param_id: it.param_value for it in station.take("PARAM_VALUE", first.param_count)}
    assert [listed[name] for name in DIRECTIONS] == [-1, -1, 1, 1, -1, 1, 1, -1]
    assert station.next("SERVO_OUTPUT_RAW").servo7_raw == 0


def test_broken_input_spoils_nothing(tank, start):
    station = start()
    rng = random.Random(0)
    whole = station.mav.heartbeat_encode(6, 8, 0, 0, 0).pack(station.mav)
    for data in (b"", whole[:7], *(b"\xfd" + rng.randbytes(size) for size in range(40))):
        station.write(data)
    assert station.command(511, math.nan, math.inf) == 2 and station.command(31000) == 3
    with socket.create_connection(("127.0.0.1", tank.mocap_port)) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert len(frames(tank, 3)) == 3


def test_telemetry_follows_the_truth(tank, start):
    station = start(parameters=NO_FAILSAFES, start=(0, 0, 0.75), speed=10)
    station.stream("ATTITUDE", 100)
    assert station.next("RAW_IMU").zacc == pytest.approx(-1000, abs=20)
    assert station.next("GLOBAL_POSITION_INT").relative_alt == pytest.approx(-750, abs=12)
    resting = station.next("SYS_STATUS").voltage_battery
    station.sticks(pitch=1550, roll=1560, yaw=1700)
    station.arm()
    messages = station.take("ATTITUDE", 200)
    assert station.next("SYS_STATUS").voltage_battery < resting - 100

    trace = tank.trace()
    times = np.array([message.time_boot_ms / 1000 for message in messages]) - tank.hidden.boot_time
    true = attitudes(trace)
    angles = np.unwrap(true.as_euler("xyz"), axis=0) * (1, -1, -1) + (
        0,
        0,
        tank.hidden.heading_offset,
    )
    rates = (true[:-1].inv() * true[1:]).as_rotvec() / 0.005 * (1, -1, -1)
    for axis, name in enumerate(("roll", "pitch", "yaw")):
        error = [getattr(it, name) for it in messages] - np.interp(
            times, trace.time, angles[:, axis]
        )
        assert np.abs(np.sin(error / 2)).max() < 0.004
    measured = np.array([(it.rollspeed, it.pitchspeed, it.yawspeed) for it in messages]).T

    def misfit(lag):
        expected = [np.interp(times - lag, trace.time[1:] - 0.0025, rate) for rate in rates.T]
        return np.std(measured - expected)

    assert min(np.arange(30) / 1000, key=misfit) == pytest.approx(0.011, abs=0.002)
