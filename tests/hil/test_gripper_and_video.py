"""The gripper and the camera, in the virtual tank."""

import socket
import time
from types import SimpleNamespace

import av
import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import GripperWiring
from reeftwin.core.video import writing_video
from reeftwin.datasets import load_run
from reeftwin.datasets.stretches import unusable
from reeftwin.hil.links.vehicle import VehicleLink
from reeftwin.hil.links.video import VideoLink
from reeftwin.hil.recording import record
from reeftwin.hil.servo import Servo
from reeftwin.perception import Segmenter, train_segmenter
from reeftwin.policies import Policy, train
from reeftwin.policies.demonstrations import replay
from reeftwin.policies.tasks.coral import GraspingCoral
from reeftwin.workflows import synthesize
from tests.hil.support import assert_we_stopped, fly_in, free_port, listen, scripted, times_of


@pytest.fixture(scope="module")
def grasping(policy):
    settings = {"gripper": True, "healthy": 1, "seconds": 45}
    return train("coral", twin=policy.twin, steps=64, settings=settings)


@pytest.fixture(scope="module")
def seeing(policy):
    return train("cleanup", obs="classes", twin=policy.twin, steps=64, settings={"seconds": 3})


def video_file(path, seconds, shade):
    with writing_video(path, False) as add:
        for frame in range(round(10 * seconds)):
            add(frame / 10, np.full((48, 64, 3), shade(frame), np.uint8))
    return str(path)


def test_a_coral_is_really_carried_to_the_bucket(fresh_tank, grasping, out, monkeypatch):
    tank = fresh_tank(gripper=True, layout=1, start=None, heading=None)
    # The expert flies: its action stands in for the observation, and is passed straight on.
    with monkeypatch.context() as patch:
        patch.setattr(GraspingCoral, "observe", GraspingCoral.expert)
        patch.setattr(Policy, "pilot", lambda _: lambda action: action)
        flight = fly_in(tank, grasping, out)
    assert (flight.ending.reason, flight.metrics["clean_success"]) == ("the task was done", 1)
    (landed,) = (text for text in tank.events().text if text.startswith("landed: healthy_coral"))
    bucket = tank.layout.objects[tank.layout.kinds.index("bucket"), :2]
    assert np.linalg.norm(np.array(landed.split()[-2:], dtype=float) - bucket) < 0.1
    assert not tank.trace().touching.any()

    run = load_run(out)
    grips = run.samples("gripper")[1][:, 0]
    assert grips[np.diff(grips, prepend=9) != 0].tolist()[-3:] == [1, -1, 0]
    assert np.ptp(unusable(run)["something may be held"], axis=1).sum() > 3
    # The same run serves as a demonstration, in which the coral is carried too.
    carrying = replay(run, grasping.info.setup, grasping.twin).observations[:, 3]
    assert 10 < carrying.sum() < len(carrying) - 10


def test_a_fault_stops_the_gripper_too(fresh_tank, grasping, out):
    tank = fresh_tank(gripper=True)

    def closing(step):
        if step == 10:
            tank.inject("leak")
        return 0.5, 0, 0, 1

    flight = fly_in(tank, scripted(grasping, closing), out)
    assert_we_stopped(tank, flight, "leak", times_of(tank, "sign: leak")[0])
    assert load_run(out).samples("gripper")[1][:, 0].max() == 1
    after = record(tank.vehicle_url, tank.mocap_address, out / "after", seconds=1, tank=tank.tank)
    assert set(after.run.samples("gripper")[1][:, 0]) == {0}


def test_a_gripper_that_is_left_driven_spoils_the_ending(fresh_tank, grasping, out, monkeypatch):
    tank, send = fresh_tank(gripper=True), VehicleLink.set_output

    def closing(step):
        if step == 5:
            lossy = lambda link, output, pulse: pulse == 1500 or send(link, output, pulse)  # noqa: E731
            monkeypatch.setattr(VehicleLink, "set_output", lossy)
            tank.inject("leak@0.5")
        return 0, 0, 0, 1

    assert (
        "didn't confirm that its gripper stopped"
        in fly_in(tank, scripted(grasping, closing), out).ending.reason
    )


def test_an_output_that_is_always_a_command_behind_is_still_following():
    sent = [1500]
    vehicle = SimpleNamespace(
        set_output=lambda _, pulse: sent.append(pulse),
        telemetry=SimpleNamespace(output=lambda _: sent[max(len(sent) - 2, 0)]),
    )
    servo = Servo(SimpleNamespace(vehicle=vehicle), GripperWiring(output=9))
    for tick in range(100):
        servo.drive((-1) ** (tick // 5), tick / 50)
    assert len(sent) == 21


def test_nothing_arms_without_a_gripper_that_answers(fresh_tank, grasping, out):
    tank = fresh_tank()
    on_a_motor = tank.tank.model_copy(update={"gripper": GripperWiring(output=8)})
    for described, message in (
        (tank.tank, "give its output under"),
        (on_a_motor, "doesn't follow"),
    ):
        with pytest.raises(ReeftwinError, match=message):
            fly_in(tank, grasping, out, described)
    assert not times_of(tank, "armed:") and not out.exists()


def test_the_stream_feeds_the_network_and_is_kept_on_the_runs_clock(
    fresh_tank, seeing, out, monkeypatch
):
    data = synthesize("cleanup", out.with_name("data"), images=30, pixels=32)
    model, port = train_segmenter(data, steps=2, pixels=32), free_port(socket.SOCK_DGRAM)
    given, segment = [], Segmenter.segment
    monkeypatch.setattr(Segmenter, "segment", lambda *each: given.append(each[1]) or segment(*each))
    tank = fresh_tank(task="cleanup", video_port=port, start=None, heading=None, speed=1.5)
    flight = fly_in(tank, seeing, out, perception=model, camera=f"udp://127.0.0.1:{port}")
    assert flight.ending.reason == "the task's time ran out" and len(given) == 16

    times, in_file = load_run(out).samples("video")
    with av.open(out / "video.mkv") as video:
        frames = {
            round(f.time, 2): f.to_ndarray(
                width=32, height=32, format="rgb24", interpolation="AREA"
            )
            for f in video.decode(video=0)
        }
    assert len(times) > 60 and set(in_file[:, 0].round(2)) <= frames.keys()
    assert np.std(times - in_file[:, 0]) < 0.05
    assert any((given[-1][0, 0] == frame).all() for frame in frames.values())


@pytest.mark.parametrize(
    ("seconds", "shade", "why"),
    [(9, lambda n: 60 + 20 * (n % 5), "it ended"), (60, lambda n: 16, "stays the same")],
)
def test_a_frozen_video_stops_the_vehicle(fresh_tank, policy, out, seconds, shade, why):
    camera = video_file(out.with_name("video.mp4"), seconds, shade)
    tank = fresh_tank(start=(-2, 0, 0.75), speed=1.5)
    flight = fly_in(tank, scripted(policy), out, camera=camera)
    assert "the video froze" in flight.ending.reason and why in flight.ending.reason
    assert not flight.ending.planned and not tank.trace().armed.iloc[-1]


def test_a_still_picture_with_an_encoders_noise_stops_a_turn(fresh_tank, policy, out):
    path, rng = out.with_name("still.mp4"), np.random.default_rng(0)
    picture = rng.integers(200, size=(6, 8, 3), dtype=np.uint8).repeat(16, 0).repeat(16, 1)
    with writing_video(path, False) as add:
        for frame in range(400):
            add(frame / 10, picture + np.uint8(3 * (frame % 2)))
    with VideoLink(str(path)) as link:
        time.sleep(1.2)
        assert link.changes > 5 and link.shifts == 1
    tank = fresh_tank(speed=1.5)
    flight = fly_in(tank, scripted(policy, lambda _: (0, 0, 1)), out, camera=str(path))
    assert "stays the same" in flight.ending.reason


def test_a_recording_keeps_a_files_frames(fresh_tank, out):
    tank = fresh_tank(speed=1)
    path = out.with_name("video.avi")
    with av.open(path, "w") as video:
        stream = video.add_stream("mjpeg", 10, width=64, height=48, pix_fmt="yuvj420p")
        for frame in range(200):
            picture = np.full((48, 64, 3), frame, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
    recorded = listen(tank, out, seconds=2, camera=str(path))
    assert recorded.ending.planned
    times, _ = recorded.run.samples("video")
    assert len(times) > 15 and np.median(np.diff(times)) == pytest.approx(0.1, abs=0.02)
    with av.open(out / "video.mkv") as video:
        shades = [frame.to_ndarray(format="rgb24").mean() for frame in video.decode(video=0)]
    assert np.polyfit(range(len(shades)), shades, 1)[0] == pytest.approx(1, abs=0.1)


def test_a_file_plays_in_real_time(tmp_path):
    with VideoLink(video_file(tmp_path / "video.mp4", 1, lambda n: 20 * n)) as link:
        assert link.picture(16).shape == (16, 16, 3) and link.fault is None
        while link.fault is None:
            time.sleep(0.05)
        assert link.changes == 10 and link.picture(16).mean() == pytest.approx(180, abs=3)


def test_bad_cameras_are_named(fresh_tank, seeing, policy, out):
    tank = fresh_tank(task="cleanup", start=None, heading=None)
    deep = train("cleanup", steps=32)
    for flown, message in ((deep, "a real one has no depth"), (seeing, "give --perception")):
        with pytest.raises(ReeftwinError, match=message):
            fly_in(tank, flown, out, camera="video.mp4")
    closed = f"rtsp://pi:secret@127.0.0.1:{free_port()}/video"
    for source, message in (
        (str(out / "lost.mp4"), "lost.mp4: No such file"),
        ("udp://127.0.0.1", "give udp://HOST:PORT"),
        (closed, r"^rtsp://127.0.0.1:\d+/video: Connection refused"),
    ):
        with pytest.raises(ReeftwinError, match=message):
            listen(tank, out, seconds=1, camera=source)
    assert not times_of(tank, "armed:")
