"""The ray caster. Each shape is tried only on the pixels of its box on the screen.

The camera looks along its x axis, with y to the left and z up, and a pixel's ray has an x of one.
So the distance along a ray is its depth. The buffers hold its inverse, which for a plane is linear
across the image.
"""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Floats, Ints, Record, Records
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import (
    Quaternion,
    Vector,
    absolute,
    add,
    compose,
    dot,
    inverse,
    norm,
    quaternion,
    rotate,
    scale,
    subtract,
    vector,
)
from reeftwin.twin.camera.hits import Placed, hit
from reeftwin.twin.camera.shapes import BOX, ELLIPSOID, PLANE, TRIANGLE, WORLD

_NEAREST = 1e-3
_NOTHING = -1
# Transmission is looked up, since three exponentials would cost more than all the rest.
_RANGE_STEP, _RANGE_STEPS = 0.04, 512


class Lens(NamedTuple):
    lefts: Floats
    ups: Floats
    """The y of each column's rays and the z of each row's, as 32-bit floats."""
    lengths: Floats
    """Of each pixel's ray, row by row."""


class Images(NamedTuple):
    """Each is shaped (..., row, column), and `colour` has red, green and blue after that."""

    colour: np.ndarray
    depth: np.ndarray
    """Metres along the camera's axis, and infinite in open water."""
    classes: np.ndarray


class Buffers(NamedTuple):
    nearness: Floats
    facing: Floats
    """The cosine to the sun."""
    shape: Ints
    """With the two above, for each pixel."""
    transmission: Floats

    @classmethod
    def for_lens(cls, lens: Lens) -> Buffers:
        nearness, facing = np.zeros((2, len(lens.lengths)), np.float32)
        shape = np.zeros(len(lens.lengths), np.int32)
        return cls(nearness, facing, shape, np.empty((_RANGE_STEPS, 3), np.float32))


@kernel
def draw(
    shapes: Records,
    eyes: Floats,
    worlds: Ints,
    carriers: Floats,
    own: Ints,
    optics: Records,
    lens: Lens,
    buffers: Buffers,
    images: Images,
) -> None:
    """An image from each of `eyes`, of the `carriers` of its world but for its `own`."""
    for view in range(len(eyes)):
        eye, world = eyes[view], worlds[view]
        to_camera = inverse(quaternion(eye, 3))
        sun = rotate(to_camera, vector(optics[world].sun))
        for pixel in range(len(buffers.shape)):
            buffers.nearness[pixel], buffers.shape[pixel] = 0.0, _NOTHING
        for index in range(len(shapes)):
            shape = shapes[index]
            place, turn = scale(vector(eye), -1.0), to_camera
            if shape.carrier != WORLD:
                carrier = carriers[world, shape.carrier]
                if shape.carrier == own[view] or math.isnan(carrier[0]):
                    continue
                place, turn = add(place, vector(carrier)), compose(turn, quaternion(carrier, 3))
            placed = _placed(shape, rotate(to_camera, place), turn)
            if shape.kind == PLANE:
                _draw_plane(placed, index, sun, lens, buffers)
            else:
                _draw_solid(placed, index, sun, lens, buffers)
        _develop(shapes, optics[world], lens, buffers, images, view)


@kernel
def _placed(shape: Record, place: Vector, turn: Quaternion) -> Placed:
    return Placed(
        shape.kind,
        add(place, rotate(turn, vector(shape.origin))),
        rotate(turn, vector(shape.vectors)),
        rotate(turn, vector(shape.vectors, 3)),
        rotate(turn, vector(shape.vectors, 6)),
        shape.radius,
    )


@kernel
def _draw_plane(plane: Placed, index: int, sun: Vector, lens: Lens, buffers: Buffers) -> None:
    offset = dot(plane.origin, plane.first)
    if offset >= 0.0:
        return
    ahead, left, up = scale(plane.first, 1.0 / offset)
    slope, facing, columns = np.float32(left), np.float32(dot(plane.first, sun)), len(lens.lefts)
    for row in range(len(lens.ups)):
        middle = np.float32(ahead + up * lens.ups[row])
        if middle + abs(slope) * lens.lefts[0] <= 0.0:
            continue
        for column in range(columns):
            # Unsigned, or the check for a negative index would keep this from being vectorised.
            pixel = np.uint64(row * columns + column)
            nearness = middle + slope * lens.lefts[column]
            nearer = nearness > buffers.nearness[pixel]
            buffers.nearness[pixel] = nearness if nearer else buffers.nearness[pixel]
            buffers.facing[pixel] = facing if nearer else buffers.facing[pixel]
            buffers.shape[pixel] = np.int32(index) if nearer else buffers.shape[pixel]


@kernel
def _draw_solid(shape: Placed, index: int, sun: Vector, lens: Lens, buffers: Buffers) -> None:
    low, high = _bounds(shape)
    if high[0] < _NEAREST:
        return
    depths = max(low[0], _NEAREST), high[0]
    first_row, last_row = _span(low[2], high[2], depths, lens.ups)
    first_column, last_column = _span(low[1], high[1], depths, lens.lefts)
    for row in range(first_row, last_row + 1):
        for column in range(first_column, last_column + 1):
            depth, normal = hit(shape, (1.0, float(lens.lefts[column]), float(lens.ups[row])))
            pixel = row * len(lens.lefts) + column
            if depth * buffers.nearness[pixel] < 1.0:
                buffers.nearness[pixel], buffers.shape[pixel] = 1.0 / depth, index
                buffers.facing[pixel] = dot(normal, sun) / norm(normal)


@kernel
def _bounds(shape: Placed) -> tuple[Vector, Vector]:
    """The corners of a box around `shape`, along the camera's axes."""
    if shape.kind in (BOX, ELLIPSOID):
        centre = shape.origin
        reach = add(add(absolute(shape.first), absolute(shape.second)), absolute(shape.third))
    elif shape.kind == TRIANGLE:  # That of its parallelogram.
        centre = add(shape.origin, scale(add(shape.first, shape.second), 0.5))
        reach = scale(add(absolute(shape.first), absolute(shape.second)), 0.5)
    else:
        centre = add(shape.origin, scale(shape.first, 0.5))
        reach = add(scale(absolute(shape.first), 0.5), (shape.radius, shape.radius, shape.radius))
    return subtract(centre, reach), add(centre, reach)


@kernel
def _span(low: float, high: float, depths: tuple[float, float], rays: Floats) -> tuple[int, int]:
    """The first and the last of the evenly falling `rays` that can pass between two sides."""
    least, most = min(low / depths[0], low / depths[1]), max(high / depths[0], high / depths[1])
    pitch, count = float(rays[0] - rays[1]), float(len(rays))
    first = math.ceil(min(max((rays[0] - most) / pitch - 0.01, 0.0), count))
    return first, math.floor(max(min((rays[0] - least) / pitch + 0.01, count - 1.0), -1.0))


@kernel
def _develop(
    shapes: Records, optics: Record, lens: Lens, buffers: Buffers, images: Images, view: int
) -> None:
    for channel in range(3):
        each_step, passed = math.exp(-optics.attenuation[channel] * _RANGE_STEP), 1.0
        for step in range(_RANGE_STEPS - 1):
            buffers.transmission[step, channel] = passed
            passed *= each_step
        buffers.transmission[_RANGE_STEPS - 1, channel] = 0.0
    light, veil = scale(vector(optics.light), 255.0), scale(vector(optics.veil), 255.0)
    ambient, pixels = optics.ambient, len(lens.lengths)
    colours, depths, classes = images.colour.flat, images.depth.flat, images.classes.flat
    latest, label, lit = _NOTHING, 0, (0.0, 0.0, 0.0)
    for pixel in range(pixels):
        at, depth = view * pixels + pixel, np.float32(1.0) / buffers.nearness[pixel]
        if buffers.shape[pixel] != latest:
            latest = buffers.shape[pixel]
            label = shapes[latest].label if latest != _NOTHING else 0
            colour = vector(shapes[latest].colour) if latest != _NOTHING else lit
            lit = (colour[0] * light[0], colour[1] * light[1], colour[2] * light[2])
        depths[at], classes[at] = depth, label
        shade = ambient + (1.0 - ambient) * max(buffers.facing[pixel], 0.0)
        far = np.uint32(min(depth * lens.lengths[pixel] / _RANGE_STEP + 0.5, _RANGE_STEPS - 1.0))
        for channel in range(3):
            seen = buffers.transmission[far, channel] * (shade * lit[channel] - veil[channel])
            colours[3 * at + channel] = np.uint8(min(veil[channel] + seen + 0.5, 255.0))
