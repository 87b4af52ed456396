"""The limits that a flight keeps to."""

import math

import pydantic

from reeftwin.core.files import Settings


class SafetyLimits(Settings):
    """Past any of these, the vehicle is stopped."""

    speed: pydantic.PositiveFloat = 0.8
    tilt: float = pydantic.Field(default=math.radians(45), gt=0, le=math.pi / 2)
    tether_turns: float = pydantic.Field(default=3.0, ge=1)
    """Net turns about the vertical since arming."""
    low_voltage: pydantic.NonNegativeFloat = 13.0


LEAST_TRACKING_RATE = 8.0
LONGEST_LATENCY = 0.1
PILOT_TIMEOUT = 0.5

COAST_AFTER = 0.22
"""Seconds without a pose, a gyro sample or an action, after which the sticks go to neutral."""
COAST_AFTER_LOSS = 0.15
"""The same, once motion capture itself says that it has lost the vehicle."""
STOP_AFTER = 0.5
"""Seconds without one of those, after which the vehicle is disarmed."""
