import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import ColumnMap
from reeftwin.datasets.importers import rosbag
from reeftwin.datasets.recording import Hints
from reeftwin.datasets.run import COLUMNS

pytest.importorskip("rosbags")

from tests.datasets import bag_files as bags
from tests.datasets.bag_files import header, vector, write_bag

STORAGES = ["ros1", "sqlite3", "mcap", "humble"]
START = 1_705_069_805_250_000_001
STAMPS = START + np.arange(30) * 10**8
RECEIVED = STAMPS + np.random.default_rng(0).integers(2, 20, 30) * 10**6


def poses(table, name=bags.ODOMETRY, topic="/odom", stamps=STAMPS, received=RECEIVED, frame="map"):
    messages = []
    for row, stamp, time in zip(table.itertuples(), stamps, received, strict=True):
        position, attitude = vector(row[2:5]), vector([row.qx, row.qy, row.qz, row.qw], "xyzw")
        pose = {"position": position, "orientation": attitude}
        twist = {"linear": vector(row[9:12]), "angular": vector(row[12:15])}
        fields = pose | {
            "header": header(stamp, frame),
            "pose": pose | {"pose": pose},
            "twist": {"twist": twist},
            "transform": {"translation": position, "rotation": attitude},
        }
        messages.append((topic, name, time, fields))
    return messages


def outputs(table, topic="/mavros/rc/out", stamps=STAMPS, rest=(1100, 0)):
    rows = table.filter(like="pwm").to_numpy()
    return [
        (topic, bags.OUTPUTS, time, {"header": header(stamp), "channels": [*row, *rest]})
        for row, stamp, time in zip(rows, stamps, RECEIVED, strict=True)
    ]


def batteries(voltages, topic="/mavros/battery"):
    return [
        (topic, bags.BATTERY, time, {"header": header(stamp), "voltage": voltage})
        for voltage, stamp, time in zip(voltages, STAMPS, RECEIVED, strict=True)
    ]


def parameters(values, ros1=False):
    def fields(value):
        if isinstance(value, int):
            return {"type": 2, "integer_value": value, "integer": value}
        return {"type": 3, "double_value": value, "real": value}

    name = bags.parameter_type(ros1)
    return [
        ("/mavros/param/event", name, START, {"param_id": key, "value": fields(value)})
        for key, value in values.items()
    ]


def dive(table):
    return poses(table) + outputs(table) + batteries(table.voltage)


def values(recording, stream):
    return recording.streams[stream][list(COLUMNS[stream])].to_numpy()


def assert_holds(recording, table, streams=("pose", "velocity", "pwm", "battery")):
    assert recording.streams.keys() == set(streams)
    for stream in streams:
        np.testing.assert_allclose(recording.streams[stream].time, table.time, atol=1e-12)
        tolerance = 1e-5 if stream == "battery" else 1e-12
        expected = table[list(COLUMNS[stream])]
        np.testing.assert_allclose(values(recording, stream), expected, atol=tolerance)


def noted(recording, text):
    return any(text in note for note in recording.notes)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def write_and_read(messages, storage="sqlite3", topic=None, **keys):
        path = write_bag(tmp_path_factory.mktemp("bag") / "dive", messages, storage)
        return rosbag.read(path, Hints(ColumnMap(**keys), topic))

    return write_and_read


@pytest.mark.parametrize("storage", STORAGES)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**16))
def test_a_bag_gives_back_what_was_written(read, make_table, storage, seed):
    table = make_table(seed)
    recording = read(dive(table), storage)
    assert_holds(recording, table)
    assert recording.origin == Fraction(START, 10**9)
    assert recording.streams["pose"].raw_time.tolist() == STAMPS.tolist()
    assert (recording.source, recording.body, recording.frame) == ("table", "/odom", None)


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
def test_a_compressed_bag_is_read(tmp_path, table, storage):
    path = write_bag(tmp_path / "dive", dive(table), storage, compressed=True)
    assert_holds(rosbag.read(path, Hints()), table)


@pytest.mark.parametrize("storage", STORAGES)
def test_each_file_of_a_bag_is_known_by_its_content_and_left_unchanged(tmp_path, table, storage):
    write_bag(tmp_path / "dive", dive(table), storage)
    files = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    for file, content in files.items():
        assert rosbag.recognises(content[:4096])
        assert_holds(rosbag.read(file, Hints()), table)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == files

    assert not rosbag.recognises(table.to_csv().encode())


@pytest.mark.parametrize(
    "name", ["PoseStamped", "PoseWithCovarianceStamped", "TransformStamped", "Pose"]
)
def test_other_poses_have_no_velocity(read, table, name):
    recording = read(poses(table, f"geometry_msgs/msg/{name}", received=STAMPS))
    assert_holds(recording, table, ["pose"])


def test_body_chooses_the_pose_and_its_namespace_the_outputs(read, make_table):
    one, two = make_table(1), make_table(2)
    messages = poses(one, topic="/rov1/odom") + poses(two, bags.POSE, "/rov2/pose")
    messages += outputs(one, "/rov1/rc/out") + outputs(two, "/rov2/rc/out")
    assert_holds(read(messages, topic="rov2/pose"), two, ["pose", "pwm"])
    for topic in (None, "/rov3"):
        with pytest.raises(ReeftwinError, match="/rov1/odom, /rov2/pose") as error:
            read(messages, topic=topic)
        assert "--body" in str(error.value)


def test_outputs_that_could_be_either_vehicles_are_refused(read, table):
    with pytest.raises(ReeftwinError, match="/a/out and /b/out both"):
        read(poses(table) + outputs(table, "/a/out") + outputs(table, "/b/out"))


def test_a_bag_with_nothing_to_read_lists_its_topics(read):
    with pytest.raises(ReeftwinError, match=r"dive: no topic is .* it has /chatter"):
        read([("/chatter", "std_msgs/msg/String", START, {"data": "hello"})])


def test_a_topic_on_another_clock_is_shifted_and_keeps_its_own_intervals(read, table):
    recording = read(poses(table) + outputs(table, stamps=STAMPS - START + 17 * 10**9))
    assert_holds(recording, table, ["pose", "velocity", "pwm"])
    assert noted(recording, "another clock")


def test_latency_is_kept_and_noted(read, table):
    recording = read(poses(table, received=RECEIVED + 10**8) + outputs(table))
    assert_holds(recording, table, ["pose", "velocity", "pwm"])
    assert noted(recording, "0.100 s ahead of")


@pytest.mark.parametrize(
    ("stamps", "fault"),
    [
        (STAMPS * 0, "are not set"),
        (STAMPS * 0 + START, "don't advance"),
        (STAMPS + (np.arange(30) > 20) * 3600 * 10**9, "jump"),
        (STAMPS - (np.arange(30) > 20) * 3600 * 10**9, "jump"),
    ],
)
def test_receive_times_replace_stamps_that_are_no_use(read, table, stamps, fault):
    recording = read(poses(table, stamps=stamps))
    np.testing.assert_allclose(recording.streams["pose"].time, (RECEIVED - RECEIVED[0]) / 1e9)
    assert noted(recording, fault)


def test_late_and_reordered_messages_keep_their_stamps(read, table):
    received = RECEIVED.copy()
    received[5:20] = RECEIVED[20] - np.arange(15, 0, -1)
    received[[24, 25]] = received[[25, 24]]
    assert_holds(read(poses(table, received=received)), table, ["pose", "velocity"])


def test_simulated_time_from_zero_is_used(read, table):
    recording = read(poses(table, stamps=STAMPS - START, received=STAMPS))
    assert_holds(recording, table, ["pose", "velocity"])


def test_frames_with_z_down_must_be_stated_and_are_converted(read, table):
    ned = table.copy()
    ned[["y", "z", "qy", "qz", "v", "w", "q", "r"]] *= -1
    with pytest.raises(ReeftwinError, match=r"'odom_ned'.*--map"):
        read(poses(ned, frame="odom_ned"))
    recording = read(poses(ned, frame="odom_ned"), world="z-down", body="forward-right-down")
    pose, expected = values(recording, "pose"), table[list(COLUMNS["pose"])].to_numpy()
    np.testing.assert_allclose(pose[:, :3], expected[:, :3])
    np.testing.assert_allclose(np.abs((pose[:, 3:] * expected[:, 3:]).sum(axis=1)), 1)
    np.testing.assert_allclose(values(recording, "velocity"), table[list("uvwpqr")])


def test_a_twist_along_the_worlds_axes_is_turned(read, table):
    attitude = Rotation.from_quat(table[["qx", "qy", "qz", "qw"]].to_numpy(copy=True))
    world = table.copy()
    world[list("uvw")] = attitude.apply(table[list("uvw")].to_numpy(copy=True))
    assert_holds(read(poses(world), velocity_frame="world"), table, ["pose", "velocity"])


@pytest.mark.parametrize("unset", ["uvw", "pqr"])
def test_a_twist_left_at_zero_is_left_out(read, table, unset):
    recording = read(poses(table.assign(**dict.fromkeys(unset, 0.0))))
    assert_holds(recording, table, ["pose"])
    assert noted(recording, "not filled in")


def test_lost_poses_are_kept_as_nan(read, table):
    table.loc[3, "x"] = np.nan
    table.loc[7, ["qw", "qx", "qy", "qz"]] = 0.0
    lost = np.isnan(values(read(poses(table)), "pose"))
    assert lost[[3, 7]].all()
    assert lost.sum() == 14


def test_implausible_voltages_and_ignored_streams_are_left_out(read, table):
    recording = read(poses(table) + batteries([65.535, 0.0, 15.0] * 10))
    assert values(recording, "battery").ravel().tolist() == [15] * 10
    assert "battery" not in read(poses(table) + batteries([0.0] * 30)).streams
    assert_holds(read(dive(table), ignore=("velocity", "battery")), table, ["pose", "pwm"])


def test_unknown_directions_are_noted_unless_the_map_states_them(read, table):
    assert noted(read(outputs(table)), "reversed_motors")
    assert read(outputs(table), reversed_motors=()).notes == ()
    logged = table.assign(pwm2=3000 - table.pwm2)
    assert_holds(read(outputs(logged), reversed_motors=(2,)), table, ["pwm"])


@pytest.mark.parametrize("storage", STORAGES)
def test_parameters_give_the_frame_and_the_reversed_motors(read, table, storage):
    known = {f"MOT_{motor}_DIRECTION": -1 if motor == 5 else 1 for motor in range(1, 7)}
    known |= {"FRAME_CONFIG": 1, "MOT_FV_CPLNG_K": 0.5}
    logged = table.assign(pwm5=3000 - table.pwm5, pwm7=900)
    recording = read(outputs(logged) + parameters(known, storage == "ros1"), storage)
    assert_holds(recording, table.assign(pwm7=1500, pwm8=1500), ["pwm"])
    assert (recording.frame, recording.notes) == ("standard", ())
    assert recording.vehicle_parameters == known


def test_the_map_overrides_the_parameters_with_a_note(read, table):
    recording = read(outputs(table) + parameters({"MOT_1_DIRECTION": -1}), reversed_motors=())
    assert_holds(recording, table, ["pwm"])
    assert noted(recording, "not the bag's [1]")


def test_six_outputs_are_the_standard_frame(read, table):
    recording = read(outputs(table.drop(columns=["pwm7", "pwm8"]), rest=()))
    assert_holds(recording, table.assign(pwm7=1500, pwm8=1500), ["pwm"])
    assert recording.frame == "standard"
    assert noted(read(outputs(table.assign(pwm7=1100))), 'frame = "standard"')


def test_other_frames_and_outputs_out_of_range_are_refused(read, table):
    with pytest.raises(ReeftwinError, match="FRAME_CONFIG is 4"):
        read(outputs(table) + parameters({"FRAME_CONFIG": 4}))
    table.loc[4, "pwm3"] = 300
    with pytest.raises(ReeftwinError, match="message 5: output 3 is 300"):
        read(outputs(table))


def test_without_rosbags_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags", None)
    with pytest.raises(ReeftwinError, match=r'pip install "\.\[ros\]"'):
        rosbag.read(tmp_path, Hints())


def test_too_many_messages_are_refused(read, table, monkeypatch):
    monkeypatch.setattr(rosbag, "MAX_ROWS", 50)
    with pytest.raises(ReeftwinError, match="over the limit of 50"):
        read(dive(table))


@pytest.mark.parametrize("storage", ["ros1", "sqlite3", "mcap"])
def test_a_bag_cut_anywhere_gives_whole_messages_or_a_clear_error(tmp_path, table, storage):
    path = write_bag(tmp_path / "dive", poses(table), storage)
    file = path if path.is_file() else max(path.iterdir(), key=lambda file: file.stat().st_size)
    content = file.read_bytes()

    @settings(max_examples=20)
    @given(st.integers(0, len(content)))
    def cut(size):
        file.write_bytes(content[:size])
        try:
            recording = rosbag.read(path, Hints())
        except ReeftwinError as error:
            assert str(error).startswith(f"{path}: ")
            assert "\n" not in str(error)
        else:
            assert_holds(recording, table[: len(recording.streams["pose"])], ["pose", "velocity"])

    cut()
