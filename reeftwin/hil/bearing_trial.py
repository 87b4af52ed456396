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
_WORST_TURN, _WORST_SCALE = math.radians(25), 1.6


def try_bearing(control: Control, navigator: Navigator) -> None:
    """Move to and fro with no feedback from the fixes, and raise unless they agree with
    the accelerometer."""
    start, height = control.now, float(control.pose[2])
    setpoints = np.zeros((1, 1), SETPOINT)
    while (phase := (control.now - start) / _PERIOD) < _CYCLES:
        control.tick()
        setpoints[...] = 0
        setpoints["surge"] = _SPEED * math.cos(math.tau * phase)
        setpoints["height"], setpoints["open_loop"] = height, True
        control.follow(setpoints)

    times, felt, fixes = np.array(navigator.compared.copy()).T
    kept = times.real > start
    # A velocity at the start, and a bias, add a parabola to the path that was felt.
    causes = np.column_stack([felt[kept], np.vander(times[kept] - start, 3)])
    scale, turn = cmath.polar(np.linalg.lstsq(causes, fixes[kept])[0][0])
    if not 1 / _WORST_SCALE < scale < _WORST_SCALE:
        raise Stopped("the fixes didn't move as the vehicle did; check which locator it carries")
    if abs(turn) > _WORST_TURN:
        raise Stopped(
            f"the fixes moved {abs(math.degrees(turn)):.0f}° off the vehicle's course; check its "
            "compass, and the bearing under [gps]"
        )
