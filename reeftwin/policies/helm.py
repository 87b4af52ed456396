"""From a policy's actions to the autopilot's setpoints, in the same way for every task.

A task steers on a level. The helm adds discrete actions, and either follows the terrain or, with
six degrees of freedom, leaves the climb, the roll and the pitch to the policy.
"""

import numpy as np
from gymnasium import spaces

from reeftwin.core.arrays import Floats, Ints, Records
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import heading_of, world_to_body
from reeftwin.core.spatial import UP
from reeftwin.policies.tasks.task import Task
from reeftwin.twin.autopilot import CLIMB_LIMIT, CLIMB_SECONDS
from reeftwin.twin.plant import WorldState

_FREED_AXES, _READINGS = 3, 6
_EARLY_DESCENT = 0.1  # Metres that the vehicle may sink ahead of falling ground.
_FREE_BAND = 0.15
_SLOWING = 0.3, 0.45  # Metres below the height for the ground ahead: where it slows, and stops.


class Helm:
    def __init__(self, task: Task) -> None:
        self._task, self._freed = task, task.settings.dof == 6
        self.ruled = task.settings.grab_rule
        if self.ruled and not task.scene.gripper:
            raise ReeftwinError("the grab rule is for a task with a gripper")
        self.size = task.action_size - self.ruled + _FREED_AXES * self._freed
        self.readings = _READINGS * self._freed
        """How many numbers it adds to an observation."""
        axes = np.eye(self.size)
        self.moves = np.vstack([0 * axes[0], np.hstack([-axes, axes]).reshape(-1, self.size)])
        """Each discrete action: keep still, then each axis's negative and positive limit."""

    @property
    def space(self) -> spaces.Box | spaces.Discrete:
        if self._task.settings.discrete:
            return spaces.Discrete(len(self.moves))
        return spaces.Box(-1.0, 1.0, (self.size,), np.float32)

    def continuous(self, actions: np.ndarray) -> Floats:
        """`actions` are shaped (world, agent, axis), or are discrete ones shaped (world, agent)."""
        if actions.ndim == 2:
            if not np.isin(actions, np.arange(len(self.moves))).all():
                raise ReeftwinError(f"an action is a whole number from 0 to {len(self.moves) - 1}")
            return self.moves[actions.astype(int)]
        if not np.isfinite(actions).all():
            raise ReeftwinError("the policy gave an action that is not finite")
        return np.clip(actions, -1.0, 1.0)

    def nearest_moves(self, actions: Floats) -> Ints:
        """The discrete actions that are most like continuous ones."""
        return np.square(actions[..., None, :] - self.moves).sum(axis=-1).argmin(axis=-1)

    def setpoints(self, actions: Floats, state: WorldState) -> Records:
        task, pose = self._task, state.estimated_pose
        setpoints = task.setpoints(actions[..., : task.action_size])
        if task.WORLD_AXES:
            heading = heading_of(pose) + setpoints["yaw_rate"] * task.STEP_SECONDS / 2
            own = (setpoints["surge"] + 1j * setpoints["sway"]) * np.exp(-1j * heading)
            setpoints["surge"], setpoints["sway"] = own.real, own.imag
        if self._freed:
            climb, roll, pitch = np.moveaxis(actions[..., task.action_size :], -1, 0)
            tilt = task.settings.limits.tilt
            setpoints["height"] = pose[..., 2] + climb * CLIMB_LIMIT * CLIMB_SECONDS
            setpoints["roll"], setpoints["pitch"] = roll * tilt, pitch * tilt
        elif not task.terrain.flat:
            self._follow_terrain(setpoints, state)
        return setpoints

    def with_readings(self, observations: Floats, state: WorldState) -> Floats:
        """With six degrees of freedom, add what the terrain follower and the attitude hold had."""
        if not self._freed:
            return observations
        pose, motion = state.estimated_pose, state.estimated_motion
        lean = world_to_body(pose[..., 3:], np.array(UP))[..., :2] / self._task.settings.limits.tilt
        climbs = self._following_climb(state), motion[..., 2] / CLIMB_LIMIT
        return np.dstack([observations, *climbs, lean, motion[..., 3:5]]).astype(np.float32)

    def completed(self, actions: Floats, state: WorldState) -> Floats:
        """The task's own `actions` as a policy's. With six degrees of freedom, they stay level and
        follow the terrain."""
        actions = actions[..., :-1] if self.ruled else actions
        if not self._freed:
            return actions
        climb = self._following_climb(state).clip(-1.0, 1.0)
        return np.dstack([actions, climb, 0 * climb, 0 * climb])

    def penalty(self, state: WorldState) -> Floats | float:
        """For straying from the working altitude, if the policy can."""
        if not self._freed:
            return 0.0
        task = self._task
        astray = np.maximum(np.abs(task.above_working_height(state.pose)) - _FREE_BAND, 0.0)
        return task.settings.altitude_penalty * task.STEP_SECONDS * np.minimum(astray, 1.0)

    def _follow_terrain(self, setpoints: Records, state: WorldState) -> None:
        """Also slow down where the ground rises faster than the vehicle can."""
        pose, around = state.estimated_pose, self._task.terrain.around
        velocity = (setpoints["surge"] + 1j * setpoints["sway"]) * np.exp(1j * heading_of(pose))
        aimed_at = around(pose[..., :2] + np.dstack([velocity.real, velocity.imag]) * CLIMB_SECONDS)
        short = setpoints["height"] + aimed_at - pose[..., 2]
        pace = np.interp(short, _SLOWING, (1.0, 0.0))
        setpoints["surge"] *= pace
        setpoints["sway"] *= pace
        setpoints["height"] += np.maximum(self._ground_ahead(state), aimed_at * (pace < 1))

    def _ground_ahead(self, state: WorldState) -> Floats:
        """The autopilot lags its height by `CLIMB_SECONDS`, so it is given that much ahead."""
        place, around = state.estimated_pose[..., :2], self._task.terrain.around
        ahead = place + state.estimated_motion[..., :2] * CLIMB_SECONDS
        return np.maximum(around(ahead), around(place) - _EARLY_DESCENT)

    def _following_climb(self, state: WorldState) -> Floats:
        wanted = self._task.working_height() + self._ground_ahead(state)
        wanted = wanted - state.estimated_pose[..., 2]
        return np.clip(wanted / (CLIMB_LIMIT * CLIMB_SECONDS), -3.0, 3.0)
