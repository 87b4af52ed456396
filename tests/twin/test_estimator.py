import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.twin.estimator import Estimator

STEP = 0.02
VELOCITY, RATE = np.array([0.3, -0.2, 0.1]), np.array([0.1, -0.2, 0.6])
OFFSET = (0.2, -0.1, 0.3)
LOST = np.full(7, np.nan)


def pose_at(time, offset=(0, 0, 0)):
    attitude = Rotation.from_rotvec((0, 0, 2)) * Rotation.from_rotvec(RATE * time)
    position = (1, 2, 3) + VELOCITY * time + attitude.apply(offset)
    return np.r_[position, attitude.as_quat(scalar_first=True)]


@pytest.fixture
def estimator(neutral):
    return Estimator(neutral.with_parameters(marker_offset=OFFSET), (1, 1))


def update(estimator, marker_pose, age=0.0):
    estimator.update(STEP, marker_pose[None, None], RATE[None, None], age)


def follow(estimator, steps, every=1, age=0.0):
    for step in steps:
        update(estimator, LOST if step % every else pose_at(step * STEP - age, OFFSET), age)


def assert_on_track(estimator, step):
    assert estimator.pose[0, 0] == pytest.approx(pose_at(step * STEP), abs=1e-4)
    assert estimator.motion[0, 0] == pytest.approx([*VELOCITY, *RATE], abs=1e-3)


@pytest.mark.parametrize("age", [0.0, 0.06])
@pytest.mark.parametrize("every", [1, 5], ids=["50 Hz", "10 Hz"])
def test_it_finds_the_centre_of_gravity_from_an_offset_marker(estimator, every, age):
    follow(estimator, range(104), every, age)
    assert_on_track(estimator, 103)


def test_it_coasts_through_a_loss_and_says_for_how_long(estimator):
    follow(estimator, range(50))
    for _ in range(50):
        update(estimator, LOST)
    assert estimator.blind_seconds[0, 0] == pytest.approx(1)
    assert_on_track(estimator, 99)
    follow(estimator, [100])
    assert estimator.blind_seconds[0, 0] == 0
    assert_on_track(estimator, 100)


@pytest.mark.parametrize("missing", [2, 3], ids=["z", "qw"])
def test_a_partly_lost_pose_is_a_lost_one(estimator, missing):
    follow(estimator, range(50))
    update(estimator, np.where(np.arange(7) == missing, np.nan, pose_at(50 * STEP, OFFSET)))
    assert_on_track(estimator, 50)


def test_the_first_pose_after_a_reset_is_not_read_as_a_leap(estimator):
    follow(estimator, range(10))
    estimator.reset(np.array([0]), pose_at(0))
    follow(estimator, [200])
    assert estimator.pose[0, 0] == pytest.approx(pose_at(200 * STEP))
    assert not estimator.motion[0, 0, :3].any()


def test_its_velocity_is_far_quieter_than_finite_differences(estimator):
    noise, errors = np.random.default_rng(0).normal(0, 0.002, (300, 3)), []
    for step in range(300):
        update(estimator, pose_at(step * STEP, OFFSET) + np.r_[noise[step], 0, 0, 0, 0])
        errors.append(estimator.motion[0, 0, :3] - VELOCITY)
    assert np.std(errors[50:]) < 0.15 * np.std(np.diff(noise, axis=0) / STEP)
