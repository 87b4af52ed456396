import numpy as np
import pytest

from reeftwin.twin import load_twin


@pytest.fixture(scope="session")
def neutral():
    """Von Benzon's vehicle, with no net buoyancy."""
    return load_twin("von-benzon").with_parameters(net_buoyancy=0)


@pytest.fixture(scope="session")
def run():
    """Step under constant PWM, and return the first vehicle's pose and motion after each step."""

    def run(simulation, seconds, pwm=1500.0):
        poses, motions = [], []
        for _ in range(round(seconds / simulation.time_step)):
            simulation.step(np.broadcast_to(pwm, simulation.thrusts.shape))
            poses.append(simulation.pose[0, 0].copy())
            motions.append(simulation.motion[0, 0].copy())
        return np.array(poses), np.array(motions)

    return run
