"""The one force model, which both the MuJoCo twin and the fit step."""

import math

from reeftwin.core.arrays import Floats, Record, Records
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import ZERO, Vector, scale
from reeftwin.twin.hydrodynamics import (
    Water,
    Wrench,
    acceleration,
    combined,
    flow_velocity,
    submerged_share,
)
from reeftwin.twin.state import State
from reeftwin.twin.thrusters import thrust_wrench

TIME_STEP = 0.02
OPEN_WATER = Water(ZERO, math.inf)
NO_WRENCH = Wrench(ZERO, ZERO)


@kernel
def powered_acceleration(
    vehicle: Record,
    mounts: Records,
    thrusts: Floats,
    state: State,
    water: Water,
    outside: Wrench,
    seconds: float,
) -> tuple[Vector, Vector]:
    """`hydrodynamics.acceleration` under the motors' bollard `thrusts` and an `outside` wrench."""
    thrust = thrust_wrench(vehicle, mounts, thrusts, flow_velocity(state, water), state.rate)
    wetted = submerged_share(state, water)
    thrust = Wrench(scale(thrust.force, wetted), scale(thrust.moment, wetted))
    return acceleration(vehicle, state, water, combined(thrust, outside), seconds)
