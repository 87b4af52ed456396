"""ArduSub's names and ranges."""

from typing import Literal

import numpy as np

from reeftwin.core.arrays import Floats

type Frame = Literal["heavy", "standard"]
"""The BlueROV2 Heavy (FRAME_CONFIG 2, eight thrusters) or the standard one (1, six)."""

MOTORS = 8
STICKS = ("forward", "lateral", "up", "roll", "pitch", "yaw")
"""Positive is forward, right, up, right side down, nose up and nose right."""

PWM_NEUTRAL = 1500.0
PWM_SPAN = 400.0

MANUAL = 19
"""The mode in which sticks go straight to the mixer."""

# The mixer's factors: a row for each motor, and a column for each stick.
_HORIZONTAL = [[-1, 1, 0, 0, 0, 1], [-1, -1, 0, 0, 0, -1], [1, 1, 0, 0, 0, -1], [1, -1, 0, 0, 0, 1]]
_VERTICAL = [[0, 0, -1, 1, -1, 0], [0, 0, -1, -1, -1, 0], [0, 0, -1, 1, 1, 0], [0, 0, -1, -1, 1, 0]]
FACTORS: dict[Frame, Floats] = {
    "heavy": np.array(_HORIZONTAL + _VERTICAL, dtype=float),
    "standard": np.array([*_HORIZONTAL, [0, 0, -1, 1, 0, 0], [0, 0, -1, -1, 0, 0]], dtype=float),
}
