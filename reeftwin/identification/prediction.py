"""What the MuJoCo twin, and the constant-velocity baseline, predict for windows."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats
from reeftwin.core.tank import Tank
from reeftwin.identification.signals import attitude_of
from reeftwin.identification.starts import starting_states
from reeftwin.identification.windows import Windows
from reeftwin.twin import Twin
from reeftwin.twin.scene import Scene
from reeftwin.twin.simulation import Simulation
from reeftwin.twin.thrusters import MOUNTS


class Prediction(NamedTuple):
    """Of the tracked body, at each of the windows' checks."""

    poses: Floats
    """(window, check, 7)"""
    velocities: Floats
    """(window, check, 6): u, v, w, p, q and r."""


def twin_prediction(twin: Twin, windows: Windows, tank: Tank | None) -> Prediction:
    simulation = Simulation(twin, len(windows.start), Scene(tank), windows.time_step)
    pose, motion = simulation.pose[:, 0], simulation.motion[:, 0]
    pose[:], motion[:] = starting_states(twin.record, MOUNTS[twin.frame], windows)
    voltage = np.nan_to_num(windows.voltage, nan=twin.record["voltage"])
    poses, motions = [], []
    for column, step in enumerate(range(-windows.earlier_steps, windows.steps)):
        simulation.voltage[:, 0] = voltage[:, column]
        advance = simulation.warm if step < 0 else simulation.step
        advance(windows.pwm[:, None, column])
        if step + 1 in windows.check_steps:
            poses.append(pose.copy())
            motions.append(motion.copy())
    at_marker = _at_marker(np.stack(poses, 1), np.stack(motions, 1), twin.record["marker_offset"])
    velocities = at_marker.velocities
    swing = np.cross(velocities[..., 3:], twin.record["velocity_offset"])
    velocities[windows.velocity_logged, :, :3] += swing[windows.velocity_logged]
    return at_marker


def constant_velocity_prediction(windows: Windows) -> Prediction:
    """The vehicle keeps its velocity and rate in its own axes, so that a turn goes on."""
    attitude = attitude_of(windows.start_pose)
    velocity = attitude.apply(windows.start_motion[:, :3], inverse=True)
    rate = windows.start_motion[:, 3:]
    half_turn = Rotation.from_rotvec(rate * windows.time_step / 2)
    position, poses = windows.start_pose[:, :3], []
    for step in range(windows.steps):
        attitude = attitude * half_turn
        position = position + attitude.apply(velocity) * windows.time_step
        attitude = attitude * half_turn
        if step + 1 in windows.check_steps:
            poses.append(np.hstack([position, attitude.as_quat(scalar_first=True)]))
    return Prediction(np.stack(poses, 1), np.stack([np.hstack([velocity, rate])] * len(poses), 1))


def _at_marker(poses: Floats, motions: Floats, offset: Floats) -> Prediction:
    attitude = attitude_of(poses)
    poses[..., :3] += attitude.apply(np.broadcast_to(offset, poses[..., :3].shape).copy())
    motions[..., :3] = attitude.apply(motions[..., :3], inverse=True)
    motions[..., :3] += np.cross(motions[..., 3:], offset)
    return Prediction(poses, motions)
