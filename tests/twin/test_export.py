"""The exported files, read with nothing but MuJoCo and an XML parser."""

import re
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.mixer import mix
from reeftwin.core.tank import load_tank
from reeftwin.twin import load_twin
from reeftwin.twin.export import export_twin
from reeftwin.twin.hydrodynamics import coriolis, damping
from reeftwin.twin.measured_scene import MeasuredScene, TrackedObject
from reeftwin.twin.parameters import LOWER, UPPER
from reeftwin.twin.simulation import Simulation
from tests.core.test_mesh import BOX, binary_stl, tank_with

COUPLED = load_twin().with_parameters(
    drag_centre=(0.01, 0.03, -0.04, 0.02, 0.035, -0.015),
    thruster_offset=(0.02, -0.01, 0.03),
    buoyancy_centre=(0.002, -0.001, 0.02),
    motor_gain=(1.1, 1, 0.9, 1, 1, 0.8, 1, 1.2),
    horizontal_gain=0.8,
    linear_drag=(14, 9, 33),
    munk=0.4,
    inflow_loss=0.2,
    load_sag=0.3,
)


@pytest.fixture
def in_mujoco(tmp_path):
    def load(twin):
        folder = export_twin(twin, tmp_path / "out", force=True)
        model = mujoco.MjModel.from_xml_string((folder / "mujoco.xml").read_text(encoding="utf-8"))
        return model, mujoco.MjData(model)

    return load


@pytest.fixture
def in_gazebo(tmp_path):
    def load(twin):
        folder = export_twin(twin, tmp_path / "out", force=True)
        return ElementTree.parse(folder / "gazebo" / "model.sdf").find("model")

    return load


def numbers(element, path):
    return np.array(element.findtext(path).split(), dtype=float)


def test_mujoco_rises_as_the_closed_form_says(in_mujoco):
    twin = load_twin().with_parameters(net_buoyancy=8, linear_drag=(0, 0, 0))
    model, data = in_mujoco(twin)
    assert model.body_subtreemass[0] == pytest.approx(13.5, abs=1e-4)
    assert model.body("hull").inertia == pytest.approx((0.26, 0.23, 0.37))
    terminal, mass = np.sqrt(8 / 190), 13.5 + 18.68
    for _ in range(10):
        mujoco.mj_step(model, data, 200)
        expected = terminal * np.tanh(8 * data.time / (mass * terminal))
        assert data.qvel == pytest.approx([0, 0, expected, 0, 0, 0], abs=3e-4)


@pytest.mark.parametrize("inertia", [(0.26, 0.23, 0.37), (2.0, 0.1, 0.1)], ids=["real", "lopsided"])
def test_mujoco_rights_itself_against_all_of_the_inertia(in_mujoco, inertia):
    model, data = in_mujoco(load_twin().with_parameters(inertia=inertia))
    data.qpos[3:] = Rotation.from_euler("x", 0.3).as_quat(scalar_first=True)
    mujoco.mj_forward(model, data)
    moment = -(13.5 * 9.81 - 0.981) * 0.01 * np.sin(0.3)
    assert data.qacc[3:] == pytest.approx([moment / (inertia[0] + 0.189), 0, 0], abs=1e-4)


def test_mujoco_has_the_twins_drag_at_any_attitude_and_control(in_mujoco):
    model, data = in_mujoco(COUPLED)
    rng = np.random.default_rng(0)
    for attitude in Rotation.random(20, rng=rng):
        flow, rate = rng.normal(0, 1, (2, 3))
        data.qpos[3:] = attitude.as_quat(scalar_first=True)
        data.qvel = (*attitude.apply(flow), *rate)
        data.ctrl[8:] = rng.normal(0, 2, 6)
        mujoco.mj_forward(model, data)
        force, moment = damping(COUPLED.record, tuple(flow), tuple(rate)).wrench
        assert data.qfrc_actuator == pytest.approx((*attitude.apply(force), *moment), abs=1e-4)


def test_mujoco_has_the_munk_moment(in_mujoco):
    model, data = in_mujoco(COUPLED)
    data.qvel[:3] = flow = (0.5, -0.3, 0.2)
    mujoco.mj_forward(model, data)
    expected = 0.4 * np.cross(np.multiply((6.36, 7.12, 18.68), flow), flow)
    assert data.qfrc_fluid == pytest.approx((0, 0, 0, *expected), abs=0.005)


@pytest.mark.parametrize("frame", ["heavy", "standard"])
def test_mujoco_follows_the_twin_under_pwm(in_mujoco, run, frame):
    """With one added mass on every axis, nothing is approximate. The recipe is the file's."""
    twin = COUPLED.with_parameters(added_mass=(9, 9, 9)).model_copy(update={"frame": frame})
    model, data = in_mujoco(twin)
    pwm, count = mix([0.4, -0.2, 0.3, 0.1, 0, 0.1], frame), model.nu - 6
    assert count == {"heavy": 8, "standard": 6}[frame]
    thrust = np.interp(pwm[:count], model.numeric("pwm").data, model.numeric("thrust").data)
    thrust /= 1 + model.numeric("load_sag").data * np.abs(thrust).sum() / 51.4
    loss = model.numeric("inflow_loss").data * np.sqrt(51.4 * np.abs(thrust))
    for _ in range(1000):
        data.ctrl[:count] = thrust - loss * data.actuator_velocity[:count]
        mujoco.mj_step(model, data)
    simulation = Simulation(twin, time_step=0.002)
    simulation.pose[..., :3] = 0
    expected = run(simulation, 2, pwm)[0][-1]
    assert np.linalg.norm(expected[:3]) > 0.3
    assert data.qpos == pytest.approx(expected, abs=0.008)


def test_any_valid_twin_loads_and_steps(in_mujoco):
    rng = np.random.default_rng(0)
    for vector in (LOWER, UPPER, *rng.uniform(LOWER, UPPER, (10, len(LOWER)))):
        model, data = in_mujoco(load_twin().with_vector(vector))
        data.ctrl[:8] = rng.uniform(-5, 5, 8)
        mujoco.mj_step(model, data, 500)
        assert data.time == pytest.approx(1.0)  # MuJoCo restarts a world that diverges.


def test_the_scene_is_in_the_mjcf_with_its_names_as_text(in_mujoco, tmp_path):
    tank = load_tank(tank_with(tmp_path, "box.stl", binary_stl(BOX)))
    tank = tank.model_copy(update={"objects": {"healthy_coral": [(-2.0, 1.0)]}})
    name, turned = 'Blå <"a/b"> & --', (np.sqrt(0.5), 0, 0, np.sqrt(0.5))
    objects = [
        TrackedObject(name=body, kind=kind, position=position, attitude=turned, run="dive")
        for body, kind, position in (
            (name, "bucket", (1, 1, 0.31)),
            ("on a ledge", "bucket", (2, 1, 0.8)),
            ("wand", None, (2, -1, 0.5)),
        )
    ]
    scene = MeasuredScene(described=tank, surface=1.42, objects=objects)
    twin = load_twin().with_parameters(net_buoyancy=-20)
    model, data = in_mujoco(twin.model_copy(update={"scene": scene, "name": f"{name}\0"}))
    mujoco.mj_step(model, data, 2500)
    assert data.body("hull").xpos[2] == pytest.approx(0.127, abs=0.003)
    assert data.site("surface").xpos[2] == 1.42
    assert data.site(f"tracked {name}").xpos == pytest.approx((1, 1, 0.31))

    def top_at(x, y):
        return 3 - mujoco.mj_ray(model, data, (x, y, 3), (0, 0, -1), None, True, -1, None)

    # The box is 0.2 m long and 0.1 m wide, and has been turned to lie along y.
    tops = [top_at(*place) for place in ((1, 1.08), (1.08, 1), (2, 1.01), (-2, 1), (2, -1))]
    assert tops == pytest.approx([0.3, 0, 1.1, 0.25, 0], abs=1e-3)


def plugin_wrench(model, velocity):
    """What Gazebo's Hydrodynamics system makes of each coefficient's name."""
    values, wrench = dict(zip("UVWPQR", velocity, strict=True)), np.zeros(6)
    for term in model.find("plugin[@name='gz::sim::systems::Hydrodynamics']"):
        if match := re.fullmatch("([xyzkmn])([UVWPQR])(abs)?([UVWPQR])?", term.tag):
            load, first, absolute, second = match.groups()
            factor = values.get(second, 1.0)
            product = values[first] * (abs(factor) if absolute else factor)
            wrench["xyzkmn".index(load)] += float(term.text) * product
    return wrench


def test_gazebos_coefficients_have_its_signs(in_gazebo):
    model = in_gazebo(load_twin("wu"))
    assert [model.findtext(f"plugin/{tag}") for tag in ("xU", "xUabsU", "nRabsR", "xUU")] == [
        "-4.03",
        "-18.18",
        "-1.55",
        None,
    ]
    added = [float(each.text) for each in model.find("link/inertial/fluid_added_mass")]
    assert added == [5.5, 12.7, 14.57, 0.12, 0.12, 0.12]
    assert sum(float(mass.text) for mass in model.iter("mass")) == pytest.approx(11.5)


def test_gazebo_has_the_twins_coupled_drag(in_gazebo):
    twin = COUPLED.with_parameters(munk=1)
    model, rng = in_gazebo(twin), np.random.default_rng(0)

    def error(velocity):
        expected = np.ravel(damping(twin.record, tuple(velocity[:3]), tuple(velocity[3:])).wrench)
        return np.abs(plugin_wrench(model, velocity) - expected).max()

    assert max(map(error, np.vstack([np.eye(6), -np.eye(6)]))) < 1e-6
    # Left uncoupled, these would be off by several newtons.
    assert max(map(error, rng.uniform(-0.5, 0.5, (100, 6)))) < 0.35


def test_gazebo_is_told_how_far_the_munk_moment_is_from_ideal(in_gazebo):
    ideal, velocity = COUPLED.with_parameters(munk=1), np.array([0.5, -0.3, 0.2, 0.4, -0.7, 0.9])
    weak, full = (
        plugin_wrench(in_gazebo(twin), velocity)
        - np.ravel(coriolis(twin.record, tuple(velocity[:3]), tuple(velocity[3:])))
        for twin in (COUPLED, ideal)
    )
    assert weak == pytest.approx(full, abs=1e-6)


def test_gazebo_floats_the_twin_at_its_centre_of_buoyancy(in_gazebo):
    plates = in_gazebo(COUPLED).findall("link/collision")
    volumes = [numbers(plate, "geometry/box/size").prod() for plate in plates]
    centres = [numbers(plate, "pose")[:3] for plate in plates]
    assert (1000 * sum(volumes) - 13.5) * 9.81 == pytest.approx(-0.981, abs=1e-5)
    assert np.average(centres, axis=0, weights=volumes) == pytest.approx((0.002, -0.001, 0.02))


def test_gazebo_gets_an_inertia_that_a_solid_can_have(in_gazebo):
    inertial = in_gazebo(load_twin().with_parameters(inertia=(2, 0.1, 0.1))).find("link/inertial")
    assert numbers(inertial, "inertia/ixx") < 0.2
    total = numbers(inertial, "inertia/ixx") + numbers(inertial, "fluid_added_mass/pp")
    assert total == pytest.approx(2.189)


def test_the_command_needs_no_option_and_replaces_only_with_force(reeftwin, tmp_path):
    load_twin("wu").save(tmp_path / "my twin.json")
    assert reeftwin("export", "my twin.json", cwd=tmp_path).returncode == 0
    model = tmp_path / "my twin-export" / "mujoco.xml"
    model.write_text("edited")
    assert "--force" in reeftwin("export", "my twin.json", cwd=tmp_path).stderr
    assert model.read_text() == "edited"
    export_twin("wu", model.parent, force=True)
    assert mujoco.MjModel.from_xml_path(str(model)).nq == 7


def test_a_bad_export_writes_nothing(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(ReeftwinError, match=r"holds no export\.json"):
        export_twin("wu", tmp_path, force=True)
    with pytest.raises(ReeftwinError, match="no such twin"):
        export_twin("missing.json", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
