"""A vehicle's state, and that of the point on it which motion capture follows."""

from typing import NamedTuple

from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import (
    Quaternion,
    Vector,
    add,
    cross,
    quaternion,
    rotate,
    scale,
    store,
    turned,
    vector,
)

POSE_SIZE = 7
STATE_SIZE = 13


class State(NamedTuple):
    """As in MuJoCo's free joint: `velocity` is in the world's axes, and `rate` in the body's."""

    position: Vector
    attitude: Quaternion
    velocity: Vector
    rate: Vector


@kernel
def read_state(pose: Floats, motion: Floats) -> State:
    return State(vector(pose), quaternion(pose, 3), vector(motion), vector(motion, 3))


@kernel
def write_state(state: State, pose: Floats, motion: Floats) -> None:
    store(pose, 0, state.position)
    store(pose, 3, state.attitude)
    store(motion, 0, state.velocity)
    store(motion, 3, state.rate)


@kernel
def shifted(state: State, offset: Vector) -> State:
    """The state of the point at `offset` on the same body."""
    position = add(state.position, rotate(state.attitude, offset))
    velocity = add(state.velocity, rotate(state.attitude, cross(state.rate, offset)))
    return State(position, state.attitude, velocity, state.rate)


@kernel
def with_velocity_at(state: State, offset: Vector) -> State:
    """With the velocity of the point at `offset`, and its own position."""
    return State(state.position, state.attitude, shifted(state, offset).velocity, state.rate)


@kernel
def advanced(state: State, linear: Vector, angular: Vector, seconds: float) -> State:
    """One step of semi-implicit Euler under the given accelerations, as MuJoCo takes it."""
    velocity = add(state.velocity, scale(linear, seconds))
    rate = add(state.rate, scale(angular, seconds))
    position = add(state.position, scale(velocity, seconds))
    return State(position, turned(state.attitude, scale(rate, seconds)), velocity, rate)
