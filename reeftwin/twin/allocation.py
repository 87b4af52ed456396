"""From a wanted wrench to ArduSub's six sticks.

Each thruster's curve is inverted at the measured voltage, and the outputs are then projected onto
the sticks. Inverting axis by axis instead ignores the dead band, and makes yaw oscillate.
"""

from typing import NamedTuple

import numpy as np

from reeftwin.core.ardusub import FACTORS, MOTORS
from reeftwin.core.arrays import Floats, Record, Records
from reeftwin.core.jit import kernel
from reeftwin.core.mixer import HORIZONTAL_MOTORS, limit_group
from reeftwin.core.spatial import Vector, clamp, dot, vector
from reeftwin.twin.hydrodynamics import Wrench
from reeftwin.twin.thrusters import (
    MOUNTS,
    inflow_loss,
    installed_gain,
    output_for,
    sag_divisor,
    with_residual,
)
from reeftwin.twin.twin import Twin


class Allocation(NamedTuple):
    mounts: Records
    wrench_to_thrusts: Floats
    outputs_to_sticks: Floats
    sticks_to_outputs: Floats


def allocation_for(twin: Twin) -> Allocation:
    mounts, factors = MOUNTS[twin.frame], FACTORS[twin.frame]
    levers = mounts["lever"] + np.cross(twin.parameters["thruster_offset"], mounts["direction"])
    gains = [installed_gain(twin.record, motor) for motor in range(MOTORS)]
    thrusts_to_wrench = (
        with_residual(twin.record, np.hstack([mounts["direction"], levers])).T * gains
    )
    # An axis with no stick, as pitch on the standard frame, is left to itself.
    thrusts_to_wrench[~factors.any(axis=0)] = 0.0
    mixer = np.pad(factors, ((0, MOTORS - len(factors)), (0, 0)))
    return Allocation(mounts, np.linalg.pinv(thrusts_to_wrench), np.linalg.pinv(mixer), mixer)


@kernel
def allocate(
    vehicle: Record,
    allocation: Allocation,
    wrench: Wrench,
    flow: Vector,
    rate: Vector,
    voltage: float,
    output_limit: float,
    outputs: Floats,
    sticks: Floats,
) -> None:
    """Fill `sticks`, using `outputs` (8) as scratch. No motor is asked for over `output_limit`."""
    for motor in range(MOTORS):
        row = allocation.wrench_to_thrusts[motor]
        thrust = dot(vector(row), wrench.force) + dot(vector(row, 3), wrench.moment)
        loss = inflow_loss(vehicle, allocation.mounts[motor], thrust, flow, rate)
        # Near zero the loss outgrows the thrust, and making up for it would flip the sign.
        outputs[motor] = thrust + clamp(loss, -0.7 * abs(thrust), 0.7 * abs(thrust))
    # Sag goes with the thrust demanded; this solves for it from the thrust to be delivered.
    sag = 1.0 / max(2.0 - sag_divisor(vehicle, outputs), 0.25)
    for motor in range(MOTORS):
        outputs[motor] = output_for(vehicle, outputs[motor] * sag, voltage)
    # The sticks can't give every set of outputs, so the limit applies to what they do give.
    _multiply(allocation.outputs_to_sticks, outputs, sticks)
    _multiply(allocation.sticks_to_outputs, sticks, outputs)
    limit_group(outputs[:HORIZONTAL_MOTORS], output_limit)
    limit_group(outputs[HORIZONTAL_MOTORS:], output_limit)
    _multiply(allocation.outputs_to_sticks, outputs, sticks)


@kernel
def _multiply(matrix: Floats, values: Floats, product: Floats) -> None:
    for row in range(len(product)):
        total = 0.0
        for column in range(len(values)):
            total += matrix[row, column] * values[column]
        product[row] = total
