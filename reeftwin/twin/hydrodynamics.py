"""Fossen's model of a body in water, about its centre of gravity.

    M ν̇ + C(ν) ν + D(ν) ν + g = τ

ν is the velocity through the water in the body's axes. A uniform, steady current drops out of the
equation in these terms. M holds the added mass, and is diagonal.
"""

import math
from typing import NamedTuple

from reeftwin.core.arrays import Record
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import (
    UP,
    Vector,
    absolute,
    add,
    clamp,
    cross,
    divide,
    dot,
    multiply,
    rotate,
    scale,
    subtract,
    unrotate,
    vector,
)
from reeftwin.twin.state import State

GRAVITY = 9.81
HULL = (0.457, 0.575, 0.254)
"""Length, width and height, in metres."""
HULL_RADIUS = math.hypot(HULL[0], HULL[1]) / 2


class Water(NamedTuple):
    current: Vector
    surface: float
    """Its height; infinite in open water."""


class Wrench(NamedTuple):
    """In the body's axes, about the centre of gravity."""

    force: Vector
    moment: Vector


@kernel
def combined(a: Wrench, b: Wrench) -> Wrench:
    return Wrench(add(a.force, b.force), add(a.moment, b.moment))


@kernel
def flow_velocity(state: State, water: Water) -> Vector:
    """The hull's velocity through the water, in its own axes."""
    return unrotate(state.attitude, subtract(state.velocity, water.current))


@kernel
def submerged_share(state: State, water: Water) -> float:
    return clamp(0.5 + (water.surface - state.position[2]) / HULL[2], 0.0, 1.0)


@kernel
def total_mass(vehicle: Record) -> Vector:
    return add(vector(vehicle.added_mass), (vehicle.mass, vehicle.mass, vehicle.mass))


@kernel
def total_inertia(vehicle: Record) -> Vector:
    return add(vector(vehicle.inertia), vector(vehicle.added_inertia))


class Damping(NamedTuple):
    wrench: Wrench
    """−D(ν) ν"""
    linear: Vector
    angular: Vector
    """With `linear`, the diagonal of D(ν)."""


@kernel
def damping(vehicle: Record, flow: Vector, rate: Vector) -> Damping:
    """Each axis's drag acts at its own centre, on the flow there, so it never adds energy."""
    surge_y, surge_z, sway_x = vector(vehicle.drag_centre)
    sway_z, heave_x, heave_y = vector(vehicle.drag_centre, 3)
    # The moment for a unit of force along each axis.
    levers = (0.0, surge_z, -surge_y), (-sway_z, 0.0, sway_x), (heave_y, -heave_x, 0.0)
    flow = add(flow, (dot(levers[0], rate), dot(levers[1], rate), dot(levers[2], rate)))
    linear = add(
        vector(vehicle.linear_drag), multiply(vector(vehicle.quadratic_drag), absolute(flow))
    )
    angular = add(
        vector(vehicle.linear_spin_drag),
        multiply(vector(vehicle.quadratic_spin_drag), absolute(rate)),
    )
    force, moment = scale(multiply(linear, flow), -1.0), scale(multiply(angular, rate), -1.0)
    for axis in range(3):
        moment = add(moment, scale(levers[axis], force[axis]))
        angular = add(angular, scale(multiply(levers[axis], levers[axis]), linear[axis]))
    return Damping(Wrench(force, moment), linear, angular)


@kernel
def coriolis(vehicle: Record, flow: Vector, rate: Vector) -> Wrench:
    """−C(ν) ν. `munk` scales the added mass's difference between the axes, in the force as well
    as in the moment, so that these terms do no work at any value."""
    mass = total_mass(vehicle)
    mean_mass = (mass[0] + mass[1] + mass[2]) / 3.0
    momentum = add(
        scale(multiply(mass, flow), vehicle.munk), scale(flow, mean_mass * (1.0 - vehicle.munk))
    )
    angular_momentum = multiply(total_inertia(vehicle), rate)
    return Wrench(cross(momentum, rate), add(cross(momentum, flow), cross(angular_momentum, rate)))


@kernel
def restoring(vehicle: Record, state: State, water: Water) -> Wrench:
    """−g: weight, and buoyancy at its centre."""
    up = unrotate(state.attitude, UP)
    weight = vehicle.mass * GRAVITY
    buoyancy = (weight + vehicle.net_buoyancy) * submerged_share(state, water)
    moment = cross(vector(vehicle.buoyancy_centre), scale(up, buoyancy))
    return Wrench(scale(up, buoyancy - weight), moment)


@kernel
def passive_wrench(vehicle: Record, state: State, water: Water) -> Wrench:
    """All that acts on an unpowered vehicle: −C(ν) ν − D(ν) ν − g."""
    flow = flow_velocity(state, water)
    resistance = damping(vehicle, flow, state.rate).wrench
    return combined(
        combined(coriolis(vehicle, flow, state.rate), resistance), restoring(vehicle, state, water)
    )


@kernel
def acceleration(
    vehicle: Record, state: State, water: Water, applied: Wrench, seconds: float
) -> tuple[Vector, Vector]:
    """The linear acceleration in the world's axes and the angular one in the body's.

    `applied` is thrust and any outside wrench. Damping is implicit over a step of `seconds`, so
    that stiff values stay stable: (M + seconds · diag D) ν̇ = τ − C ν − D ν − g.
    """
    flow = flow_velocity(state, water)
    _, drag, spin_drag = damping(vehicle, flow, state.rate)
    net = combined(passive_wrench(vehicle, state, water), applied)
    linear = divide(net.force, add(total_mass(vehicle), scale(drag, seconds)))
    angular = divide(net.moment, add(total_inertia(vehicle), scale(spin_drag, seconds)))
    return rotate(state.attitude, add(linear, cross(state.rate, flow))), angular
