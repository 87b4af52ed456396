import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank, load_tank
from reeftwin.policies import evaluate, load_policy, make_vec_env, train
from reeftwin.twin import load_twin
from reeftwin.twin.measured_scene import MeasuredScene
from reeftwin.twin.scene import Scene
from reeftwin.twin.simulation import Simulation
from tests.core.test_mesh import BOX, binary_stl, tank_with

LAB = Tank(x=(10, 18), y=(0, 4), floor=-2, surface=0)
GIVEN = Tank(x=(-4, 4), y=(-2, 2), floor=0, surface=1.6)


def twin_in(tank, surface=-0.15):
    return load_twin().model_copy(update={"scene": MeasuredScene(described=tank, surface=surface)})


def trained(out=None, **options):
    return train("coral", out, steps=1, settings={"seconds": 0.2}, **options)


def test_training_is_in_the_twins_tank_at_the_measured_surface(capfd):
    tank = trained(twin=twin_in(LAB)).info.setup.tank
    assert (tank.x, tank.floor, tank.surface) == ((10, 18), -2, -0.15)
    assert "8.00 × 4.00 m, with 1.85 m of water" in capfd.readouterr().err
    assert make_vec_env("coral", 1, twin=twin_in(LAB)).episodes.task.scene.tank == tank


def test_a_given_tank_is_never_corrected(capfd):
    assert trained(twin=twin_in(LAB), tank=LAB).info.setup.tank == LAB
    assert "surface at 0.00 m, and the runs had it at -0.15 m" in capfd.readouterr().err


def test_a_surface_alone_leaves_the_default_tank():
    assert trained(twin=twin_in(None)).info.setup.tank == load_tank(None)


def test_a_twins_tank_that_is_too_small_says_what_to_do():
    with pytest.raises(ReeftwinError, match=r"twin's own tank, which --tank replaces: .*shallow"):
        trained(twin=twin_in(LAB.model_copy(update={"floor": -0.8})))


def test_evaluation_leaves_the_policys_tank_only_for_a_new_one():
    policy = trained(twin=twin_in(LAB), tank=GIVEN)

    def evaluated_in(**options):
        result = evaluate(policy, episodes=1, **options)
        (west, east), flown = result.task.scene.tank.x, result.policy.tracks[0].poses[..., 0]
        assert west < flown.min() and flown.max() < east
        return result.task.scene.tank

    assert evaluated_in() == evaluated_in(twin="wu") == evaluated_in(twin=twin_in(LAB)) == GIVEN
    assert evaluated_in(twin=twin_in(LAB, 0.05)) == LAB.model_copy(update={"surface": 0.05})
    assert evaluated_in(tank=LAB) == LAB


def test_a_policy_keeps_its_mesh_for_contacts(tmp_path):
    long_box = binary_stl(BOX * (5, 1, 1))  # 1 m long, where the built-in bucket is 0.3 m wide.
    trained(tmp_path / "policy", tank=tank_with(tmp_path, "trough.stl", long_box))
    (tmp_path / "shapes" / "trough.stl").unlink()
    scene = Scene(load_policy(tmp_path / "policy").info.setup.tank, objects=("bucket",) * 2)
    simulation = Simulation(load_twin(), 3, scene)
    places = [(0.71, 0, 0.3), (0.75, 0, 0.3), (0, 0.38, 0.3)]
    simulation.reset(np.arange(3), np.array([[(*place, 1, 0, 0, 0)] for place in places]))
    simulation.step(np.full((3, 1, 8), 1500.0))
    assert simulation.touching.ravel().tolist() == [True, False, False]
    assert simulation.model.nmesh == 1


def test_a_mesh_too_tall_to_fly_over_is_refused(tmp_path):
    with pytest.raises(ReeftwinError, match=r"tower\.stl is 0\.60 m tall"):
        trained(tank=tank_with(tmp_path, "tower.stl", binary_stl(BOX * 2)))
