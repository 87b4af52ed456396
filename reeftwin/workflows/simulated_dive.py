"""A log of a simulated vehicle, as a tank's motion capture and telemetry would give it."""

import numpy as np
import pandas as pd

from reeftwin.core.ardusub import STICKS
from reeftwin.core.arrays import Floats
from reeftwin.core.files import Provenance
from reeftwin.core.mixer import mix
from reeftwin.datasets.run import COLUMNS, Run, RunInfo
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.autopilot import PERIOD, SETPOINT, Autopilot
from reeftwin.twin.estimator import Estimator
from reeftwin.twin.sensors import Noise, Sensors
from reeftwin.twin.simulation import Simulation

_PUSH_SECONDS = 0.8
_PUSH_SIZES = (0.45, 0.45, 0.45, 0.15, 0.2, 0.25)


def simulated_dive(
    vehicle: Twin, name: str, seconds: float, seed: int, outside: Floats | None = None
) -> Run:
    """Push the sticks about at random, on top of an autopilot that keeps the vehicle upright.

    `outside` has a force and a moment for each time step.
    """
    rng = np.random.default_rng(seed)
    simulation = Simulation(vehicle)
    sensors = Sensors(simulation, Noise(), rng)
    published = load_twin(frame=vehicle.frame)
    estimator, autopilot = Estimator(published, (1, 1)), Autopilot(published, (1, 1))
    hover = np.zeros((1, 1), SETPOINT)
    hover["height"] = simulation.pose[..., 2]

    time = np.arange(0, seconds, PERIOD)
    pushes = rng.uniform(-1, 1, (int(seconds / _PUSH_SECONDS) + 1, len(STICKS))) * _PUSH_SIZES
    rows: dict[str, list[np.ndarray]] = {"pose": [], "pwm": []}
    for step, push in enumerate(pushes[(time / _PUSH_SECONDS).astype(int)]):
        simulation.outside[:] = 0.0 if outside is None else outside[step]
        pose = sensors.motion_capture()
        estimator.update(PERIOD, pose, sensors.gyro())
        pwm = mix(autopilot.sticks(hover, estimator, simulation.voltage) + push, vehicle.frame)
        simulation.step(pwm)
        rows["pose"].append(pose[0, 0])
        rows["pwm"].append(pwm[0, 0])

    streams = {
        stream: pd.DataFrame(
            np.column_stack([time, time, values]), columns=["time", "raw_time", *COLUMNS[stream]]
        )
        for stream, values in rows.items()
    }
    made_by = Provenance(command="demo", seed=seed)
    return Run(name, RunInfo(made_by=made_by, frame=vehicle.frame, simulated=True), streams)
