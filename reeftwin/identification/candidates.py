"""Pieces of a manoeuvre: drawing them at random, and rehearsing them on a twin."""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.ardusub import MOTORS, PWM_NEUTRAL
from reeftwin.core.arrays import Floats, Records
from reeftwin.core.spatial import UP
from reeftwin.core.tank import Tank
from reeftwin.identification.blocks import EARLIER_STEPS, FREE_START, WARM_UP_STEPS
from reeftwin.identification.open_water import Shots
from reeftwin.identification.signals import attitude_of
from reeftwin.twin import Twin
from reeftwin.twin.autopilot import PERIOD, SETPOINT, Limits
from reeftwin.twin.coasting import coasting_of
from reeftwin.twin.plan import LARGEST_PUSH, PLANNED, STEP_SECONDS, clearance
from reeftwin.twin.plant import Layout, TwinPlant
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import NO_NOISE

PIECE_STEPS = round(FREE_START.seconds / STEP_SECONDS)
LEAST_CLEARANCE = 0.3

_TICKS = round(STEP_SECONDS / PERIOD)
_LOWEST_HERTZ, _HIGHEST_HERTZ = 0.1, 1.5
_HEIGHT_RANGE = 0.15
# About what the default manoeuvre reaches, and well within what stops a flight.
_GREATEST_TILT = math.radians(21)
_GREATEST_SPEED = 0.5
_GREATEST_TURNS = 1.0
_LEAST_SPARE = 0.15  # Between where the vehicle would drift to rest and the fence.
_CLEAR_OF_WASH = 0.7  # From a wall, or in a narrow tank most of the room that it has.
_REACTION_SECONDS = _TIPPING_SECONDS = 0.3


def random_pieces(
    count: int, height: float, effort: float | Floats, rng: np.random.Generator
) -> Records:
    """(piece, step) setpoints: a steady course, under a sinusoidal push on each axis.

    `effort` scales the pushes, from 0 to 1.
    """
    limits, pieces = Limits(), np.zeros((count, PIECE_STEPS), SETPOINT)
    course = limits.speed * np.sqrt(rng.random(count)) * np.exp(math.tau * 1j * rng.random(count))
    pieces["surge"], pieces["sway"] = course.real[:, None], course.imag[:, None]
    pieces["yaw_rate"] = limits.yaw_rate * rng.uniform(-1, 1, (count, 1))
    # Half go to the highest or the lowest, since only long climbs show the drag in heave.
    pieces["height"] = height + _HEIGHT_RANGE * rng.uniform(-2, 2, (count, 1)).clip(-1, 1)
    hertz = _LOWEST_HERTZ * (_HIGHEST_HERTZ / _LOWEST_HERTZ) ** rng.random((count, 1, 6))
    turns = hertz * STEP_SECONDS * np.arange(PIECE_STEPS)[:, None] + rng.random((count, 1, 6))
    # Some axes get no push.
    sizes = effort * LARGEST_PUSH * rng.uniform(-0.3, 1, (count, 1, 6)).clip(0)
    pieces["push"] = sizes * np.sin(math.tau * turns)
    return pieces


def crossed(parents: Records, fresh: Records, rng: np.random.Generator) -> Records:
    """Each of `fresh`, with most of its setpoints taken from one of `parents` instead."""
    children = parents[rng.integers(len(parents), size=len(fresh))]
    for name in PLANNED:
        changed = rng.random(children[name][:, :1].shape) < 0.25
        children[name] = np.where(changed, fresh[name], children[name])
    children[0] = parents[0]
    return children


class Flown(NamedTuple):
    """Each world's flight through its piece."""

    shots: Shots
    """As a fit would see them, with a check at the start of each step."""
    excess: Floats
    """How far it went past its limits, or would coast past them: zero if it kept within them."""
    turns: Floats
    """About the vertical, since the rehearsal began."""


class Rehearsal:
    """A vehicle under its autopilot, whose next piece can be tried in many worlds at once."""

    def __init__(self, twin: Twin, tank: Tank, start: Floats, worlds: int) -> None:
        """`twin` must have its markers at its centre."""
        self._tank, self._coasting = tank, coasting_of(twin)
        self._walls = tank.model_copy(update={"floor": -1e3, "surface": 1e3, "tracked": None})
        self._wall_distance = min(_CLEAR_OF_WASH, 0.6 * float(clearance(start, self._walls)))
        self._plant = TwinPlant(twin, Scene(), worlds, np.random.default_rng(0), noise=NO_NOISE)
        pose = np.tile([*start, 1.0, 0.0, 0.0, 0.0], (worlds, 1, 1))
        self._plant.reset(np.arange(worlds), Layout(pose, np.empty((worlds, 0, 3))))
        self._before = self._plant.snapshot(0)
        self._earlier_pwm = np.full((EARLIER_STEPS, MOTORS), PWM_NEUTRAL)
        self._turns = 0.0

    def fly(self, pieces: Records, after: Flown | None = None) -> Flown:
        """One piece in each world, going on from the piece last kept, or `after` its own latest."""
        plant, simulation = self._plant, self._plant.simulation
        if after is None:
            plant.restore(self._before)
        pwm = np.empty((len(pieces), EARLIER_STEPS + PIECE_STEPS * _TICKS, MOTORS), np.float32)
        pwm[:, :EARLIER_STEPS] = after.shots.pwm[:, -EARLIER_STEPS:] if after else self._earlier_pwm
        states = [np.hstack([simulation.pose[:, 0], simulation.motion[:, 0]])]
        for tick in range(PIECE_STEPS * _TICKS):
            plant.drive(pieces[:, tick // _TICKS, None], PERIOD)
            pwm[:, EARLIER_STEPS + tick] = simulation.pwm[:, 0]
            if (tick + 1) % _TICKS == 0:
                states.append(np.hstack([simulation.pose[:, 0], simulation.motion[:, 0]]))
        poses, motions = np.split(np.stack(states, axis=1), [7], axis=2)
        shots = Shots(
            PIECE_STEPS * _TICKS,
            WARM_UP_STEPS,
            pwm,
            np.full(pwm.shape[:2], np.nan, np.float32),
            poses[:, 0].copy(),
            motions[:, 0].copy(),
            np.tile(np.arange(PIECE_STEPS, dtype=float) * _TICKS, (len(pieces), 1)),
            poses[:, :-1].copy(),
            np.zeros(3),
        )
        turns = (after.turns if after else self._turns) + motions[:, 1:, 5].sum(
            axis=1
        ) * STEP_SECONDS / math.tau
        return Flown(shots, self._excess(poses, motions, turns), turns)

    def keep(self, flown: Flown, world: int) -> None:
        """Go on from one world of the latest flight."""
        self._before = self._plant.snapshot(world)
        self._earlier_pwm = flown.shots.pwm[world, -EARLIER_STEPS:]
        self._turns = flown.turns[world]

    def _excess(self, poses: Floats, motions: Floats, turns: Floats) -> Floats:
        # The next piece must find the vehicle able to stop in time, and not about to tip.
        tipping = attitude_of(poses[:, -1]).apply(
            np.add(UP, _TIPPING_SECONDS * np.cross(motions[:, -1, 3:], UP))
        )
        tilts = np.arccos(attitude_of(poses).as_matrix()[..., 2, 2].clip(-1, 1))
        steepest = np.maximum(
            tilts.max(axis=1), np.arctan2(np.hypot(*tipping.T[:2]), tipping[:, 2])
        )
        level, heave = self._coasting
        speeds = np.abs(motions[..., :3])
        drift = np.dstack([level.distance(speeds[..., :2]), heave.distance(speeds[..., 2])])
        resting = poses[..., :3] + np.sign(motions[..., :3]) * (drift + _REACTION_SECONDS * speeds)
        room, spare = clearance(np.array([poses[..., :3], resting]), self._tank, tilts).min(axis=2)
        shares = (
            steepest / _GREATEST_TILT,
            2 - room / LEAST_CLEARANCE,
            2 - clearance(poses[..., :3], self._walls).min(axis=1) / self._wall_distance,
            2 - spare / _LEAST_SPARE,
            np.linalg.norm(motions[..., :3], axis=-1).max(axis=1) / _GREATEST_SPEED,
            np.abs(turns) / _GREATEST_TURNS,
        )
        return np.maximum(np.array(shares) - 1, 0).sum(axis=0)
