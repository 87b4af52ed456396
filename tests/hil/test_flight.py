"""Sound flights: nothing trips, and the vehicle goes where it is told."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import load_run
from reeftwin.hil.path_error import path_error
from reeftwin.identification import gap, identify
from reeftwin.policies import Policy, train
from reeftwin.policies.tasks.coral import Coral
from reeftwin.twin.models import GRIPPER
from tests.hil.support import excite, fly_in, scripted, thrusting, times_of
from tests.support import rotations

QUATERNION = ["qw", "qx", "qy", "qz"]


def placed(tank, **objects):
    return tank.tank.model_copy(update={"bodies": {"vehicle": "BlueROV2"}, "objects": objects})


@pytest.mark.parametrize(("yaw", "rate"), [(90, 100), (180, 10)])
def test_turned_markers_deliver_a_coral_that_is_given_as_a_position(
    fresh_tank, policy, out, yaw, rate, monkeypatch
):
    tank = fresh_tank(marker_rotation=(0, 0, yaw), mocap_rate=rate, lost_share=0.01 * (rate > 10))
    described = placed(tank, healthy_coral=[(0.7, 0.0)], bucket=[(1.2, 0.0)])
    # The expert flies: its action stands in for the observation, and is passed straight on.
    monkeypatch.setattr(Coral, "observe", Coral.expert)
    monkeypatch.setattr(Policy, "pilot", lambda _: lambda action: action)
    flight = fly_in(tank, policy, out, described)
    assert flight.summary()["ended"] == "the task was done"
    assert flight.metrics["delivered"] == 1
    assert flight.path_error["max"] < 100
    assert flight.plot.read_bytes().startswith(b"\x89PNG")
    trace = tank.trace()
    gripper = trace[["x", "y", "z"]] + rotations(trace[QUATERNION]).apply(GRIPPER)
    for x in (0.7, 1.2):
        assert np.hypot(gripper.x - x, gripper.y).min() < 0.18
    assert not trace.touching.any()
    assert not trace.armed.iloc[-1]

    run = load_run(out)
    assert run.info.simulated
    found = Rotation.from_euler("xyz", run.info.alignment.marker_rotation, degrees=True)
    assert (found.inv() * Rotation.from_euler("z", yaw, degrees=True)).magnitude() < 0.12
    first = rotations(run.samples("pose")[1][0, 3:])
    assert first.magnitude() < 0.12  # In the vehicle's axes, which start along the world's.
    if rate > 10:
        assert_ready_for_identify(run, tank)


def assert_ready_for_identify(run, tank):
    assert gap(tank.true_twin, run).summary()["position_mm"]["median"] < 60
    assert identify(run, trials=1).twin.made_by.inputs


def test_short_losses_and_lowered_rates_are_bridged(fresh_tank, policy, out):
    tank = fresh_tank(start=(-2, 0, 0.75))
    faults = {12: "tracking-lost:0.08", 22: "tracking-lost:0.3", 40: "rates-reset:10"}

    def before_step(step):
        if step in faults:
            tank.inject(faults[step])

    flight = fly_in(tank, scripted(policy, before_step), out)
    assert flight.ending.reason == "the task's time ran out"
    trace, (short, longer) = tank.trace(), times_of(tank, "sign: tracking-lost")
    assert thrusting(trace)[trace.time.between(short, short + 0.3)].mean() > 0.9
    assert not thrusting(trace)[trace.time.between(longer + 0.15, longer + 0.35)].all()
    assert thrusting(trace)[trace.time.between(longer + 0.6, longer + 1.0)].any()
    assert not trace.touching.any()


def test_a_policy_that_drives_at_a_wall_is_held_off_and_flies_on(fresh_tank, policy, out):
    tank = fresh_tank(start=(1.6, 0, 0.75))
    assert fly_in(tank, scripted(policy, surge=1.0), out).ending.reason == "the task's time ran out"
    trace = tank.trace()
    assert trace.x.max() > 1.85
    assert not trace.touching.any()


def test_an_unknown_object_is_named_before_anything_is_armed(fresh_tank, policy, out):
    tank = fresh_tank()
    described = tank.tank.model_copy(update={"bodies": tank.tank.bodies | {"bucket": "pail"}})
    with pytest.raises(ReeftwinError, match=r"no body is named 'pail'; its bodies: .*bucket_1"):
        fly_in(tank, policy, out, described)
    assert not times_of(tank, "armed:")


@pytest.mark.parametrize(
    ("fault", "frame", "why"),
    [("reversed-motor:7", 2, "motor 7 is reversed"), ("dead-motor:2", 1, "motor 2 is dead")],
)
def test_a_bad_motor_is_named_before_the_autopilot_runs(fresh_tank, out, fault, frame, why):
    tank = fresh_tank(fault, parameters={"FRAME_CONFIG": frame})
    assert excite(tank, out, seconds=1).run.info.ended == why
    trace = tank.trace()
    drives = (trace.filter(like="pwm") - 1500).abs().max()
    # One pulse, and on the vertical motors as much again to hold the height.
    assert drives.iloc[:4].max() <= 61 and drives.iloc[4:].max() <= 121
    assert not trace.armed.iloc[-1]
    assert not trace.touching.any()


def test_path_error_of_a_concentric_circle_is_the_difference_of_the_radii():
    angles = np.linspace(0, 2 * np.pi, 2000)
    circle = np.column_stack([np.cos(angles), np.sin(angles), angles])
    error = path_error(circle[::-7] * [1.05, 1.05, 0], circle)
    assert error == pytest.approx({"median": 50, "p95": 50, "max": 50}, abs=0.01)


def test_path_error_is_to_the_legs_and_past_the_end_to_its_last_point():
    path = np.array([[0.0, 0], [0, 0], [1, 0]])
    ramp = np.column_stack([np.linspace(0, 1, 101), np.linspace(0, 0.1, 101)])
    assert path_error(ramp, path) == pytest.approx({"median": 50, "p95": 95, "max": 100})
    assert path_error(np.array([[1.3, 0.4]]), path)["max"] == pytest.approx(500)
    assert path_error(np.array([[0.3, 0.4]]), path[:1])["max"] == pytest.approx(500)


def test_a_camera_policy_sees_the_coral_where_it_was_measured(fresh_tank, policy, out, monkeypatch):
    tank = fresh_tank()
    seeing = train("coral", twin=policy.twin, obs="camera", steps=2, settings={"seconds": 9})
    remembering = Policy.pilot

    def pilot(self):
        think = remembering(self)

        def turn_to_the_orange(observed):
            think(observed)  # For the time that it takes.
            image = observed["image"][0, 0].astype(int)
            columns = np.nonzero(image[..., 0] > image[..., 2] + 40)[1]
            return np.array([[(0, 0, (31.5 - columns.mean()) / 16 if len(columns) else 0)]])

        return turn_to_the_orange

    monkeypatch.setattr(Policy, "pilot", pilot)
    described = placed(tank, healthy_coral=[(1.1, 0.45)], bucket=[(-1.5, 0.0)])
    flight = fly_in(tank, seeing, out, described)
    assert flight.ending.reason == "the task's time ran out" and flight.path_error
    last = tank.trace().query("armed").iloc[-1]
    bearing = np.arctan2(0.45 - last.y, 1.1 - last.x)
    assert bearing > 0.25
    assert rotations(last[QUATERNION].astype(float)).as_euler("ZYX")[0] == pytest.approx(
        bearing, abs=0.08
    )


def test_a_teams_policy_is_refused(shared_tank, out):
    team = train("coral", algo="ippo", steps=1)
    with pytest.raises(ReeftwinError, match="team of 3"):
        fly_in(shared_tank, team, out)
