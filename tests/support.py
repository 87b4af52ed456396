"""Simulated logs, made without any of the code that reads them back."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from reeftwin.core.files import Provenance
from reeftwin.core.mixer import mix
from reeftwin.datasets.run import COLUMNS, Run, RunInfo
from reeftwin.twin.simulation import Simulation

POSE = list(COLUMNS["pose"])


def simulated_log(
    twin, seconds=20, *, rate=10, seed=0, voltage=None, effort=0.5, push=(0, 0, 0), jitter=0.0
):
    """A table with every column, of `twin` in open water under sticks that change at 10 Hz.

    `push` is a steady force in the world's axes. `jitter` is noise in each step's sticks.
    """
    steps_per_second = max(rate, 50)
    simulation = Simulation(twin, time_step=1 / steps_per_second)
    if voltage is not None:
        simulation.voltage[:] = voltage
    rng = np.random.default_rng(seed)
    frequency, phase = rng.uniform(0.3, 2.5, (3, 6)), rng.uniform(0, 2 * np.pi, (3, 6))
    amplitude = effort * np.array([0.2, 0.2, 0.16, 0.06, 0.06, 0.1])
    steps = np.arange(round(seconds * steps_per_second) + 1)
    held = steps // (steps_per_second // 10) / 10
    sticks = amplitude * np.sin(frequency * held[:, None, None] + phase).sum(axis=1)
    sticks += rng.normal(0, jitter, sticks.shape)
    pwm = mix(sticks)
    states = []
    for command in pwm:
        states.append(np.append(simulation.pose, simulation.motion))
        if any(push):
            simulation.outside[0, 0, :3] = rotations(simulation.pose[0, 0, 3:]).inv().apply(push)
        simulation.step(command)

    position, quaternion, velocity, spin = np.split(np.array(states), [3, 7, 10], axis=1)
    attitude, offset = rotations(quaternion), np.array(twin.parameters["marker_offset"])
    position = position + attitude.apply(offset)
    velocity = attitude.inv().apply(velocity) + np.cross(spin, offset)
    names = [name for stream in ("pose", "velocity", "pwm", "sticks") for name in COLUMNS[stream]]
    log = pd.DataFrame(
        np.hstack([position, quaternion, velocity, spin, pwm, sticks]), columns=names
    )
    log = log.assign(time=steps / steps_per_second, voltage=simulation.voltage.item())
    return log.iloc[:: steps_per_second // rate].reset_index(drop=True)


def run_of(log, streams=("pose", "velocity", "pwm"), name="dive", **info):
    """A run with only some of a log's streams."""
    tables = {stream: log[["time", *COLUMNS[stream]]].copy() for stream in streams}
    return Run(name, RunInfo(made_by=Provenance(command="test", versions={}), **info), tables)


def rotations(quaternions):
    return Rotation.from_quat(np.array(quaternions), scalar_first=True)
