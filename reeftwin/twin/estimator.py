"""The causal state estimator that the autopilot flies on, in training and in the tank.

An alpha-beta filter follows the position. The gyro carries the attitude between poses.
"""

import math

import numpy as np

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import (
    ZERO,
    Vector,
    add,
    quaternion,
    rotate,
    scale,
    subtract,
    turn_between,
    turned,
    vector,
)
from reeftwin.twin.state import POSE_SIZE, State, advanced, read_state, write_state
from reeftwin.twin.twin import Twin

BANDWIDTH = 20.0
"""In rad/s. Finite differences would make the thrusters chatter."""


class Estimator:
    """The state of the centre of gravity, from marker poses at any rate and the gyro.

    Attributes:
        pose, motion: as in `Simulation`.
        blind_seconds: (world, agent) since the last pose; infinite before the first.
    """

    def __init__(self, twin: Twin, shape: tuple[int, int]) -> None:
        self.pose: Floats = np.zeros((*shape, POSE_SIZE))
        self.pose[..., 3] = 1.0
        self.motion: Floats = np.zeros((*shape, 6))
        self.blind_seconds: Floats = np.full(shape, np.inf)
        self._marker_offset = tuple(twin.record["marker_offset"].tolist())

    def reset(self, worlds: Ints, pose: Floats) -> None:
        """Start these worlds again, at rest at `pose`. Their next measurement is taken as it is."""
        self.pose[worlds] = pose
        self.motion[worlds] = 0.0
        self.blind_seconds[worlds] = np.inf

    def update(self, seconds: float, marker_pose: Floats, gyro: Floats, age: float = 0.0) -> None:
        """Move on by `seconds`. `marker_pose` was measured `age` ago; NaN means no new pose."""
        _update(
            self._marker_offset,
            seconds,
            marker_pose,
            gyro,
            age,
            self.pose,
            self.motion,
            self.blind_seconds,
        )


@kernel
def _update(
    marker_offset: Vector,
    seconds: float,
    marker_pose: Floats,
    gyro: Floats,
    age: float,
    pose: Floats,
    motion: Floats,
    blind_seconds: Floats,
) -> None:
    for at in np.ndindex(blind_seconds.shape):
        last = read_state(pose[at], motion[at])
        rate = vector(gyro[at]) if _is_finite(gyro[at]) else last.rate
        state = State(last.position, last.attitude, last.velocity, rate)
        state = advanced(state, ZERO, ZERO, seconds)
        blind_seconds[at] += seconds
        if _is_finite(marker_pose[at]):
            state = _corrected(state, marker_pose[at], marker_offset, float(blind_seconds[at]), age)
            blind_seconds[at] = 0.0
        write_state(state, pose[at], motion[at])


@kernel
def _corrected(
    state: State, marker_pose: Floats, marker_offset: Vector, interval: float, age: float
) -> State:
    attitude = quaternion(marker_pose, 3)
    position = subtract(vector(marker_pose), rotate(attitude, marker_offset))
    attitude = turned(attitude, scale(state.rate, age))
    if math.isinf(interval):
        return State(position, attitude, ZERO, state.rate)
    # These gains put both poles at the bandwidth, whatever the interval between poses.
    pole = math.exp(-BANDWIDTH * interval)
    alpha, beta = 1.0 - pole * pole, (1.0 - pole) ** 2
    surprise = subtract(add(position, scale(state.velocity, age)), state.position)
    # The correction belongs to the moment of the measurement, and is carried on from there.
    push = scale(surprise, beta / max(interval, 1e-3))
    return State(
        add(state.position, add(scale(surprise, alpha), scale(push, age))),
        turned(attitude, scale(turn_between(attitude, state.attitude), pole)),
        add(state.velocity, push),
        state.rate,
    )


@kernel
def _is_finite(values: Floats) -> bool:
    total = 0.0
    for value in values:
        total += value
    return math.isfinite(total)
