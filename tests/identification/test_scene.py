from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from reeftwin.core.files import Provenance
from reeftwin.core.tank import Tank
from reeftwin.datasets import load_run
from reeftwin.datasets.run import Run, RunInfo
from reeftwin.identification.scene import measure_scene
from reeftwin.twin import load_twin
from reeftwin.twin.sections import scene_table, scene_warnings
from tests.support import POSE

OFFSET = (0.3, 0.0, 0.2)
TWIN = load_twin().with_parameters(marker_offset=OFFSET)
TANK = Tank(x=(-3, 3), y=(-2, 2), floor=0, surface=1.5)
TIMES = np.arange(0, 30, 0.02)


def table(poses):
    return pd.DataFrame(poses, columns=POSE).assign(time=TIMES)


def standing(x, y, heading=0.0):
    """A body's noisy poses, with the quaternion's sign at random."""
    rng = np.random.default_rng(0)
    poses = np.tile([x, y, 0.1, np.cos(heading / 2), 0, 0, np.sin(heading / 2)], (len(TIMES), 1))
    poses[:, 3:] *= rng.choice([-1, 1], (len(TIMES), 1))
    return poses + rng.normal(0, 0.001, poses.shape)


def dive(surface=None, objects=None, tank=None, name="dive"):
    """The vehicle rises and sinks, pitched 20° to 40° nose down."""
    height = 0.6 + 0.3 * np.sin(TIMES / 2)
    pitch = np.radians(30 + 10 * np.sin(TIMES))
    markers = height - OFFSET[0] * np.sin(pitch) + OFFSET[2] * np.cos(pitch)
    attitude = Rotation.from_euler("y", pitch[:, None]).as_quat(scalar_first=True)
    streams = {"pose": table(np.column_stack([0 * TIMES, 0 * TIMES, markers, attitude]))}
    if surface is not None:
        streams["depth"] = pd.DataFrame({"time": TIMES, "depth": surface - height})[::5].copy()
    if objects:
        bodies = [table(poses).assign(name=body) for body, poses in objects.items()]
        streams["objects"] = pd.concat(bodies).sort_values("time", kind="stable")
    return Run(name, RunInfo(made_by=Provenance(command="test", versions={}), tank=tank), streams)


def test_runs_that_show_nothing_give_no_scene():
    assert measure_scene([dive()], TWIN) is None
    assert measure_scene([dive(objects={"bucket": standing(0, 0) * np.nan})], TWIN) is None


def test_the_surface_allows_for_the_markers_and_tilt():
    scene = measure_scene([dive(1.42), dive()], TWIN)
    assert scene.surface == pytest.approx(1.42, abs=1e-3)
    assert scene.tank is None


def test_the_surface_ignores_depths_without_poses():
    run = dive(1.42)
    run.streams["pose"].loc[100:1300, POSE] = np.nan
    assert measure_scene([run], TWIN).surface == pytest.approx(1.42, abs=1e-3)


def test_a_stuck_depth_sensor_gives_no_surface():
    run = dive(1.42)
    run.streams["depth"]["depth"] = 0.8
    assert measure_scene([run], TWIN) is None


def test_one_run_with_a_bad_zero_is_outvoted_and_reported():
    scene = measure_scene([dive(1.42), dive(1.43), dive(1.9)], TWIN)
    assert scene.surface == pytest.approx(1.43, abs=1e-3)
    assert scene_warnings(scene) == ["The runs put the surface up to 0.48 m apart."]


@pytest.mark.parametrize(
    ("measured", "used", "warnings"), [(1.45, 1.45, 0), (1.3, 1.3, 1), (2.4, 1.5, 1)]
)
def test_the_tank_is_filled_to_a_surface_that_can_be_believed(measured, used, warnings):
    scene = measure_scene([dive(measured, tank=TANK)], TWIN)
    assert scene.tank.surface == pytest.approx(used, abs=1e-3)
    assert scene.described == TANK
    assert len(scene_warnings(scene)) == warnings


def test_runs_from_another_tank_are_left_out():
    other = dive(3.0, {"bucket": standing(9, 9)}, TANK.model_copy(update={"x": (5, 12)}), "old")
    scene = measure_scene([other, dive(1.5, tank=TANK)], TWIN)
    assert (scene.tank.x, scene.objects, scene.surface_range) == ((-3, 3), (), 0)
    assert scene.other_runs == ("old",)


def test_a_pose_survives_lost_and_stray_frames():
    poses = standing(1.0, -0.5, heading=np.pi - 0.001)
    poses[::3] = poses[-200:] = np.nan
    poses[1::10] = (4, 4, 4, 0, 1, 0, 0)
    poses[-1] = (4, 4, 4, 1, 0, 0, 0)
    (found,) = measure_scene([dive(objects={"Bucket 1": poses})], TWIN).objects
    assert found.position == pytest.approx((1.0, -0.5, 0.1), abs=1e-3)
    assert np.abs(found.attitude) == pytest.approx((0, 0, 0, 1), abs=2e-3)
    assert (found.kind, found.moved) == ("bucket", 0)


def test_an_object_is_where_it_last_stood_still():
    nudged, lifted, waved = standing(0, 0), standing(2, 1), standing(0, 0)
    nudged[-200:] = standing(0.3, 0.4, heading=1.0)[-200:]
    lifted[-200:, 2] += np.linspace(0, 1, 200)
    waved[:, 0] = np.linspace(0, 6, len(TIMES))
    earlier = dive(objects={"lifted": standing(1, 1), "hidden": standing(-1, 0)}, name="earlier")
    later = {"nudged": nudged, "lifted": lifted, "wand": waved, "hidden": waved * np.nan}
    scene = measure_scene([earlier, dive(objects=later, name="later")], TWIN)
    found = {each.name: (*each.position, each.heading, each.moved) for each in scene.objects}
    assert found == {
        "nudged": pytest.approx((0.3, 0.4, 0.1, 1.0, 0.5), abs=3e-3),
        "lifted": pytest.approx((2, 1, 0.1, 0, 1), abs=3e-3),
        "hidden": pytest.approx((-1, 0, 0.1, 0, 0), abs=3e-3),
    }
    assert "nudged moved by 0.50 m; its pose is from later." in scene_warnings(scene)


def test_the_tank_names_kinds_before_any_guess():
    tank = TANK.model_copy(update={"bodies": {"healthy_coral": ["white tip"]}})
    objects = dict.fromkeys(["white tip", "white 2", "ladder"], standing(1, 2, np.pi / 2))
    rows = scene_table(measure_scene([dive(1.5, objects, tank)], TWIN))
    assert list(rows["kind"]) == ["", "healthy_coral", "unhealthy_coral", "unknown"]
    assert list(rows.loc["ladder"])[1:] == ["1.000", "2.000", "0.100", "90"]


def test_a_recorded_scene_is_kept_in_the_twin_file(tmp_path):
    scene = measure_scene([load_run(Path(__file__).parents[1] / "formats/v1/run")], load_twin())
    assert len(scene.objects) == 2
    TWIN.model_copy(update={"scene": scene}).with_parameters(mass=12).save(tmp_path / "twin.json")
    assert load_twin(tmp_path / "twin.json").scene == scene
