"""The MuJoCo twin against closed forms, and against Fossen's equations written out in full."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from reeftwin.core.ardusub import STICKS
from reeftwin.core.mixer import mix
from reeftwin.core.tank import Box, load_tank
from reeftwin.twin import load_twin
from reeftwin.twin.scene import Scene
from reeftwin.twin.simulation import Simulation

G = 9.81
# Von Benzon et al. 2022, from surge to yaw.
MASS, METACENTRE = 13.5, 0.01
INERTIA = np.add([MASS, MASS, MASS, 0.26, 0.23, 0.37], [6.36, 7.12, 18.68, 0.189, 0.135, 0.222])
LINEAR = np.array([13.7, 0, 33, 0, 0.8, 0])
QUADRATIC = np.array([141, 217, 190, 1.19, 0.47, 1.5])

DRAGS = ("linear_drag", "quadratic_drag", "linear_spin_drag", "quadratic_spin_drag")
NO_DRAG = dict.fromkeys(DRAGS, (0, 0, 0))
NO_RIGHTING = {"buoyancy_centre": (0, 0, 0)}
DRAG_CENTRES = (0.01, -0.04, 0.05, 0.03, -0.06, 0.02)
LEVEL = (1, 0, 0, 0)
TANK = load_tank(None)


def attitude(pose):
    return Rotation.from_quat(pose[..., 3:], scalar_first=True)


def tilted(turn):
    return Rotation.from_rotvec(turn).as_quat(scalar_first=True)


def terminal_speed(force, linear, quadratic):
    return (np.sqrt(linear**2 + 4 * quadratic * force) - linear) / (2 * quadratic)


def test_terminal_speed_on_every_axis(neutral, run):
    simulation = Simulation(neutral.with_parameters(**NO_RIGHTING), worlds=6)
    push = np.array([30, 30, 30, 1, 1, 1])
    simulation.outside[:, 0] = np.diag(push)
    run(simulation, 8)
    expected = np.diag(terminal_speed(push, LINEAR, QUADRATIC))
    assert simulation.motion[:, 0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "scene",
    [
        Scene(),
        Scene(TANK, agents=2),
        Scene(TANK, objects=("healthy_coral", "unhealthy_coral", "bucket")),
        Scene(TANK.model_copy(update={"obstacles": (Box(x=(1, 3), y=(0, 1), z=(0, 1)),)})),
    ],
    ids=["open water", "two vehicles", "objects", "obstacle"],
)
def test_acceleration_includes_the_added_mass_whatever_else_is_in_the_scene(neutral, run, scene):
    simulation = Simulation(neutral.with_parameters(**NO_DRAG, **NO_RIGHTING), 6, scene)
    simulation.outside[:, 0] = np.eye(6)
    run(simulation, 0.2)
    assert simulation.motion[:, 0] == pytest.approx(np.diag(0.2 / INERTIA), abs=1e-9)


def test_speed_builds_up_as_a_tanh_with_added_mass_far_above_the_mass(neutral, run):
    simulation = Simulation(neutral.with_parameters(added_mass=(60, 60, 60)))
    simulation.outside[..., 1] = 20
    _, motion = run(simulation, 5)
    time, top = 0.02 * np.arange(1, 251), np.sqrt(20 / QUADRATIC[1])
    assert motion[:, 1] == pytest.approx(top * np.tanh(20 * time / (73.5 * top)), abs=1e-3)


@pytest.mark.parametrize("axis", [0, 1], ids=["roll", "pitch"])
def test_righting_direction_and_period(neutral, run, axis):
    simulation = Simulation(neutral.with_parameters(**NO_DRAG))
    simulation.pose[0, 0, 3:] = tilted(0.05 * np.eye(3)[axis])
    pose, _ = run(simulation, 12)
    angle = attitude(pose).as_rotvec()[:, axis]
    assert angle[10] < 0.05
    before = np.flatnonzero(angle[:-1] * angle[1:] < 0)
    crossings = 0.02 * (before + angle[before] / (angle[before] - angle[before + 1]))
    period = 2 * np.pi * np.sqrt(INERTIA[3 + axis] / (MASS * G * METACENTRE))
    assert 2 * np.diff(crossings).mean() == pytest.approx(period, rel=1e-3)
    assert abs(angle[-200:]).max() == pytest.approx(0.05, rel=0.01)


@pytest.mark.parametrize(("munk", "centres"), [(0, (0,) * 6), (0.3, DRAG_CENTRES), (1, (0,) * 6)])
@pytest.mark.parametrize("name", ["von-benzon", "wu"])
def test_energy_never_rises_unpowered(name, munk, centres):
    twin = load_twin(name).with_parameters(munk=munk, drag_centre=centres)
    vehicle, rng = twin.record, np.random.default_rng(0)
    simulation = Simulation(twin, worlds=16)
    pose, motion = simulation.pose[:, 0], simulation.motion[:, 0]
    pose[:, 3:] = Rotation.random(16, rng).as_quat(scalar_first=True)
    motion[:] = rng.uniform(-1, 1, (16, 6)) * (0.5, 0.5, 0.5, 2, 2, 2)

    def energy():
        flow = attitude(pose).inv().apply(motion[:, :3])
        kinetic = flow**2 @ (vehicle["mass"] + vehicle["added_mass"])
        kinetic += motion[:, 3:] ** 2 @ (vehicle["inertia"] + vehicle["added_inertia"])
        weight = vehicle["mass"] * G
        centre = pose[:, 2] + attitude(pose).apply(vehicle["buoyancy_centre"])[:, 2]
        return kinetic / 2 + weight * pose[:, 2] - (weight + vehicle["net_buoyancy"]) * centre

    energies = [energy()]
    for _ in range(200):
        simulation.step(np.full((16, 1, 8), 1500.0))
        energies.append(energy())
    # Semi-implicit Euler keeps energy only to within a step's error: a millijoule, of several J.
    assert (energies - np.minimum.accumulate(energies)).max() < 1e-3


def test_drift_with_a_current(neutral, run):
    linear = {"linear_drag": (20, 20, 20), "quadratic_drag": (0, 0, 0), "added_mass": (9, 9, 9)}
    simulation = Simulation(neutral.with_parameters(**linear))
    simulation.pose[0, 0, 3:] = tilted((0, 0, 1))
    simulation.current[0] = current = (0.2, -0.1, 0.05)
    _, motion = run(simulation, 15)
    caught_up = 1 - np.exp(-20 / (MASS + 9) * 0.02 * np.arange(1, 751))
    assert motion[:, :3] == pytest.approx(np.outer(caught_up, current), abs=1e-3)
    assert motion[-1] == pytest.approx([*current, 0, 0, 0], abs=1e-6)


def test_stiff_damping_slows_without_overshoot(neutral, run):
    stiff = dict(zip(DRAGS, [(150,) * 3, (600,) * 3, (15,) * 3, (20,) * 3], strict=True))
    light = {"mass": 1, "inertia": (0.05,) * 3, "added_mass": (0,) * 3, "added_inertia": (0,) * 3}
    simulation = Simulation(neutral.with_parameters(**stiff, **light, **NO_RIGHTING))
    simulation.motion[0, 0] = (2, 0, 0, 5, 0, 0)
    _, motion = run(simulation, 0.2)
    assert np.all(motion[:, [0, 3]] > 0)
    assert np.all(np.diff(motion[:, [0, 3]], axis=0) < 0)
    assert abs(motion[-1]).max() < 1e-4


def skew(a):
    return np.cross(np.eye(3), a)


def fossen(vehicle, push, current):
    """M_RB ν̇ + C_RB(ν) ν + M_A ν̇ᵣ + C_A(νᵣ) νᵣ + D(νᵣ) νᵣ + g = τ, with ν over the ground."""
    rigid = np.diag([*[vehicle["mass"]] * 3, *vehicle["inertia"]])
    added = np.diag([*vehicle["added_mass"], *vehicle["added_inertia"]])
    linear = np.r_[vehicle["linear_drag"], vehicle["linear_spin_drag"]]
    quadratic = np.r_[vehicle["quadratic_drag"], vehicle["quadratic_spin_drag"]]

    centres = np.zeros((3, 3))
    centres[~np.eye(3, dtype=bool)] = vehicle["drag_centre"]
    to_centres = np.eye(6)
    to_centres[:3, 3:] = np.cross(centres, np.eye(3))

    def coriolis(mass, nu):
        a, b = skew(mass[:3] @ nu), skew(mass[3:] @ nu)
        return -np.block([[np.zeros((3, 3)), a], [a, b]])

    def slope(_, state):
        to_world, nu = attitude(state[:7]).as_matrix(), state[7:]
        stream = np.r_[to_world.T @ current, 0, 0, 0]
        stream_slope = np.r_[-skew(nu[3:]) @ stream[:3], 0, 0, 0]
        relative, up = nu - stream, to_world[2]
        buoyancy = (vehicle["mass"] * G + vehicle["net_buoyancy"]) * up
        local = to_centres @ relative
        total = (
            push
            + np.r_[vehicle["net_buoyancy"] * up, skew(vehicle["buoyancy_centre"]) @ buoyancy]
            - coriolis(rigid, nu) @ nu
            - coriolis(added, relative) @ relative
            - to_centres.T @ ((linear + quadratic * abs(local)) * local)
            + added @ stream_slope
        )
        spin = np.r_[-state[4:7] @ nu[3:], state[3] * nu[3:] + skew(state[4:7]) @ nu[3:]] / 2
        return np.r_[to_world @ nu[:3], spin, np.linalg.solve(rigid + added, total)]

    return slope


@pytest.mark.parametrize("centres", [(0,) * 6, DRAG_CENTRES], ids=["diagonal", "coupled"])
@pytest.mark.parametrize("name", ["von-benzon", "wu"])
def test_a_manoeuvre_converges_on_the_full_matrix_model(run, name, centres):
    twin = load_twin(name).with_parameters(
        buoyancy_centre=(0.003, -0.002, 0.02), drag_centre=centres
    )
    push, current = np.array([8, -4, 3, 0.2, -0.2, 0.5]), np.array([0.1, -0.15, 0.02])
    start = np.r_[0, 0, 0, tilted((0.3, -0.2, 1))]
    model = fossen(twin.record, push, current)
    exact = solve_ivp(model, (0, 4), np.r_[start, np.zeros(6)], rtol=1e-6, atol=1e-8).y[:7, -1]
    for time_step in (0.02, 0.002):
        simulation = Simulation(twin, time_step=time_step)
        simulation.pose[0, 0], simulation.outside[0, 0] = start, push
        simulation.current[0] = current
        pose = run(simulation, 4)[0][-1]
        assert np.linalg.norm(pose[:3] - exact[:3]) < 0.75 * time_step
        assert (attitude(pose).inv() * attitude(exact)).magnitude() < 2 * time_step


@pytest.mark.parametrize("frame", ["heavy", "standard"])
def test_each_stick_moves_the_vehicle_as_ardusub_says(neutral, run, frame):
    # Forward, right, up, right side down, nose up and nose right, in forward-left-up axes.
    signs = np.array([1, -1, 1, 1, -1 if frame == "heavy" else 0, -1])
    simulation = Simulation(neutral.model_copy(update={"frame": frame}), worlds=len(STICKS))
    run(simulation, 0.2, mix(0.4 * np.eye(6)[:, None], frame))
    motion = simulation.motion[:, 0]
    assert np.array_equal(np.sign(motion.diagonal().round(2)), signs)
    assert np.array_equal(abs(motion[:3, :3]).argmax(axis=1), [0, 1, 2])
    assert [abs(motion[stick, 3:]).argmax() for stick in (3, 5)] == [0, 2]


def test_a_buoyant_vehicle_floats_at_its_waterline(neutral, run):
    simulation = Simulation(neutral.with_parameters(net_buoyancy=20), scene=Scene(TANK))
    pose, _ = run(simulation, 20)
    wetted = MASS * G / (MASS * G + 20)
    assert pose[-1, 2] == pytest.approx(1.5 - 0.254 * (wetted - 0.5), abs=1e-4)


def test_walls_and_floor_stop_the_hull(neutral, run):
    simulation = Simulation(neutral, worlds=5, scene=Scene(TANK))
    directions = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, -1)])
    resting = (0, 0, 1) + directions * (3 - 0.457 / 2, 1.5 - 0.575 / 2, 1 - 0.254 / 2)
    simulation.pose[:, 0, :3] = resting - 0.2 * directions
    simulation.outside[:, 0, :3] = 20 * directions
    run(simulation, 0.2)
    assert not simulation.touching.any()
    run(simulation, 3)
    assert simulation.touching.all()
    assert simulation.pose[:, 0, :3] == pytest.approx(resting, abs=3e-3)


def test_each_world_has_its_own_bucket(neutral, run):
    simulation = Simulation(neutral, worlds=2, scene=Scene(TANK, objects=("bucket",)))
    simulation.reset(np.arange(2), np.array([0, 0, 0.2, *LEVEL]))
    simulation.objects[:, 0] = [(0.6, 0, 0), (0.6, 1, 0)]
    simulation.outside[..., 0] = 20
    run(simulation, 3)
    assert simulation.touching[:, 0].tolist() == [True, False]
    assert simulation.pose[0, 0, 0] == pytest.approx(0.6 - 0.15 - 0.457 / 2, abs=5e-3)
    assert simulation.pose[1, 0, 0] > 0.6


def test_a_reset_stops_one_world_and_forgets_its_commands(neutral, run):
    simulation = Simulation(neutral.with_parameters(thrust_delay=0.4), worlds=2)
    run(simulation, 1, mix([0.5, 0, 0, 0, 0, 0]))
    simulation.reset(np.array([0]), np.array([1, 2, 3, *LEVEL]))
    pose, _ = run(simulation, 0.5)
    assert pose[-1] == pytest.approx([1, 2, 3, *LEVEL])
    assert np.linalg.norm(simulation.motion[1, 0, :3]) > 0.1
