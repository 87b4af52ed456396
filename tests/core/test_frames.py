import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from reeftwin.core.frames import (
    NED,
    WORLDS,
    Axes,
    pose_from_qtm,
    quaternion_from_euler,
    world_to_body,
)

vectors = st.tuples(*[st.floats(-3, 3)] * 3).map(np.array)
quaternions = vectors.map(lambda turn: Rotation.from_rotvec(turn).as_quat(scalar_first=True))
bodies = st.sampled_from(["forward-right-down", "right-forward-up", "forward-up-right"])


def matrix(quaternion):
    return Rotation.from_quat(quaternion, scalar_first=True).as_matrix()


@pytest.mark.parametrize("world", WORLDS)
def test_every_world_is_a_rotation_that_puts_up_along_z(world):
    name, sense = world.split("-")
    up = np.eye(3)["xyz".index(name)] * (1 if sense == "up" else -1)
    assert Axes(world).world_vector(up).tolist() == [0, 0, 1]
    assert np.linalg.det(Axes(world).world_vector(np.eye(3))) == pytest.approx(1)


def test_ned_nose_up_and_heading_east_points_up_and_along_minus_y():
    attitude = NED.attitude(quaternion_from_euler(np.radians([0, 30, 90])))
    np.testing.assert_allclose(matrix(attitude)[:, 0], [0, -np.sqrt(0.75), 0.5], atol=1e-12)


@given(quaternions, vectors)
def test_ned_is_its_own_inverse(quaternion, vector):
    np.testing.assert_allclose(NED.world_vector(NED.world_vector(vector)), vector)
    np.testing.assert_allclose(NED.body_vector(NED.body_vector(vector)), vector)
    twice = NED.attitude(NED.attitude(quaternion))
    np.testing.assert_allclose(matrix(twice), matrix(quaternion), atol=1e-12)


@given(st.builds(Axes, st.sampled_from(list(WORLDS)), bodies), quaternions, vectors)
def test_rotating_then_converting_equals_converting_then_rotating(axes, quaternion, vector):
    np.testing.assert_allclose(
        matrix(axes.attitude(quaternion)) @ axes.body_vector(vector),
        axes.world_vector(matrix(quaternion) @ vector),
        atol=1e-12,
    )


@given(vectors, st.permutations("XYZ"))
def test_euler_angles_multiply_in_the_order_given(angles, order):
    turns = dict(zip("XYZ", Rotation.from_rotvec(np.diag(angles)).as_matrix(), strict=True))
    np.testing.assert_allclose(
        matrix(quaternion_from_euler(angles, "".join(order))),
        turns[order[0]] @ turns[order[1]] @ turns[order[2]],
        atol=1e-12,
    )


@given(quaternions, vectors)
def test_world_to_body_is_the_transpose(quaternion, vector):
    expected = matrix(quaternion).T @ vector
    np.testing.assert_allclose(world_to_body(quaternion, vector), expected, atol=1e-12)


def test_a_lost_sample_stays_lost():
    attitudes = NED.attitude(quaternion_from_euler(np.array([[0, np.nan, 0], [0, 0, 0]])))
    assert np.isnan(attitudes[0]).all()
    assert np.abs(attitudes[1]) == pytest.approx([1, 0, 0, 0])


def test_a_left_handed_body_is_refused():
    with pytest.raises(ValueError, match="right-handed"):
        Axes(body="forward-right-up")


def test_qtm_gives_millimetres_and_the_matrix_column_by_column():
    heading_along_y = np.array([0, 1, 0, -1, 0, 0, 0, 0, 1.0])
    pose = pose_from_qtm(np.array([1000, -20, 3.0]), heading_along_y)
    np.testing.assert_allclose(pose, [1, -0.02, 0.003, np.sqrt(0.5), 0, 0, np.sqrt(0.5)])


@given(quaternions, vectors)
def test_a_qtm_pose_survives_rounding_and_a_lost_one_is_nan(quaternion, vector):
    rotations = np.array([matrix(quaternion).T.ravel().round(5), np.zeros(9), np.full(9, np.nan)])
    poses = pose_from_qtm(np.tile(vector * 1000, (3, 1)), rotations)
    np.testing.assert_allclose(matrix(poses[0, 3:]), matrix(quaternion), atol=1e-4)
    assert np.isnan(poses[1:]).all()
