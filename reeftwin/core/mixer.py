"""ArduSub's mixer in MANUAL mode: six sticks to the PWM of each motor."""

import math

import numpy as np

from reeftwin.core.ardusub import FACTORS, MOTORS, PWM_NEUTRAL, PWM_SPAN, STICKS, Frame
from reeftwin.core.arrays import Floats
from reeftwin.core.jit import kernel
from reeftwin.core.spatial import clamp

HORIZONTAL_MOTORS = 4
_FORWARD, _UP = STICKS.index("forward"), STICKS.index("up")


def mix(sticks: Floats, frame: Frame = "heavy") -> Floats:
    """PWM in µs, shaped (..., 8), for `sticks` shaped (..., 6) in the order of `STICKS`."""
    rows = np.clip(np.asarray(sticks, dtype=float), -1.0, 1.0).reshape(-1, len(STICKS))
    rows[np.isnan(rows)] = 0.0
    pwm = np.empty((len(rows), MOTORS))
    _mix_rows(FACTORS[frame], rows, pwm)
    return pwm.reshape(*np.shape(sticks)[:-1], MOTORS)


@kernel
def _mix_rows(factors: Floats, sticks: Floats, pwm: Floats) -> None:
    for row in range(len(sticks)):
        outputs = pwm[row]
        for motor in range(MOTORS):
            outputs[motor] = 0.0
        for motor in range(len(factors)):
            for stick in range(factors.shape[1]):
                outputs[motor] += factors[motor, stick] * sticks[row, stick]
        if len(factors) == MOTORS:
            limit_group(outputs[:HORIZONTAL_MOTORS], 1.0)
            limit_group(outputs[HORIZONTAL_MOTORS:], 1.0)
        else:
            _limit_trailing_pair(factors, sticks[row], outputs)
        for motor in range(MOTORS):
            exact = PWM_NEUTRAL + PWM_SPAN * clamp(outputs[motor], -1.0, 1.0)
            # The firmware truncates; the margin keeps 1699.9999999999998 at 1700.
            outputs[motor] = math.floor(exact + 1e-6)


@kernel
def limit_group(outputs: Floats, limit: float) -> None:
    """Scale a group of motors down together, which keeps the direction of their demand."""
    peak = limit
    for output in outputs:
        peak = max(peak, abs(output))
    for motor in range(len(outputs)):
        outputs[motor] *= limit / peak


@kernel
def _limit_trailing_pair(factors: Floats, sticks: Floats, outputs: Floats) -> None:
    """On the standard frame, the trailing motors give up surge to the vertical ones."""
    excess = max(abs(sticks[_FORWARD]) - (1.0 - abs(sticks[_UP])), 0.0)
    for motor in range(HORIZONTAL_MOTORS):
        if factors[motor, _FORWARD] * sticks[_FORWARD] > 0.0:
            outputs[motor] -= excess
