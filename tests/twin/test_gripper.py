"""The gripper against closed forms."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reeftwin.core.tank import GripperWiring, load_tank
from reeftwin.twin import load_twin
from reeftwin.twin.autopilot import SETPOINT
from reeftwin.twin.camera import CLASSES, Camera, CameraSettings, clear_water, shapes_of
from reeftwin.twin.gripper import GRASP_REACH, JAWS, LOADS, NOTHING, Grippers
from reeftwin.twin.plant import Layout, TwinPlant
from reeftwin.twin.scene import Scene
from reeftwin.twin.sensors import NO_NOISE

STEP = 0.01
CORAL = LOADS["healthy_coral"]


class Bench:
    """A vehicle held at a height of 1 m, with a coral `beside` the middle of its fingers."""

    def __init__(self, beside=(0, 0, 0), yaw=0.0, tank=None, kind="healthy_coral"):
        self.grippers = Grippers(tank or load_tank(None), (kind,), 1, 1)
        self.pose = np.array([[[0, 0, 1, np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]]])
        x, y, z = np.add(JAWS, beside)
        place = complex(x, y) * np.exp(1j * yaw)
        self.objects = np.array([[[place.real, place.imag, 1 + z - CORAL.grasp_height]]])
        self.motion, self.grasp = np.zeros((1, 1, 6)), self.grippers.grasp

    def work(self, grip, seconds, current=None):
        for _ in range(round(seconds / STEP)):
            moving = self.pose, self.motion, self.objects
            self.grippers.advance(np.array([[grip]], dtype=float), *moving, STEP, current)
        return self.grasp.held.item() != NOTHING


def test_the_fingers_take_their_time_and_stop_where_they_are_told():
    slow = load_tank(None).model_copy(update={"gripper": GripperWiring(output=9, seconds=2)})
    bench = Bench(tank=slow)
    assert not bench.work(1, 0.9) and not bench.work(0, 1)
    assert bench.grasp.opening.item() == pytest.approx(0.55)
    assert bench.work(1, 0.12) and bench.work(0, 1) and bench.work(1, 3)
    assert not bench.work(-1, 0.02)


@given(st.tuples(*[st.floats(-0.15, 0.15)] * 3), st.floats(-np.pi, np.pi))
def test_it_catches_exactly_what_is_in_its_volume(beside, yaw):
    if (np.abs(np.abs(beside) - GRASP_REACH) > 1e-6).all():
        assert Bench(beside, yaw).work(1, 1) == (np.abs(beside) < GRASP_REACH).all()


def test_closed_fingers_catch_nothing_and_a_bucket_is_never_caught():
    bench = Bench(beside=(0.3, 0, 0))
    bench.work(1, 1)
    bench.pose[0, 0, 0] += 0.3
    assert not bench.work(1, 1)
    assert not Bench(kind="bucket").work(1, 1)


def test_a_held_coral_follows_and_its_weight_and_drag_act_at_the_fingers():
    bench = Bench(yaw=np.pi / 2)
    bench.work(1, 1)
    before = bench.objects.copy()
    bench.pose[0, 0, :3] += 0.5, 0.2, 0.1
    bench.motion[0, 0, 1] = 0.3  # Straight ahead, into a current.
    bench.work(0, STEP, current=np.array([[0, -0.1, 0]]))
    assert (bench.objects - before).ravel() == pytest.approx([0.5, 0.2, 0.1])
    force = np.array([-CORAL.drag * 0.4**2, 0, -CORAL.weight])
    assert bench.grippers.wrench[0, 0] == pytest.approx([*force, *np.cross(JAWS, force)], abs=1e-9)


def test_a_released_coral_sinks_where_drag_balances_weight_and_drifts_until_it_lands():
    bench, current = Bench(), np.array([[0.2, 0, 0]])
    bench.work(1, 1)
    x, _, height = bench.objects[0, 0]
    speed = np.sqrt(CORAL.weight / CORAL.drag)
    bench.work(-1, 0.5, current)
    assert bench.objects[0, 0, 2] == pytest.approx(height - 0.5 * speed, abs=0.01)
    bench.work(-1, 3, current)
    assert bench.objects[0, 0] == pytest.approx([x + 0.2 * height / speed, 0, 0], abs=0.01)
    assert not bench.grippers.wrench.any() and not bench.grasp.sinking.any()


def driven(kind, place, height, seconds, **wanted):
    scene = Scene(load_tank(None), 1, (kind,), gripper=True)
    plant = TwinPlant(load_twin(), scene, 1, np.random.default_rng(0), noise=NO_NOISE)
    plant.reset(
        np.arange(1), Layout(np.array([[[0, 0, height, 1, 0, 0, 0.0]]]), np.array([[place]]))
    )
    setpoints = np.zeros((1, 1), SETPOINT)
    for name, value in (wanted | {"height": height}).items():
        setpoints[name] = value
    plant.drive(setpoints, seconds)
    return plant


def test_the_motors_must_lift_what_is_held():
    def lift(grip):
        plant = driven("healthy_coral", (JAWS[0], 0, 0), 0.54, 1.2, grip=grip)
        return plant.state.pose[0, 0, 2], plant.simulation.outside[0, 0, 2]

    (loaded, force), (empty, none) = lift(1), lift(0)
    assert (force, none) == pytest.approx((-CORAL.weight, 0), abs=0.05)
    assert loaded < empty - 0.002


@pytest.mark.parametrize(("kind", "hits"), [("bucket", 1), ("healthy_coral", 0)])
def test_the_arm_meets_a_bucket_that_the_hull_clears(kind, hits):
    plant = driven(kind, (0.8, 0, 0), 0.54, 2.5, surge=0.2)
    assert plant.state.collisions.item() == hits


def test_the_camera_draws_the_fingers_where_mujoco_has_them():
    scene, twin = Scene(gripper=True), load_twin()
    model = scene.compile(twin, visual=True)
    data, lens = mujoco.MjData(model), CameraSettings(width=200, height=200)
    camera, pose = Camera(shapes_of(scene, twin), lens), np.array([[[0, 0, 1, 0.8, 0, 0, 0.6]]])
    for opening in (1.0, 0.3):
        data.qpos[:] = *pose.ravel(), *[opening * GRASP_REACH[1]] * 2
        mujoco.mj_kinematics(model, data)
        seen = camera.from_vehicles(pose, np.empty((1, 0, 3)), clear_water(), np.array([[opening]]))
        fingers = seen.classes[0, 0] == CLASSES.index("gripper")
        own = lens.position + camera.rays()[fingers] * seen.depth[0, 0][fingers][:, None]
        points = pose[0, 0, :3] + own @ data.xmat[model.jnt_bodyid[0]].reshape(3, 3).T
        for side, body in zip((own[:, 1] > 0, own[:, 1] < 0), model.jnt_bodyid[1:], strict=True):
            geom = model.body_geomadr[body]
            within = (points[side] - data.geom_xpos[geom]) @ data.geom_xmat[geom].reshape(3, 3)
            assert side.sum() > 50
            assert np.abs(within / model.geom_size[geom]).max(axis=1) == pytest.approx(1, abs=1e-3)
