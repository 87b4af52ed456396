"""The ray caster against MuJoCo's own rays, and its water against the closed form."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.core.tank import Box, load_tank
from reeftwin.twin import load_twin
from reeftwin.twin.camera import (
    CLASSES,
    Camera,
    CameraSettings,
    clear_water,
    random_water,
    shapes_of,
)
from reeftwin.twin.scene import Scene

TWIN = load_twin()
KINDS = ("healthy_coral", "unhealthy_coral", "bucket", "bucket", "station")
PYRAMID = "v -.2 -.2 0\nv .2 -.2 0\nv 0 .2 0\nv 0 0 .3\nf 1 2 4\nf 2 3 4\nf 3 1 4\nf 1 3 2\n"
LEVEL = np.array([[[0, 0, 0.7, 1.0, 0, 0, 0]]])


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tank")
    (folder / "pyramid.obj").write_text(PYRAMID)
    crate = Box(x=(0.8, 1.2), y=(-1, -0.5), z=(0, 0.5))
    load_tank(None).model_copy(update={"obstacles": (crate,)}).save(folder / "tank.toml")
    with (folder / "tank.toml").open("a") as file:
        file.write('[meshes.unhealthy_coral]\nfile = "pyramid.obj"\n')
    return Scene(load_tank(folder / "tank.toml"), 2, KINDS)


def test_depth_and_class_agree_with_mujoco_s_rays(scene):
    rng, worlds = np.random.default_rng(0), 40
    settings = CameraSettings(width=24, height=18)
    places = rng.uniform((-1, -1, 0.4), (0.5, 1, 1), (worlds, 2, 3))
    turns = Rotation.from_euler("ZYX", rng.uniform(-1, 1, (worlds, 2, 3)) * (np.pi, 0.7, 0.7))
    poses = np.concatenate([places, turns.as_quat(scalar_first=True)], axis=-1)
    objects = rng.uniform((-1, -1, 0), (1, 1, 0), (worlds, len(KINDS), 3))
    images = Camera(shapes_of(scene, TWIN), settings).from_vehicles(
        poses, objects, clear_water(worlds)
    )

    model = scene.compile(TWIN, visual=True)
    data, geom = mujoco.MjData(model), np.zeros(1, np.int32)
    left = np.tan(np.radians(40)) * np.linspace(23 / 24, -23 / 24, 24)
    up = np.tan(np.radians(32)) * np.linspace(17 / 18, -17 / 18, 18)
    rays = np.stack(np.broadcast_arrays(1.0, left, up[:, None]), axis=-1).reshape(-1, 3)
    rays = Rotation.from_euler("y", 40, degrees=True).apply(rays)
    depths, names = [], []
    for pose, placed in zip(poses, objects, strict=True):
        data.qpos[:], data.mocap_pos[:] = pose.ravel(), placed
        mujoco.mj_forward(model, data)
        attitude = Rotation.from_quat(pose[0, 3:], scalar_first=True)
        eye, hull = pose[0, :3] + attitude.apply(settings.position), model.body("vehicle/hull").id
        for ray in attitude.apply(rays):
            seen_groups = np.array([1, 1, 1, 0, 0, 0], np.uint8)
            depth = mujoco.mj_ray(model, data, eye, ray, seen_groups, True, hull, geom)
            depths.append(depth)
            names.append(model.body(model.geom_bodyid[geom[0]]).name if depth > 0 else "")

    depth, classes = images.depth[:, 0].ravel(), np.array(CLASSES)[images.classes[:, 0].ravel()]
    solid = classes != "water"  # MuJoCo has no surface.
    assert set(classes) == {"water", "floor", "wall", "obstacle", "vehicle", *KINDS}
    assert np.mean(np.abs(depth / depths - 1)[solid] < 1e-4) > 0.998
    for kind in ("vehicle", *KINDS):
        theirs = np.char.startswith(names, kind)
        assert (
            np.mean(theirs[classes == kind]) > 0.99
            and np.mean(classes[theirs & solid] == kind) > 0.97
        )


def test_water_takes_red_first_and_leaves_its_veil():
    tank = load_tank(None).model_copy(update={"x": (-30, 30)})
    camera = Camera(shapes_of(Scene(tank), TWIN), CameraSettings(width=3, height=3, tilt=0))
    optics = clear_water(3)
    optics["sun"] = (-1, 0, 0)
    poses = np.tile(LEVEL, (3, 1, 1))
    ranges = np.array([0.8, 4.0, 40.0])
    poses[:, 0, 0] = 30 - 0.2 - ranges
    centre = camera.from_vehicles(poses, np.empty((3, 0, 3)), optics).colour[:, 0, 1, 1]

    passed = np.exp(-optics["attenuation"] * ranges[:, None]) * [[1], [1], [0]]
    expected = np.array([0.35, 0.55, 0.7]) * optics["light"] * passed + optics["veil"] * (
        1 - passed
    )
    assert centre == pytest.approx(255 * expected, abs=1)


def test_an_absent_object_and_open_water_show_nothing():
    camera = Camera(shapes_of(Scene(objects=("bucket",)), TWIN))
    objects = np.array([[[1.0, 0, 0]], [[np.nan] * 3]])
    images = camera.from_vehicles(np.tile(LEVEL, (2, 1, 1)), objects, clear_water(2))
    assert (images.classes[0] == CLASSES.index("bucket")).sum() > 100
    assert not images.classes[1].any() and np.isinf(images.depth[1]).all()
    assert len(np.unique(images.colour[1].reshape(-1, 3), axis=0)) == 1


def test_many_worlds_at_once_are_as_each_alone(scene):
    rng, camera = np.random.default_rng(1), Camera(shapes_of(scene, TWIN))
    poses = np.tile(LEVEL, (31, 2, 1)) + np.append(rng.uniform(-0.5, 0.5, 3), [0] * 4) * rng.random(
        (31, 2, 1)
    )
    objects, optics = rng.uniform(0, 1, (31, len(KINDS), 3)) * (2, 1, 0), random_water(31, rng)
    together = camera.from_vehicles(poses, objects, optics).colour
    for world in (0, 15, 16, 30):
        one = slice(world, world + 1)
        alone = camera.from_vehicles(poses[one], objects[one], optics[one]).colour
        np.testing.assert_array_equal(together[one], alone)
