"""From channels to the motors' outputs, in MANUAL.

This is not the mixer that policies train with, so that a mistake in that one shows in the tank.
"""

import numpy as np

from reeftwin.core.ardusub import FACTORS, MOTORS, PWM_NEUTRAL, PWM_SPAN, Frame
from reeftwin.hil.virtual_tank.ardusub.inputs import NEUTRAL, STICK_CHANNELS
from reeftwin.hil.virtual_tank.ardusub.parameters import DEFAULTS, DIRECTIONS

_SILENCE_AFTER_ARMING = 0.5


def directions(parameters: dict[str, float]) -> list[int]:
    return [-1 if parameters[name] < 0 else 1 for name in DIRECTIONS]


def motor_outputs(
    channels: list[int], frame: Frame, parameters: dict[str, float], armed_for: float
) -> list[int]:
    """PWM for each of the frame's motors, with MOT_n_DIRECTION applied."""
    factors = FACTORS[frame]
    if armed_for < _SILENCE_AFTER_ARMING:
        return [NEUTRAL] * len(factors)
    pitch, roll, up, yaw, forward, lateral = (
        _clip((pwm - PWM_NEUTRAL) / PWM_SPAN, 1.0) for pwm in channels[:STICK_CHANNELS]
    )
    yaw *= parameters["ACRO_YAW_P"] / DEFAULTS["ACRO_YAW_P"]
    spooled = (armed_for - _SILENCE_AFTER_ARMING) / max(parameters["MOT_SPOOL_TIME"], 0.05)
    up = _clip(up, spooled)
    outputs = factors @ (forward, lateral, up, roll, pitch, yaw)
    if len(factors) == MOTORS:
        for group in (outputs[:4], outputs[4:]):
            group /= max(1.0, *map(abs, group.tolist()))
    else:
        limit = max(1.0 - parameters["MOT_FV_CPLNG_K"] * abs(up), 0.0)
        outputs -= np.maximum(factors[:, 0] * forward - limit, 0.0)
    # The margin keeps 1699.9999999999998 at 1700.
    return [
        int(PWM_NEUTRAL + PWM_SPAN * direction * _clip(output, 1.0) + 1e-6)
        for output, direction in zip(outputs.tolist(), directions(parameters), strict=False)
    ]


def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
