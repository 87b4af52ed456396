import json

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Box, load_tank
from reeftwin.identification import design
from reeftwin.twin.autopilot import SETPOINT
from reeftwin.twin.coasting import cautious
from reeftwin.twin.ensemble import Ensemble
from reeftwin.twin.hydrodynamics import HULL_RADIUS
from reeftwin.twin.plan import PLANNED, load_plan
from reeftwin.twin.plant import Layout, TwinPlant
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import NO_NOISE
from tests.identification.support import VEHICLE

TANK = load_tank(None)


def unsure_of(name, size):
    ensemble = Ensemble(intervals={}, noise=(0.05, 0.05), offsets={name: (-size, size)})
    return VEHICLE.model_copy(update={"ensemble": ensemble})


def test_a_plan_excites_what_the_twin_is_unsure_of():
    surge, sway = (
        design(unsure_of(f"quadratic_drag.{axis}", 20), seconds=9) for axis in ("surge", "sway")
    )

    def mean_speed(plan, axis):
        return np.mean([abs(getattr(step, axis)) for step in plan.steps])

    assert mean_speed(surge, "surge") > 1.5 * mean_speed(sway, "surge")
    assert mean_speed(sway, "sway") > 1.5 * mean_speed(surge, "sway")
    assert surge.variance_left == pytest.approx(
        surge.narrowing["quadratic_drag.surge"] ** 2, abs=1e-3
    )
    assert surge.variance_left < 0.5


def test_a_plan_keeps_clear_of_walls_and_obstacles_and_repeats(tmp_path):
    pillar = Box(x=(-0.3, 0.3), y=(-1.5, 1.5), z=(0, 1.5))
    tank = TANK.model_copy(update={"obstacles": (pillar,)})
    plan = design(VEHICLE, tmp_path / "plan.json", tank=tank, seconds=9, seed=3)
    x, y, z = np.abs([step.position for step in plan.steps]).T
    assert x.min() > 0.3 + 0.6 and x.max() < 3 - 0.6 and y.max() < 1.5 - 0.6
    assert z.min() > 0.4 and z.max() < 1.1
    assert plan.seconds == pytest.approx(9)
    assert (
        load_plan(tmp_path / "plan.json") == plan == design(VEHICLE, tank=tank, seconds=9, seed=3)
    )

    values = json.loads((tmp_path / "plan.json").read_text())
    values["steps"][5]["push"][3] = 80
    (tmp_path / "edited.json").write_text(json.dumps(values))
    with pytest.raises(ReeftwinError, match=r"edited\.json: steps\.5: a push is larger"):
        load_plan(tmp_path / "edited.json")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seconds": 1e6}, "from 3 to 600 s"),
        ({"seconds": float("nan")}, "from 3 to 600 s"),
        ({"tank": TANK.model_copy(update={"y": (-0.6, 0.6)})}, "leaves 0.23 m"),
    ],
)
def test_what_cannot_be_planned_is_refused(options, cause):
    with pytest.raises(ReeftwinError, match=cause):
        design(VEHICLE, **options)


def test_a_stop_after_any_piece_keeps_the_limits():
    """In a short tank, where the most telling piece would run at a wall."""
    tank = TANK.model_copy(update={"x": (-1.6, 1.6)})
    plan = design(unsure_of("quadratic_drag.surge", 20), tank=tank, seconds=12)
    twin = cautious(plan.twin).with_parameters(marker_offset=(0, 0, 0))
    plant = TwinPlant(twin, Scene(), 4, np.random.default_rng(0), noise=NO_NOISE)
    start = np.tile([*plan.steps[0].position, 1, 0, 0, 0], (4, 1, 1))
    plant.reset(np.arange(4), Layout(start, np.empty((4, 0, 3))))
    path, speeds = [], []
    for index, step in enumerate(plan.steps + plan.steps[-1:] * 30):
        setpoints = np.zeros((4, 1), SETPOINT)
        setpoints["height"] = start[..., 2]
        for name in PLANNED:  # World n stops after n + 1 pieces.
            setpoints[name][index // 30 :] = getattr(step, name)
        plant.drive(setpoints, 0.1)
        path.append(plant.state.pose[:, 0, :3].copy())
        speeds.append(np.linalg.norm(plant.simulation.motion[:, 0, :3], axis=1))
    assert np.max(speeds) > 0.35
    assert (np.abs(path).max(axis=(0, 1))[:2] < np.array([1.6, 1.5]) - HULL_RADIUS - 0.66).all()
