"""Identification manoeuvres, with attitude hold on: steps and multisines, or a designed plan."""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.spatial import levelled, quaternion, unrotate
from reeftwin.hil.control import Control
from reeftwin.hil.safety.stopping import Stopped
from reeftwin.twin.autopilot import SETPOINT
from reeftwin.twin.hydrodynamics import HULL_RADIUS
from reeftwin.twin.plan import Plan, Step, cruising_height, steer

DEFAULT_SECONDS = 90.0

_STEP_SECONDS = 2.5
_SPEEDS = (0.15, 0.4)
_YAW_RATES = (0.3, 0.78)
_HEIGHT_STEP = 0.15
_WALL_DISTANCE = HULL_RADIUS + 0.7
# Accelerations in m/s² and rad/s²: each multisine's RMS, and the steps in roll and pitch.
_MULTISINE = np.array([0.3, 0.3, 0.2, 1.4, 1.4, 1.2])
_TILT_STEP = 0.5
_FREQUENCIES = np.arange(8, 44).reshape(6, 6).T / 25
"""(axis, sine) in Hz. No two axes share one, so their effects can be told apart."""
_FADE_SECONDS = 1.0
_AT_THE_START, _LONGEST_APPROACH = 0.15, 60.0


class _Easing(NamedTuple):
    """Pushes fade from the first of each pair to nothing at the second."""

    tilt: tuple[float, float]
    room: tuple[float, float]


_UNREHEARSED = _Easing((math.radians(12), math.radians(25)), (0.35, 0.15))
_REHEARSED = _Easing((math.radians(21), math.radians(28)), (0.27, 0.12))


def excite(control: Control, seconds: float, seed: int) -> str:
    rng = np.random.default_rng(seed)
    middle = cruising_height(control.tank)
    control.hover(middle, seconds=4.0)
    phases = rng.uniform(0, math.tau, _FREQUENCIES.shape)
    setpoints = np.zeros((1, 1), SETPOINT)
    setpoint, start, step = setpoints[0, 0], control.now, -1
    while (elapsed := control.now - start) < seconds:
        if step < int(elapsed / _STEP_SECONDS):
            step += 1
            velocity = _next_velocity(control, rng)
            # Mostly unwinding the tether.
            turn = -1 if rng.uniform(-0.7, 0.7) < control.turns else 1
            yaw_rate = turn * rng.uniform(*_YAW_RATES) * (rng.random() < 0.7)
            height = middle + _HEIGHT_STEP * (-1) ** (step // 2)
            steps = np.array([0, 0, 0, *rng.choice([-_TILT_STEP, 0, _TILT_STEP], 2), 0])
        control.tick()
        waves = np.sin(math.tau * _FREQUENCIES * elapsed + phases).sum(axis=1) / math.sqrt(3)
        fade = min(elapsed, seconds - elapsed, _FADE_SECONDS) / _FADE_SECONDS
        setpoint["push"] = (_MULTISINE * waves + steps) * fade * _headroom(control, _UNREHEARSED)
        level = levelled(quaternion(control.pose, 3))
        setpoint["surge"], setpoint["sway"], _ = unrotate(level, velocity)
        setpoint["yaw_rate"], setpoint["height"] = yaw_rate, height
        control.fence.govern(setpoint, control.pose, control.motion, control.turns)
        control.follow(setpoints)
    control.hover(middle, seconds=3.0)
    return "the manoeuvre was finished"


def fly_plan(control: Control, plan: Plan, seconds: float) -> str:
    """Go to where `plan` starts, and fly its first `seconds`."""
    setpoints, first = np.zeros((1, 1), SETPOINT), plan.steps[0]
    setpoint = setpoints[0, 0]

    # A rehearsal is only as good as its twin.
    measured = plan.twin.has_measured("added_mass", "quadratic_drag", "linear_spin", "buoyancy")
    easing = _REHEARSED if measured else _UNREHEARSED

    def follow(step: Step) -> float:
        control.tick()
        astray = steer(step, control.pose, setpoint)
        setpoint["push"] *= _headroom(control, easing)
        control.fence.govern(setpoint, control.pose, control.motion, control.turns)
        control.follow(setpoints)
        return astray

    control.hover(first.position[2], seconds=4.0)
    waiting, start = first.at_rest(), control.now
    while follow(waiting) > _AT_THE_START:
        if control.now - start > _LONGEST_APPROACH:
            raise Stopped("the vehicle couldn't reach the plan's start; pilot it nearer first")
    start = control.now
    while (elapsed := control.now - start) < min(seconds, plan.seconds):
        follow(plan.step_at(elapsed))
    control.hover(first.position[2], seconds=3.0)
    return "the plan was flown"


def rehearse() -> None:
    """Load the kernels that only the manoeuvre uses, before the vehicle is armed."""
    unrotate(levelled(quaternion(np.eye(7)[3], 3)), (0.0, 0.0, 0.0))


def _next_velocity(control: Control, rng: np.random.Generator) -> tuple[float, float, float]:
    """Towards the further of two random places, in the world's axes."""
    usable = control.tank.usable
    low, high = np.array(usable.low[:2]), np.array(usable.high[:2])
    inset = np.minimum(_WALL_DISTANCE, (high - low) / 2)
    offsets = rng.uniform(low + inset, high - inset, (2, 2)) - control.pose[:2]
    offset = max(offsets, key=lambda each: float(each @ each))
    x, y = offset * rng.uniform(*_SPEEDS) / max(np.linalg.norm(offset), 0.5)
    return float(x), float(y), 0.0


def _headroom(control: Control, easing: _Easing) -> Floats:
    """The share of each push that is safe, which falls near the fence and with tilt."""
    room = (control.spare - easing.room[1]) / (easing.room[0] - easing.room[1])
    upright = (control.tilt - easing.tilt[1]) / (easing.tilt[0] - easing.tilt[1])
    # Turning swings the markers too, which looks like motion until a fit has placed them.
    turning = 0.4 + room
    return np.clip([room, room, room, min(upright, turning), min(upright, turning), turning], 0, 1)
