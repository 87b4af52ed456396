"""ArduSub's names and ranges."""

from typing import Literal, TypeAlias

Frame: TypeAlias = Literal["heavy", "standard"]
"""The BlueROV2 Heavy (FRAME_CONFIG 2, eight thrusters) or the standard one (1, six)."""

MOTORS = 8
STICKS = ("forward", "lateral", "up", "roll", "pitch", "yaw")
"""Positive is forward, right, up, right side down, nose up and nose right."""

PWM_NEUTRAL = 1500.0
PWM_SPAN = 400.0
