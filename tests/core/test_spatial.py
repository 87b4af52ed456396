import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from reeftwin.core import spatial

vectors = st.tuples(*[st.floats(-4, 4)] * 3)
rotations = vectors.map(Rotation.from_rotvec)


def ours(rotation):
    return tuple(rotation.as_quat(scalar_first=True))


def assert_same(quaternion, rotation):
    assert np.linalg.norm(quaternion) == pytest.approx(1, abs=1e-11)
    assert (Rotation.from_quat(quaternion, scalar_first=True).inv() * rotation).magnitude() < 1e-10


@given(rotations, vectors)
def test_rotating_vectors(rotation, vector):
    assert spatial.rotate(ours(rotation), vector) == pytest.approx(rotation.apply(vector))
    assert spatial.unrotate(ours(rotation), vector) == pytest.approx(rotation.inv().apply(vector))


@given(rotations, rotations)
def test_composition(a, b):
    assert_same(spatial.compose(ours(a), ours(b)), a * b)


@given(rotations, vectors)
@example(Rotation.identity(), (0.1999, 0.0, 0.0))  # Either side of where the series gives way.
@example(Rotation.identity(), (0.2001, 0.0, 0.0))
def test_a_turn_is_about_the_bodys_own_axes(start, turn):
    assert_same(spatial.turned(ours(start), turn), start * Rotation.from_rotvec(turn))


@given(rotations, rotations, st.sampled_from([1.0, -1.0]))
def test_the_turn_between_attitudes_is_the_shorter_one(start, end, sign):
    turn = spatial.turn_between(ours(start), tuple(sign * np.array(ours(end))))
    assert np.linalg.norm(turn) <= np.pi + 1e-12
    assert_same(ours(start * Rotation.from_rotvec(turn)), end)


@given(st.floats(-3, 3), st.floats(-2, 2), st.floats(-2, 2))
def test_levelling_removes_the_tilt_and_keeps_the_heading(heading, roll, pitch):
    level = Rotation.from_rotvec((0, 0, heading))
    assert_same(spatial.levelled(ours(level * Rotation.from_rotvec((roll, pitch, 0)))), level)


def test_levelling_survives_being_upside_down():
    assert_same(spatial.levelled((0.0, 1.0, 0.0, 0.0)), Rotation.identity())
