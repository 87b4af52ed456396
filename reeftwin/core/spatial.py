"""Vectors and unit quaternions (scalar first) as tuples, which kernels keep in registers."""

import math
from typing import Any

from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel

type Vector = tuple[float, float, float]
type Quaternion = tuple[float, float, float, float]

ZERO = (0.0, 0.0, 0.0)
UP = (0.0, 0.0, 1.0)


@kernel
def vector(values: Any, start: int = 0) -> Vector:
    return values[start], values[start + 1], values[start + 2]


@kernel
def quaternion(values: Any, start: int = 0) -> Quaternion:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@kernel
def store(target: Floats, start: int, values: tuple[float, ...]) -> None:
    for index in range(len(values)):
        target[start + index] = values[index]


@kernel
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@kernel
def divide(a: Vector, b: Vector) -> Vector:
    return a[0] / b[0], a[1] / b[1], a[2] / b[2]


@kernel
def absolute(a: Vector) -> Vector:
    return abs(a[0]), abs(a[1]), abs(a[2])


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@kernel
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@kernel
def compose(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation `b`, then `a`."""
    a_axis, b_axis = vector(a, 1), vector(b, 1)
    x, y, z = add(add(scale(b_axis, a[0]), scale(a_axis, b[0])), cross(a_axis, b_axis))
    return a[0] * b[0] - dot(a_axis, b_axis), x, y, z


@kernel
def rotate(q: Quaternion, a: Vector) -> Vector:
    """From the body's axes to the world's, for an attitude `q`."""
    axis = vector(q, 1)
    twist = scale(cross(axis, a), 2.0)
    return add(add(a, scale(twist, q[0])), cross(axis, twist))


@kernel
def unrotate(q: Quaternion, a: Vector) -> Vector:
    """From the world's axes to the body's."""
    return rotate(inverse(q), a)


@kernel
def from_rotation_vector(turn: Vector) -> Quaternion:
    """Good to 1e-11 for half a turn, and 1e-8 for a whole one.

    A series for a sixteenth of the angle, doubled, is faster than sin and cos, and vectorises.
    """
    squared = dot(turn, turn) / 32.0**2
    sinc = 1.0 - squared / 6.0 * (1.0 - squared / 20.0 * (1.0 - squared / 42.0))
    cosine = 1.0 - squared / 2.0 * (1.0 - squared / 12.0 * (1.0 - squared / 30.0))
    for _ in range(4):
        sinc, cosine = sinc * cosine, 1.0 - 2.0 * squared * sinc * sinc
        squared *= 4.0
    x, y, z = scale(turn, 0.5 * sinc)
    return cosine, x, y, z


@kernel
def to_rotation_vector(q: Quaternion) -> Vector:
    """The shorter way round."""
    axis = vector(q, 1)
    sine = max(norm(axis), 1e-12)
    return scale(axis, math.copysign(2.0 * math.atan2(sine, abs(q[0])) / sine, q[0]))


@kernel
def turned(q: Quaternion, turn: Vector) -> Quaternion:
    """The attitude `q` after a turn about its own axes."""
    return compose(q, from_rotation_vector(turn))


@kernel
def turn_between(start: Quaternion, end: Quaternion) -> Vector:
    """The turn about `start`'s own axes that leads to `end`."""
    return to_rotation_vector(compose(inverse(start), end))


@kernel
def levelled(q: Quaternion) -> Quaternion:
    """The nearest attitude with no roll or pitch."""
    length = math.sqrt(q[0] * q[0] + q[3] * q[3])
    if length < 1e-9:
        return 1.0, 0.0, 0.0, 0.0
    return q[0] / length, 0.0, 0.0, q[3] / length
