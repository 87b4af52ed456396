"""What the cameras measure, on their own clock."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.frames import quaternion_from_euler
from reeftwin.hil.virtual_tank.hidden import Hidden
from reeftwin.hil.virtual_tank.layout import Layout
from reeftwin.hil.virtual_tank.plant import Basin
from reeftwin.hil.virtual_tank.settings import TankSettings

_POSITION_NOISE, _ATTITUDE_NOISE = 0.002, np.radians(0.2)
_LONGEST_BURST = 4
_SKIPPED_SHARE = 0.25  # In the other bursts the frames come, without the vehicles.


class Capture(NamedTuple):
    number: int
    microseconds: int
    bodies: Floats
    """(body, 13) position in mm, rotation column by column, and residual. NaN for a lost one."""


class Cameras:
    def __init__(
        self, settings: TankSettings, hidden: Sequence[Hidden], layout: Layout, basin: Basin
    ) -> None:
        self.names = (*layout.tank.names_of("vehicle"), *layout.names)
        self.rate = settings.mocap_rate
        self.period = 1 / (self.rate * (1 + hidden[0].mocap_drift))
        """In the tank's seconds."""
        self.number = round(hidden[0].mocap_offset * self.rate)
        self.hidden_until = 0.0
        self.jump = np.zeros(3)
        """With `hidden_until`, of the first vehicle."""
        self._plants, self._objects = basin.plants, basin.objects[0, : len(layout.names)]
        self._mounts = [
            (
                each.twin.record["marker_offset"],
                quaternion_from_euler(np.radians(each.marker_rotation)),
            )
            for each in hidden
        ]
        self._poses = np.zeros((len(self.names), 7))
        self._poses[:, 3] = 1.0
        self._rng = np.random.default_rng([settings.seed, 2])
        self._random = random.Random(settings.seed)
        self._burst_chance = settings.lost_share / ((1 + _LONGEST_BURST) / 2)
        self._burst, self._skipping = 0, False

    def capture(self, now: float) -> Capture | None:
        """The next frame, unless it is skipped."""
        self.number += 1
        if not self._burst and self._random.random() < self._burst_chance:
            self._burst = self._random.randint(1, _LONGEST_BURST)
            self._skipping = self._random.random() < _SKIPPED_SHARE
        lost, self._burst = self._burst > 0, max(self._burst - 1, 0)
        if lost and self._skipping:
            return None
        self._place_markers(now)
        bodies = self._measure()
        bodies[: len(self._plants) * lost] = np.nan
        if now < self.hidden_until:
            bodies[0] = np.nan
        return Capture(self.number, round((self.number - 1) * 1e6 / self.rate), bodies)

    def _place_markers(self, now: float) -> None:
        """A frame falls between two steps of the plant, so its pose is carried forward."""
        for plant, marker, (offset, turn) in zip(
            self._plants, self._poses, self._mounts, strict=False
        ):
            ahead = min(now - plant.time, plant.time_step)
            attitude = plant.pose[3:].copy()
            mujoco.mju_quatIntegrate(attitude, plant.motion[3:], ahead)
            mujoco.mju_rotVecQuat(marker[:3], offset, attitude)
            marker[:3] += plant.pose[:3] + ahead * plant.motion[:3]
            mujoco.mju_mulQuat(marker[3:], attitude, turn)
        self._poses[len(self._plants) :, :3] = self._objects
        self._poses[0, :3] += self.jump

    def _measure(self) -> Floats:
        noise = self._rng.standard_normal(self._poses.shape)
        bodies = np.empty((len(noise), 13))
        bodies[:, :3] = 1000 * (self._poses[:, :3] + _POSITION_NOISE * noise[:, :3])
        bodies[:, 12] = 1.5 + 0.2 * noise[:, 6]
        # The inverse's rows are the rotation's columns.
        inverses = self._poses[:, 3:] * (1, -1, -1, -1)
        for body, inverse, turn in zip(bodies, inverses, noise[:, 3:6], strict=True):
            mujoco.mju_quatIntegrate(inverse, turn, _ATTITUDE_NOISE)
            mujoco.mju_quat2Mat(body[3:12], inverse)
        return bodies
