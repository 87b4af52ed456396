"""Height maps, from their files to contacts and the camera, and the current's field."""

import mujoco
import numpy as np
import pytest
from PIL import Image

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.sea import Current
from reeftwin.core.tank import load_tank
from reeftwin.twin import load_twin
from reeftwin.twin.camera import CLASSES, Camera, CameraSettings, clear_water, shapes_of
from reeftwin.twin.currents import Currents
from reeftwin.twin.scene import Scene
from reeftwin.twin.terrain import Terrain

MAP = np.array([[0.9, 0.3, 0.6], [0.0, 0.15, 0.3]])
"""As on paper: its first row is the greatest y."""
CORNERS = {(0, 2): 0.9, (4, 2): 0.6, (0, 0): 0.0, (4, 0): 0.3, (2, 1): 0.225}


def site(folder, name, more=""):
    path = folder / "site.toml"
    path.write_text(
        f'x = [0, 4]\ny = [0, 2]\nfloor = -5\nsurface = 0\n[seabed]\nfile = "{name}"\n{more}'
    )
    return load_tank(path)


def saved_as(folder, form):
    match form:
        case "csv":
            np.savetxt(
                folder / "a.csv", MAP - 7, delimiter=",", newline="\r\n", encoding="utf-8-sig"
            )
            return site(folder, "a.csv")
        case "depths":
            np.save(folder / "a.npy", 7 - MAP)
            return site(folder, "a.npy", 'values = "depths"')
        case "tif":
            Image.fromarray(MAP.astype(np.float32)).save(folder / "a.tif")
            return site(folder, "a.tif")
    grey = Image.fromarray((MAP * (200 if form == "rgb" else 60_000)).round().astype(np.uint16))
    (grey.convert("L").convert("RGB") if form == "rgb" else grey).save(folder / "a.png")
    return site(folder, "a.png", "relief = 0.9")


@pytest.mark.parametrize("form", ["csv", "depths", "tif", "png", "rgb"])
def test_each_form_of_a_height_map_gives_the_same_ground(tmp_path, form):
    tank = saved_as(tmp_path, form)
    assert Terrain(tank).under(np.array(list(CORNERS))) == pytest.approx(list(CORNERS.values()))
    tank.save(tmp_path / "whole.toml")
    assert load_tank(tmp_path / "whole.toml") == tank


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,z\n1,2,3\n", "not a plain grid of numbers"),
        ("1,2\n3\n", "not a plain grid of numbers"),
        ("1,nan\n2,3\n", "has gaps"),
        ("1,-9999\n2,3\n", "no marker for missing values"),
        ("1,1\n1,1\n", "is flat"),
        ("", "from 2 to 256"),
        ("0,1\n" * 257, "from 2 to 256"),
        ("0,0\n0,6\n", "rises above the surface"),
    ],
)
def test_a_bad_height_map_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ReeftwinError, match=cause):
        site(tmp_path, "a.csv")


def test_an_image_needs_a_scale_and_no_colours(tmp_path):
    Image.new("RGB", (4, 4), (10, 20, 200)).save(tmp_path / "a.png")
    for more, cause in (("", "give its relief"), ("relief = 1", "in colour")):
        with pytest.raises(ReeftwinError, match=cause):
            site(tmp_path, "a.png", more)


def test_mujoco_the_camera_and_the_terrain_agree_on_the_reef():
    tank, twin = load_tank(None).at_sea(reef=True, current=0), load_twin()
    places = np.random.default_rng(0).uniform((-2.9, -1.4), (2.9, 1.4), (30, 2))
    expected = 3 - Terrain(tank).under(places)
    assert np.ptp(expected) > 0.3

    model = Scene(tank, agents=0).compile(twin)
    data, down = mujoco.MjData(model), np.array([0, 0, -1.0])
    mujoco.mj_forward(model, data)
    rays = [mujoco.mj_ray(model, data, [*at, 3], down, None, 1, -1, None) for at in places]
    np.testing.assert_allclose(rays, expected, atol=0.01)

    lens = CameraSettings(width=3, height=3)
    eyes = np.hstack([places, np.tile([3, np.sqrt(0.5), 0, np.sqrt(0.5), 0], (30, 1))])
    images = Camera(shapes_of(Scene(tank, agents=0), twin), lens).from_eyes(
        eyes, np.zeros((30, 0, 7)), np.zeros((30, 0, 3)), clear_water(30)
    )
    np.testing.assert_allclose(images.depth[:, 1, 1], expected, atol=0.01)
    assert CLASSES.index("wall") not in images.classes


def test_eddies_have_their_strength_make_no_water_and_drift_with_the_flow():
    worlds, step = 2000, 1e-4
    mean, eddies = np.zeros((worlds, 3)), np.zeros((worlds, 3, 3))
    currents = Currents(Current(speed=0.2, towards=90, variation=0.5), mean, eddies)
    currents.reset(np.arange(worlds), np.random.default_rng(0))
    pose = np.zeros((worlds, 3, 7))
    pose[:, 1, 0] = pose[:, 2, 1] = step
    currents.advance(pose, 0.0)
    first = eddies.copy()
    np.testing.assert_allclose(mean, [(0, 0.2, 0)] * worlds, atol=1e-12)
    assert np.sqrt((first[:, 0] ** 2).sum(axis=1).mean()) == pytest.approx(0.1, rel=0.05)
    along_x, along_y = (first[:, 1:] - first[:, :1]).swapaxes(0, 1) / step
    assert np.abs(along_x[:, 0] + along_y[:, 1]).max() < 1e-3 < np.abs(along_x[:, 0]).mean()

    currents.advance(pose, 5.0)
    assert np.abs(eddies - first).mean() > 0.01
    pose[..., 1] += 0.2 * 5.0
    currents.advance(pose, 0.0)
    np.testing.assert_allclose(eddies, first, atol=1e-9)
