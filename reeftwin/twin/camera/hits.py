"""Where a ray from the origin first meets a shape: how far along it, and the normal there.

A miss is infinitely far. The rays and the normals aren't of unit length.
"""

import math
from typing import NamedTuple

from reeftwin.core.jit import kernel
from reeftwin.core.spatial import ZERO, Vector, add, cross, dot, scale, subtract
from reeftwin.twin.camera.shapes import BOX, CAPSULE, ELLIPSOID, TRIANGLE

MISS = (math.inf, ZERO)


class Placed(NamedTuple):
    """A `SHAPE` in the camera's axes."""

    kind: int
    origin: Vector
    first: Vector
    second: Vector
    third: Vector
    radius: float


@kernel
def hit(shape: Placed, ray: Vector) -> tuple[float, Vector]:
    if shape.kind == BOX:
        return _box(shape, ray)
    if shape.kind == TRIANGLE:
        return _triangle(shape, ray)
    if shape.kind == ELLIPSOID:
        return _ellipsoid(shape, ray)
    return _rod(shape, ray)


@kernel
def _sphere(centre: Vector, radius: float, ray: Vector) -> tuple[float, Vector]:
    along, squared = dot(centre, ray), dot(ray, ray)
    spare = along * along - squared * (dot(centre, centre) - radius * radius)
    if spare < 0.0:
        return MISS
    far = (along - math.sqrt(spare)) / squared
    return (far, subtract(scale(ray, far), centre)) if far > 0.0 else MISS


@kernel
def _ellipsoid(shape: Placed, ray: Vector) -> tuple[float, Vector]:
    """It is a unit sphere, when measured in its own half-axes."""
    first = scale(shape.first, 1.0 / dot(shape.first, shape.first))
    second = scale(shape.second, 1.0 / dot(shape.second, shape.second))
    third = scale(shape.third, 1.0 / dot(shape.third, shape.third))
    centre = dot(shape.origin, first), dot(shape.origin, second), dot(shape.origin, third)
    far, (x, y, z) = _sphere(centre, 1.0, (dot(ray, first), dot(ray, second), dot(ray, third)))
    return far, add(add(scale(first, x), scale(second, y)), scale(third, z))


@kernel
def _rod(shape: Placed, ray: Vector) -> tuple[float, Vector]:
    """A capsule or a cylinder: its side, or else the end beyond which the ray would meet that."""
    base, axis, radius = shape.origin, shape.first, shape.radius
    length_squared = dot(axis, axis)
    if length_squared == 0.0:
        return _sphere(base, radius, ray)
    # Both without their parts along the axis.
    ray_share, base_share = dot(ray, axis) / length_squared, dot(base, axis) / length_squared
    across, offset = subtract(ray, scale(axis, ray_share)), subtract(base, scale(axis, base_share))
    along, squared = dot(offset, across), max(dot(across, across), 1e-18)
    spare = along * along - squared * (dot(offset, offset) - radius * radius)
    if spare < 0.0:
        return MISS
    far = (along - math.sqrt(spare)) / squared
    share = far * ray_share - base_share
    if 0.0 <= share <= 1.0:
        return (far, subtract(scale(across, far), offset)) if far > 0.0 else MISS
    end = 0.0 if share < 0.0 else 1.0
    if shape.kind == CAPSULE:
        return _sphere(add(base, scale(axis, end)), radius, ray)
    far = (end + base_share) / ray_share
    radial = subtract(scale(across, far), offset)
    if far > 0.0 and dot(radial, radial) <= radius * radius:
        return far, scale(axis, 2.0 * end - 1.0)
    return MISS


@kernel
def _box(shape: Placed, ray: Vector) -> tuple[float, Vector]:
    enters, leaves, normal = -math.inf, math.inf, ZERO
    for half in (shape.first, shape.second, shape.third):
        speed = dot(ray, half) + 1e-30
        middle, reach = dot(shape.origin, half) / speed, dot(half, half) / abs(speed)
        if middle - reach > enters:
            enters, normal = middle - reach, scale(half, -speed)
        leaves = min(leaves, middle + reach)
    return (enters, normal) if 0.0 < enters <= leaves else MISS


@kernel
def _triangle(shape: Placed, ray: Vector) -> tuple[float, Vector]:
    normal = cross(shape.first, shape.second)
    facing, swept = dot(ray, normal), cross(shape.origin, ray)
    first, second = dot(swept, shape.second) / facing, -dot(swept, shape.first) / facing
    far = dot(shape.origin, normal) / facing
    if first >= 0.0 and second >= 0.0 and first + second <= 1.0 and far > 0.0:
        return far, scale(normal, -facing)
    return MISS
