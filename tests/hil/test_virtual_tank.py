"""The virtual tank, as the unmodified client libraries see it. Times are the tank's own."""

import asyncio
import json
import math
import random
import socket
import struct
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from xml.etree import ElementTree

import numpy as np
import pytest
import qtm_rt
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.mixer import mix
from reeftwin.core.tank import load_tank
from reeftwin.hil.virtual_tank import TankSettings, spawn_tank, virtual_tank
from reeftwin.hil.virtual_tank.agenda import Pace
from reeftwin.hil.virtual_tank.ardusub.motors import motor_outputs
from reeftwin.hil.virtual_tank.ardusub.parameters import DEFAULTS, DIRECTIONS
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.hil.virtual_tank.layout import draw_layout

PWM = [f"pwm{motor}" for motor in range(1, 9)]
NO_FAILSAFES = {"FS_PILOT_INPUT": 0, "FS_GCS_ENABLE": 0}
PATIENCE = 20.0


class Station:
    """A ground station: pymavlink's encoder and parser on a UDP socket."""

    def __init__(self, port, system):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        self.socket.connect(("127.0.0.1", port))
        self.socket.settimeout(PATIENCE)
        self.write = self.socket.send
        self.mav = mavlink.MAVLink(self, system, 190)
        self.heard = []

    def next(self, kind, condition=lambda _: True):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            message = self.mav.parse_char(self.socket.recv(300))
            self.heard.append(message)
            if message.get_type() == kind and condition(message):
                return message
        raise AssertionError(f"no {kind}")

    def take(self, kind, count):
        return [self.next(kind) for _ in range(count)]

    def command(self, command, *parameters):
        self.mav.command_long_send(1, 1, command, 0, *parameters, *[0] * (7 - len(parameters)))
        return self.next("COMMAND_ACK", lambda ack: ack.command == command).result

    def arm(self):
        assert self.command(400, 1) == 0

    def stream(self, name, rate):
        assert self.command(511, getattr(mavlink, f"MAVLINK_MSG_ID_{name}"), 1e6 / rate) == 0

    def sticks(self, pitch=1500, roll=1500, heave=1500, yaw=1500, forward=1500, lateral=1500):
        self.mav.rc_channels_override_send(1, 1, pitch, roll, heave, yaw, forward, lateral, 0, 0)

    def channels(self):
        """The sampled sticks, once all that has been sent has had its effect."""
        self.stream("RC_CHANNELS", 50)
        message = self.take("RC_CHANNELS", 3)[-1]
        return [getattr(message, f"chan{channel}_raw") for channel in range(1, 7)]


@pytest.fixture(scope="module")
def tank():
    with spawn_tank() as tank:
        yield tank


@pytest.fixture
def start(tank):
    """Restart the tank, and give a station on it."""
    stations = []

    def restart(system=255, fresh=True, **settings):
        if fresh:
            tank.restart(TankSettings(**{"speed": 20} | settings))
        stations.append(Station(tank.vehicle_port, system))
        return stations[-1]

    yield restart
    for station in stations:
        station.socket.close()


def when(tank, text):
    """The time of the first event that starts with `text`, once it has happened."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        events = tank.events()
        if len(found := events.time[events.text.str.startswith(text)]):
            return found.iloc[0]
        tank.wait(0.1)
    raise AssertionError(f"no {text!r} in {events}")


def with_qtm(tank, talk, **callbacks):
    async def run():
        connection = await qtm_rt.connect(
            "127.0.0.1", tank.mocap_port, timeout=PATIENCE, **callbacks
        )
        try:
            return await talk(connection)
        finally:
            if connection.has_transport():
                connection.disconnect()

    return asyncio.run(asyncio.wait_for(run(), PATIENCE))


async def stream(connection, frames="allframes"):
    packets = []
    await connection.stream_frames(frames, ["6dres"], packets.append)
    return packets


async def until(condition):
    while not condition():
        await asyncio.sleep(0.002)


def frames(tank, count, rate="allframes"):
    async def talk(connection):
        packets = await stream(connection, rate)
        await until(lambda: len(packets) >= count)
        return packets[:count]

    return with_qtm(tank, talk)


def positions(packets, body=0):
    return np.array([packet.get_6d_residual()[1][body][0] for packet in packets]) / 1000


def attitudes(rows):
    return Rotation.from_quat(rows[["qw", "qx", "qy", "qz"]].to_numpy(copy=True), scalar_first=True)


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


def test_layouts_leave_room_and_seeds_differ():
    for number in range(30):
        layout = draw_layout(TankSettings(layout=number, healthy=5, unhealthy=5))
        places, (x, y, z, *quaternion) = layout.objects[:, :2], layout.pose
        assert pdist(places).min() >= 0.5 and (np.abs(places) <= (2.25, 0.75)).all()
        assert abs(x) <= 2.1 and abs(y) <= 0.6 and z == 0.75
        gripper = Rotation.from_quat(quaternion, scalar_first=True).apply((0.35, 0, 0))[:2]
        assert np.linalg.norm(places - gripper - (x, y), axis=1).min() >= 0.35
    assert len({draw_hidden(TankSettings(seed=seed % 20)).twin.digest for seed in range(40)}) == 20
    with pytest.raises(ReeftwinError, match="no room for 101 objects"):
        draw_layout(TankSettings(healthy=100))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"faults": ["fire@1"]}, "choose from tracking-lost"),
        ({"faults": ["leak@soon"]}, "NAME@SECONDS"),
        ({"faults": ["leak@1:2"]}, "takes no value"),
        ({"faults": ["dead-motor@1:9"]}, "from 1 to 8"),
        ({"faults": ["leak@1"], "sitl": True}, "SITL replaces"),
        ({"parameters": {"NONE": 1}}, "unknown parameter"),
        ({"parameters": {"FRAME_CONFIG": 5}}, "1 .standard. or 2"),
        ({"start": (9, 0, 1)}, "the water is from"),
        ({"mode": 9}, "choose from"),
        ({"speed": 0}, "greater than 0"),
    ],
)
def test_bad_settings_are_explained(values, cause):
    with pytest.raises(ReeftwinError, match=cause):
        TankSettings.checked(values, "")


def test_a_stall_slows_the_tank_and_is_not_made_up():
    pace = Pace(1000)
    time.sleep(0.01)
    assert pace.now(0.0) == pytest.approx(0.02)


def test_it_describes_itself_once_it_listens(tmp_path):
    path = tmp_path / "TANK.toml"

    def connect(_, mocap_port):
        socket.create_connection(("127.0.0.1", mocap_port)).close()

    for _ in range(2):
        virtual_tank(TankSettings(speed=50), 0, 0, path, seconds=0.1, on_ready=connect)
    assert load_tank(path).model_dump(exclude_defaults=True) == load_tank(None).model_dump(
        exclude_defaults=True
    ) | {
        "bodies": {
            "vehicle": "BlueROV2",
            "healthy_coral": ["healthy_coral_1"],
            "unhealthy_coral": [],
            "bucket": ["bucket_1"],
        }
    }
    with pytest.raises(ReeftwinError, match="--force"):
        virtual_tank(TankSettings(healthy=2), 0, 0, path, seconds=0.1)


def test_a_port_in_use_is_named(tank):
    with pytest.raises(ReeftwinError, match=f"UDP port {tank.vehicle_port} is in use"):
        virtual_tank(None, tank.vehicle_port, 0, seconds=0)
    with pytest.raises(ReeftwinError, match=f"TCP port {tank.mocap_port} is in use"):
        virtual_tank(None, 0, tank.mocap_port, seconds=0)


def test_it_runs_without_torch():
    script = (
        "import sys; from reeftwin.hil.virtual_tank import virtual_tank; "
        "virtual_tank(None, 0, 0, seconds=0.05); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_command_serves_mavutil(tmp_path):
    from pymavlink import mavutil

    script = "import typer, reeftwin.cli.virtual_tank as it; typer.run(it.command)"
    options = (
        "--vehicle-port 0 --mocap-port 0 --speed 10 --fault leak@0.5 --parameter FS_GCS_ENABLE=0"
    )
    command = [sys.executable, "-c", script, *options.split(), "--describe", tmp_path / "TANK.toml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[4]
            assert load_tank(tmp_path / "TANK.toml").names_of("vehicle") == ["BlueROV2"]
            with closing(mavutil.mavlink_connection(url)) as link:
                link.mav.heartbeat_send(6, 8, 0, 0, 0)
                beat = link.wait_heartbeat(timeout=PATIENCE)
                assert (beat.type, beat.autopilot, beat.base_mode) == (12, 3, 81)
                assert link.flightmode == "MANUAL"
                link.arducopter_arm()
                text = link.recv_match(type="STATUSTEXT", blocking=True, timeout=PATIENCE)
                assert text.text == "Leak Detected"
        finally:
            process.terminate()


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


def test_qtm_answers_commands(tank, start):
    start(healthy=2, unhealthy=1, mocap_rate=150)

    async def talk(connection):
        assert (await connection.qtm_version()).startswith(b"QTM Version is")
        assert await connection.get_state() == qtm_rt.QRTEvent.EventConnected
        for request in (connection.get_parameters(["force"]), connection.start()):
            with pytest.raises(qtm_rt.QRTCommandException):
                await request
        await connection.take_control("")
        await connection.start()
        await connection.release_control()
        return await connection.get_parameters(["general", "6d", "3d"])

    settings = ElementTree.fromstring(with_qtm(tank, talk))
    assert settings.findtext("General/Frequency") == "150"
    assert [name.text for name in settings.findall("The_6D/Body/Name")] == [
        name for kind in tank.tank.bodies for name in tank.tank.names_of(kind)
    ]
    assert asyncio.run(qtm_rt.connect("127.0.0.1", tank.mocap_port, version="1.99")) is None


def test_qtm_tracks_a_turned_and_shifted_marker_body(tank, start):
    start(marker_rotation=(10, -20, 90), heading=30, lost_share=0)
    packet = with_qtm(tank, lambda connection: connection.get_current_frame(["6d", "6deuler"]))
    position, rotation = packet.get_6d()[1][0]
    vehicle = Rotation.from_euler("z", 30, degrees=True)
    marker = vehicle * Rotation.from_euler("xyz", (10, -20, 90), degrees=True)
    assert pytest.approx(marker.as_matrix(), abs=0.02) == np.reshape(rotation.matrix, (3, 3)).T
    assert packet.get_6d_euler()[1][0][1] == pytest.approx(marker.as_euler("XYZ", True), abs=1.2)
    origin = tank.layout.pose[:3] + vehicle.apply(tank.true_twin.parameters["marker_offset"])
    assert np.divide(position, 1000) == pytest.approx(origin, abs=0.01)


def test_qtm_streams_noisy_frames_and_loses_some(tank, start):
    start(speed=50)
    packets = frames(tank, 2000)
    numbers = np.array([packet.framenumber for packet in packets])
    assert [packet.timestamp for packet in packets] == ((numbers - 1) * 10_000).tolist()
    vehicle = positions(packets)
    lost = np.isnan(vehicle[:, 0]).sum() + (np.diff(numbers) - 1).sum()
    assert 0 < lost < 60 and tank.counts().frames >= 2000
    assert np.nanstd(vehicle, axis=0) == pytest.approx([0.002] * 3, rel=0.1)
    assert positions(packets, 2).mean(axis=0) == pytest.approx(tank.layout.objects[1], abs=0.001)
    assert all(packet.framenumber % 4 == 0 for packet in frames(tank, 5, "frequency:25"))


def test_tracking_is_lost_for_a_time_and_a_pose_jumps(tank, start):
    start(lost_share=0)

    async def talk(connection):
        packets = await stream(connection)
        tank.inject("tracking-lost@0.2:0.3")
        tank.inject("pose-jump@0.4:0.25")
        await until(
            lambda: packets[-1].timestamp > 1e6 * (tank.hidden.mocap_offset + onset()) + 1e6
        )
        return positions(packets)

    def onset():
        return when(tank, "fault: tracking-lost")

    seen = with_qtm(tank, talk)
    assert np.isnan(seen[:, 0]).sum() == pytest.approx(30, abs=1)
    assert np.linalg.norm(seen[-1] - seen[0]) == pytest.approx(0.25, abs=0.02)
    assert 0.005 < when(tank, "sign: tracking-lost") - onset() < 0.017
    assert when(tank, "sign: pose-jump") > onset() + 0.3


def test_qtm_stops_measuring_falls_silent_and_disconnects(tank, start):
    start(faults=["qtm-not-measuring@start"])

    async def idle(connection):
        packets = await stream(connection)
        return await connection.get_state(), packets

    assert with_qtm(tank, idle) == (qtm_rt.QRTEvent.EventConnectionClosed, [])
    start()

    async def talk(connection):
        packets = await stream(connection)
        tank.inject("qtm-not-measuring:0.2")
        await until(lambda: any(packet.framenumber < 10 for packet in packets))
        tank.inject("qtm-silent")
        sent = tank.counts().frames
        tank.wait(0.5)
        assert tank.counts().frames == sent
        tank.inject("qtm-disconnect:1")
        await until(lambda: not connection.has_transport())

    with_qtm(tank, talk)
    tank.wait(1.1)
    socket.create_connection(("127.0.0.1", tank.mocap_port)).close()


@pytest.mark.parametrize(
    ("fault", "kind", "shows"),
    [
        ("leak@0.5", "STATUSTEXT", lambda it: it.text == "Leak Detected"),
        ("low-voltage@0.5:10", "SYS_STATUS", lambda it: it.voltage_battery < 10_000),
        ("pilot@0.5:0.5", "RC_CHANNELS", lambda it: it.chan5_raw == 1600),
        ("mode-change@0.5:0", "HEARTBEAT", lambda it: it.custom_mode == 0),
        ("disarm@0.5", "HEARTBEAT", lambda it: it.base_mode == 81),
    ],
)
def test_faults_show_on_the_link(tank, start, fault, kind, shows):
    station = start(faults=[fault])
    station.arm()
    station.next(kind, shows)
    onset = when(tank, "fault")
    assert onset == pytest.approx(when(tank, "armed") + 0.5)
    assert 0 < when(tank, "sign") - onset < 1.05


def test_a_pilot_keeps_the_failsafes_fed(tank, start):
    start(faults=["pilot@start:0"], parameters={"FS_PILOT_TIMEOUT": 0.1}).arm()
    tank.wait(4)
    assert tank.trace().armed.iloc[-1]


def test_the_link_is_late_reset_and_silent(tank, start):
    station = start(faults=["latency:0.2", "rates-reset:1"])
    sent = tank.time()
    station.mav.timesync_send(0, 1)
    stamped = station.next("TIMESYNC", lambda it: it.ts1 == 1).tc1 / 1e9 - tank.hidden.boot_time
    assert sent + 0.2 < stamped < tank.time() - 0.2
    assert np.diff([it.time_boot_ms for it in station.take("ATTITUDE", 2)]) == pytest.approx(
        1000, abs=6
    )
    tank.inject("telemetry-silent")
    counts = tank.counts().sent
    station.mav.command_long_send(1, 1, 400, 0, 1, 0, 0, 0, 0, 0, 0)
    when(tank, "armed")
    tank.wait(1)
    assert tank.counts().sent == counts


def test_broken_motors_and_pushes_move_it(tank, start):
    def turn_and_travel(*faults, forward=1600):
        station = start(parameters=NO_FAILSAFES, start=(-1, 0, 0.75), heading=0, faults=faults)
        station.sticks(forward=forward)
        station.arm()
        tank.wait(1.6)
        row = tank.trace(when(tank, "armed") + 1.5).iloc[:1]
        return attitudes(row).as_euler("xyz")[0, 2], row.x.iloc[0] + 1

    turns = [turn_and_travel(*fault)[0] for fault in ([], ["dead-motor:1"], ["reversed-motor:1"])]
    assert abs(turns[0]) < 0.1 and turns[2] < turns[1] < -0.2
    assert turn_and_travel("push@0", forward=1500)[1] > 0.4


def test_the_trace_sees_walls_and_the_surface_and_is_bounded(tank, start):
    station = start(parameters=NO_FAILSAFES, start=(2.5, 0, 1.2), heading=0, trace_seconds=2)
    assert not tank.trace()[["touching", "at_surface"]].any(axis=None)
    station.sticks(forward=1650, heave=1700)
    station.arm()
    tank.wait(4)
    trace = tank.trace()
    assert trace.touching.any() and trace.at_surface.any()
    assert len(trace) == 400 and np.diff(trace.time) == pytest.approx(0.005)


@contextmanager
def mock_sitl(port):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.connect(("127.0.0.1", port))
        link.settimeout(PATIENCE)

        def exchange(count, pwm, magic=18458, outputs=16):
            padded = [*pwm, *[0] * (outputs - len(pwm))]
            link.send(struct.pack(f"<HHI{outputs}H", magic, 1200, count, *padded))
            return link.recv(2000)

        yield exchange


def test_it_serves_sitl_in_lock_step(tank, start):
    start(sitl=True, start=(1, 0.5, 1.0), heading=90, lost_share=0)
    with mock_sitl(tank.vehicle_port) as exchange:
        reply = exchange(0, [])
        assert reply[:1] == reply[-1:] == b"\n" and b" " not in reply
        rest = json.loads(reply)
        assert rest["position"] == [1, -0.5, 0.5]
        assert rest["imu"]["accel_body"] == pytest.approx([0, 0, -9.81])
        assert rest["quaternion"] == pytest.approx([0.5**0.5, 0, 0, -(0.5**0.5)])
        frozen = tank.time()
        assert exchange(0, []) == reply and tank.time() == frozen
        assert json.loads(exchange(1, [1500] * 8, 29569, 32))["timestamp"] == 0.005

        ahead_and_down = [1400, 1400, 1600, 1600, 1600, 1600, 1600, 1600]
        for count in range(2, 400):
            state = json.loads(exchange(count, ahead_and_down))
    assert state["timestamp"] == pytest.approx(1.0)
    assert state["velocity"][1] < -0.1 and state["velocity"][2] > 0.1
    packet = with_qtm(tank, lambda connection: connection.get_current_frame(["6d"]))
    assert packet.get_6d()[1][0][0].y / 1000 == pytest.approx(-state["position"][1], abs=0.15)
