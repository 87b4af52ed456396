import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.core.tank import Tank
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import Noise, Sensors
from reeftwin.twin.simulation import Simulation

WORLDS = 1000
HEADING_LEFT_ROLLED_60 = Rotation.from_euler("ZX", (90, 60), degrees=True)
NOISE = Noise(
    position=0.001,
    attitude=0.002,
    velocity=0.003,
    gyro=0.004,
    depth=0.005,
    altitude=0.006,
    acoustic_range=0.007,
)


@pytest.fixture(scope="module")
def simulation(neutral):
    tank = Tank(x=(-3, 3), y=(-3, 3), floor=-1, surface=2)
    return Simulation(neutral.with_parameters(marker_offset=(0.2, 0, 0)), WORLDS, Scene(tank))


@pytest.fixture
def sensors(simulation):
    simulation.pose[:] = (1, 2, 0.25, *HEADING_LEFT_ROLLED_60.as_quat(scalar_first=True))
    simulation.motion[:] = (0, 0.3, 0.2, 0.1, -0.2, 0.3)
    return Sensors(simulation, NOISE, np.random.default_rng(0))


def attitude_error(sensors):
    measured = Rotation.from_quat(sensors.motion_capture()[:, 0, 3:], scalar_first=True)
    return (HEADING_LEFT_ROLLED_60.inv() * measured).as_rotvec()


READINGS = {
    "position": (lambda sensors: sensors.motion_capture()[..., :3], (1, 2.2, 0.25)),
    "attitude": (attitude_error, (0, 0, 0)),
    "velocity": (Sensors.velocity, (0.3, 0.1 * np.sqrt(3), 0.1)),
    "gyro": (Sensors.gyro, (0.1, -0.2, 0.3)),
    "depth": (Sensors.depth, 1.75),
    "altitude": (Sensors.altitude, 2.5),
    "acoustic_range": (lambda s: s.acoustic_range(np.tile((4, 6, 0.25), (WORLDS, 1))), 5),
}


@pytest.mark.parametrize("name", READINGS)
def test_a_reading_is_the_truth_plus_its_own_noise(sensors, name):
    read, truth = READINGS[name]
    error = (read(sensors) - truth) / getattr(NOISE, name)
    assert error.mean(axis=0) == pytest.approx(0, abs=0.15)
    assert error.std(axis=0) == pytest.approx(1, abs=0.1)


def test_the_altimeter_hears_no_echo_upside_down(simulation, sensors):
    simulation.pose[0, 0, 3:] = (0, 1, 0, 0)
    assert np.isnan(sensors.altitude()[:2, 0]).tolist() == [True, False]
