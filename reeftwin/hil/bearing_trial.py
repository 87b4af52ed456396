"""A gentle trial, before a flight by underwater GPS: do the fixes move as the vehicle does?

At rest nothing shows a wrong bearing, a disturbed compass or another vehicle's locator, and each
would make the autopilot run away.
"""

import cmath
import math

import numpy as np

from reeftwin.hil.control import Control
from reeftwin.hil.links.navigator import Navigator
from reeftwin.hil.safety.stopping import Stopped
from reeftwin.twin.autopilot import SETPOINT

_SPEED, _PERIOD, _CYCLES = 0.2, 5.0, 2
_PERIOD_STEP = 1.4
_WORST_TURN, _WORST_SCALE = math.radians(25), 1.6


def try_bearing(control: Control, navigator: Navigator, index: int) -> None:
    """Move to and fro, with no feedback from the fixes. `index` is its place in the team."""
    start, height = control.now, float(control.pose[2])
    setpoints = np.zeros((1, 1), SETPOINT)
    while (surge := trial_surge(control.now - start, index)) is not None:
        control.tick()
        setpoints["surge"], setpoints["height"], setpoints["open_loop"] = surge, height, True
        control.follow(setpoints)
    compared = np.array(navigator.compared.copy())
    require_agreement(*compared[compared[:, 0].real > start].T)


def trial_surge(seconds: float, index: int) -> float | None:
    """None once it is over. Each vehicle has its own period, so that none passes for another."""
    slowness = _PERIOD_STEP**index
    phase = seconds / _PERIOD / slowness
    return _SPEED / slowness * math.cos(math.tau * phase) if phase < _CYCLES else None


def require_agreement(times: np.ndarray, felt: np.ndarray, fixes: np.ndarray) -> None:
    """Between the path that the accelerometer `felt` and the `fixes`, both as x + iy."""
    # A velocity at the start, and a bias, add a parabola to the path that was felt.
    causes = np.column_stack([felt, np.vander(times - times[0], 3)])
    scale, turn = cmath.polar(np.linalg.lstsq(causes, fixes)[0][0])
    if not 1 / _WORST_SCALE < scale < _WORST_SCALE:
        raise Stopped("the fixes didn't move as the vehicle did; check which locator it carries")
    if abs(turn) > _WORST_TURN:
        raise Stopped(
            f"the fixes moved {abs(math.degrees(turn)):.0f}° off the vehicle's course; check its "
            "compass, and the bearing under [gps]"
        )
