"""The fence's prediction, against a vehicle that coasts in MuJoCo."""

import numpy as np
import pytest

from reeftwin.core.mixer import mix
from reeftwin.core.tank import Box, Tank, load_tank
from reeftwin.hil.safety.fence import Fence
from reeftwin.hil.safety.limits import SafetyLimits
from reeftwin.hil.tank_plant import FencedPlant
from reeftwin.hil.virtual_tank import TankSettings
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.twin import load_twin
from reeftwin.twin.autopilot import SETPOINT
from reeftwin.twin.hydrodynamics import HULL_RADIUS
from reeftwin.twin.plant import Layout, TwinPlant
from reeftwin.twin.scene import Scene
from reeftwin.twin.simulation import Simulation

TANK = Tank(x=(-50, 4), y=(-50, 50), floor=-50, surface=50)
CENTRED = np.zeros(6)


@pytest.mark.parametrize("known", [True, False], ids=["its own twin", "an unfitted twin"])
@pytest.mark.parametrize(
    ("stick", "seconds", "yaw"), [(0.2, 3, 0), (0.35, 3, 0), (0.5, 0.3, 0), (0.35, 3, 90)]
)
def test_a_stopped_vehicle_comes_to_rest_a_little_short_of_the_prediction(
    known, stick, seconds, yaw
):
    truth = draw_hidden(TankSettings(seed=1)).twin
    fence = Fence(TANK, truth if known else load_twin(), SafetyLimits())
    simulation, half = Simulation(truth, time_step=0.02), np.radians(yaw) / 2
    simulation.reset(np.arange(1), np.array([0, 0, 0, np.cos(half), 0, 0, np.sin(half)]))
    pose, motion = simulation.pose[0, 0], simulation.motion[0, 0]
    sticks = stick * np.eye(6)[1 if yaw else 0]  # Along x either way.

    def hold(held, duration):
        for _ in range(round(duration / 0.02)):
            simulation.step(mix(held)[None, None])

    hold(sticks, seconds)
    start = pose[0]
    spare, what = fence.spare(pose.copy(), motion[:3].copy(), 0.0, sticks, 16.0)
    hold(sticks, 0.06)
    hold(CENTRED, 15)
    predicted, coasted = TANK.x[1] - HULL_RADIUS - spare - start, pose[0] - start
    assert what == "a wall"
    assert 0.15 < coasted < predicted < 2.5 * coasted


@pytest.mark.parametrize("known", [True, False], ids=["its own twin", "an unfitted twin"])
def test_a_vehicle_that_presses_at_a_wall_over_a_slow_link_comes_to_rest(known):
    truth = draw_hidden(TankSettings(seed=12)).twin
    twin, tank = truth if known else load_twin(), load_tank(None)
    slow = truth.with_parameters(thrust_delay=truth.record["thrust_delay"] + 0.06)
    plant = TwinPlant(twin, Scene(tank, 1), 1, np.random.default_rng(0), true_twin=slow)
    plant.reset(np.arange(1), Layout(np.array([[[1, 0, 0.75, 1, 0, 0, 0]]]), np.zeros((1, 0, 3))))
    fenced = FencedPlant(plant, [Fence(tank, twin, SafetyLimits())])
    wanted, speeds = np.zeros((1, 1), SETPOINT), []
    wanted["surge"], wanted["height"] = 0.4, 0.75
    for _ in range(300):
        fenced.drive(wanted, 0.1)
        speeds.append(plant.simulation.motion[0, 0, 0])
    assert 0.15 < tank.x[1] - HULL_RADIUS - plant.state.pose[0, 0, 0] < 0.35
    assert np.abs(speeds[200:]).max() < 0.05


def test_obstacles_and_the_tracked_volume_bound_it_too():
    tank = TANK.model_copy(
        update={
            "obstacles": (Box(x=(1, 2), y=(-1, 1), z=(-1, 1)),),
            "tracked": Box(x=(-3, 3), y=(-5, 5), z=(-5, 5)),
        }
    )
    fence = Fence(tank, load_twin(), SafetyLimits())

    def at_rest(x):
        return fence.spare(np.array([x, 0, 0, 1.0, 0, 0, 0]), np.zeros(3), 0.0, CENTRED, 16.0)

    assert at_rest(0.0) == (pytest.approx(1 - HULL_RADIUS), "an obstacle")
    assert at_rest(-2.9) == (pytest.approx(0.1), "the edge of the tracked volume")
    assert at_rest(1.5)[0] < 0
