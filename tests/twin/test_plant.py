"""The closed loop: sensors, estimator, autopilot, mixer and MuJoCo."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.core.mixer import mix
from reeftwin.core.tank import load_tank
from reeftwin.twin import load_twin
from reeftwin.twin.autopilot import SETPOINT, Autopilot, Limits
from reeftwin.twin.ensemble import Ensemble
from reeftwin.twin.estimator import Estimator
from reeftwin.twin.parameters import as_records
from reeftwin.twin.plant import Layout, TwinPlant
from reeftwin.twin.scene import Scene

TANK = load_tank(None)
# Surge, sway, yaw rate and height, for a vehicle that starts at a height of 1 m.
COMMANDS = [
    (0, 0, 0, 1),
    (0.3, 0, 0, 1),
    (0, -0.25, 0, 1),
    (0, 0, 0.6, 0.6),
    (-0.2, 0.1, -0.4, 1.2),
]


def setpoints(commands):
    return np.array([[(*command, 0, 0, 0, False, 0)] for command in commands], dtype=SETPOINT)


def started(twin, worlds, scene=None, at=(0, 0, 1), objects=(), seed=0, **options):
    plant = TwinPlant(twin, scene or Scene(), worlds, np.random.default_rng(seed), **options)
    pose = np.tile([*at, 1.0, 0, 0, 0], (worlds, 1, 1))
    plant.reset(np.arange(worlds), Layout(pose, np.reshape(objects, (worlds, -1, 3))))
    return plant


def settled(plant, commands, after=8):
    """The mean surge, sway, yaw rate and height, and the largest tilt, over two seconds."""
    plant.drive(setpoints(commands), after)
    samples, tilts = [], []
    for _ in range(20):
        plant.drive(setpoints(commands), 0.1)
        pose, motion = plant.simulation.pose[:, 0], plant.simulation.motion[:, 0]
        attitude = Rotation.from_quat(pose[:, 3:], scalar_first=True)
        heading = Rotation.from_euler("Z", attitude.as_euler("ZYX")[:, :1])
        velocity = heading.inv().apply(motion[:, :3])
        samples.append(np.c_[velocity[:, :2], motion[:, 5], pose[:, 2]])
        tilts.append(np.arccos(attitude.as_matrix()[:, 2, 2].clip(-1, 1)))
    return np.mean(samples, axis=0), np.degrees(np.max(tilts, axis=0))


@pytest.mark.parametrize("name", ["von-benzon", "wu"])
def test_it_tracks_velocities_and_holds_height_and_level(name):
    flown, tilts = settled(started(load_twin(name), len(COMMANDS)), COMMANDS)
    assert flown == pytest.approx(np.array(COMMANDS), abs=0.015)
    assert tilts.max() < 2


@pytest.mark.parametrize("name", ["von-benzon", "wu"])
def test_it_does_so_for_most_vehicles_at_twice_the_spread_of_training(name):
    """The rest have so little righting moment that they rock at speed."""
    commands = COMMANDS * 40
    flown, tilts = settled(started(load_twin(name), len(commands), spread=0.5), commands, 15)
    assert np.mean((np.abs(flown - commands).max(axis=1) < 0.03) & (tilts < 5)) > 0.9


def test_randomisation_draws_the_members_of_an_ensemble(neutral):
    ensemble = Ensemble(intervals={}, noise=(1, 1), offsets={"net_buoyancy": (-2, 3)})
    twin = neutral.model_copy(update={"ensemble": ensemble}).with_parameters(net_buoyancy=1)

    def buoyancies(spread):
        return as_records(started(twin, 400, spread=spread).simulation.parameters)["net_buoyancy"]

    assert np.unique(buoyancies(None).round(6)).tolist() == [1]
    assert np.unique(buoyancies(0).round(6)).tolist() == [-1, 4]
    floored = buoyancies(0.1)
    assert floored[floored > 1.5].std() == pytest.approx(0.4, rel=0.2)


def test_the_integrators_make_up_for_a_plant_that_differs(neutral):
    weak_and_heavy = neutral.with_parameters(
        horizontal_gain=0.7, net_buoyancy=-6, buoyancy_centre=(0.003, 0.003, 0.01)
    )
    flown, tilt = settled(started(neutral, 5, true_twin=weak_and_heavy), COMMANDS)
    assert flown == pytest.approx(np.array(COMMANDS), abs=0.02)
    assert tilt.max() < 3


@pytest.mark.parametrize(
    ("limits", "speed", "yaw_rate"),
    [(None, 0.4, np.pi / 4), (Limits(speed=0.2, yaw_rate=0.3), 0.2, 0.3)],
)
def test_speed_and_turn_are_limited_and_the_direction_is_kept(limits, speed, yaw_rate):
    plant = started(load_twin("wu"), 2, limits=limits)
    flown, _ = settled(plant, [(4, -3, 0, 1), (0, 0, -9, 1)])
    expected = [(0.8 * speed, -0.6 * speed, 0), (0, 0, -yaw_rate)]
    assert flown[:, :3] == pytest.approx(np.array(expected), abs=0.015)


def standing_still(twin, worlds):
    estimator = Estimator(twin, (worlds, 1))
    estimator.update(0.02, estimator.pose.copy(), np.zeros((worlds, 1, 3)))
    return estimator, np.full((worlds, 1), 16.0)


@pytest.mark.parametrize("output", [0.3, 0.75])
def test_no_motor_is_driven_past_the_output_limit(neutral, output):
    commands = list(itertools.product((-0.4, 0, 0.4), repeat=4))
    autopilot = Autopilot(neutral, (len(commands), 1), Limits(output=output))
    estimator, voltage = standing_still(neutral, len(commands))
    pwm = [mix(autopilot.sticks(setpoints(commands), estimator, voltage)) for _ in range(100)]
    assert abs(np.array(pwm) - 1500).max() == pytest.approx(400 * output, abs=1)


def test_feedback_on_position_stops_while_poses_are_lost(neutral):
    estimator, voltage = standing_still(neutral, 2)
    estimator.blind_seconds[1] = 1
    sticks = Autopilot(neutral, (2, 1)).sticks(setpoints([(0, 0, 0, 1)] * 2), estimator, voltage)
    assert sticks[0, 0, 2] > 0.1
    assert sticks[1, 0] == pytest.approx(0)


def test_one_setpoint_that_is_not_a_number_does_not_run_the_vehicle_away(neutral):
    plant = started(neutral, 1)
    plant.drive(setpoints([(np.nan,) * 4]), 0.02)
    flown, _ = settled(plant, [(0, 0, 0, 1)])
    assert flown[0] == pytest.approx((0, 0, 0, 1), abs=0.015)


def collisions(plant, commands, seconds):
    total = 0
    for _ in range(round(seconds / 0.1)):
        plant.drive(setpoints(commands), 0.1)
        total += plant.state.collisions[:, 0]
    return total.tolist()


@pytest.mark.parametrize("name", ["von-benzon", "wu"])
def test_pressing_on_a_wall_is_one_collision_and_coming_back_is_another(name):
    plant = started(load_twin(name), 4, Scene(TANK), at=(2.5, 0, 0.8))
    towards = [(0.1, 0, 0, 0.8), (0.4, 0, 0, 0.8), (0.3, 0.1, 0, 0.8), (0, 0, 0, 0.8)]
    assert collisions(plant, towards, 6) == [1, 1, 1, 0]
    assert collisions(plant, [(-0.4, 0, 0, 0.8)] * 4, 2) == [0, 0, 0, 0]
    assert collisions(plant, [(0.3, 0, 0, 0.8)] * 4, 6) == [1, 1, 1, 1]


def test_only_a_bucket_that_is_there_is_hit(neutral):
    buckets = [(0.7, 0, 0), (0.7, 0, 0), (np.nan,) * 3]
    plant = started(neutral, 3, Scene(TANK, objects=("bucket",)), (0, 0, 0.25), buckets)
    plant.remove_objects(np.array([[False], [True], [False]]))
    assert collisions(plant, [(0.2, 0, 0, 0.25)] * 3, 4) == [1, 0, 0]
    assert np.isnan(plant.state.objects[:, 0, 0]).tolist() == [False, True, True]


def test_a_seed_repeats_a_flight(neutral):
    plants = [started(neutral, 5, seed=seed, spread=0.5) for seed in (1, 1, 2)]
    for plant in plants:
        plant.drive(setpoints(COMMANDS), 1)
    first, again, other = (plant.state.pose for plant in plants)
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
