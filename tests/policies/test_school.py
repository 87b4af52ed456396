"""The school: its senses against brute force, its rules and metrics against closed forms."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import load_tank
from reeftwin.perception.coco import Labelled
from reeftwin.policies import evaluate, make_vec_env, train, tune, view
from reeftwin.policies.episodes import Episodes, Setup
from reeftwin.policies.learning.plans import place_order
from reeftwin.policies.recipe import options_over
from reeftwin.policies.tasks.school import senses
from reeftwin.policies.wildlife import Wildlife
from reeftwin.twin import load_twin
from reeftwin.twin.camera import CLASSES, Camera, CameraSettings, clear_water
from reeftwin.twin.camera.shapes import ELLIPSOID, SHAPE, WORLD
from reeftwin.twin.fish import VISITOR_RADIUS
from reeftwin.workflows import synthesize
from tests.policies.support import figures, simulated

ALONE = {"size_spread": 0, "dominant": 0, "density": 0.05, "shape": "square"}
SMALL = {"agents": 60, "seconds": 4}


def placed(*fish, **settings):
    """Each fish is an offset from the cage's middle, and a heading in degrees."""
    episodes, layout = simulated("school", **ALONE | {"agents": len(fish)} | settings)
    fish, half = np.array(fish, dtype=float), episodes.task.scene.cage.surface / 2
    layout.pose[0, :, :3] = fish[:, :3] + np.array([0, 0, half])
    layout.pose[0, :, 3:] = Rotation.from_euler("z", fish[:, 3:], degrees=True).as_quat(
        scalar_first=True
    )
    episodes.reset(np.arange(1), layout)
    return episodes


def terms(episodes, *actions):
    task, actions = episodes.task, np.array([actions], dtype=float)
    episodes.plant.drive(task.setpoints(actions), task.STEP_SECONDS)
    return {name: each[0] for name, each in task.update(episodes.plant.state, actions).items()}


@pytest.mark.parametrize(
    ("cage", "count", "density", "sides"), [("dense", 3000, 14.7, 8), ("sparse", 272, 0.59, 4)]
)
def test_the_presets_have_the_papers_densities(cage, count, density, sides):
    scene = Setup.create("school", settings={"cage": cage}).make_task(1).scene
    volume = ConvexHull(scene.cage.corners).volume * scene.cage.surface
    assert (scene.agents, len(scene.cage.corners)) == (count, sides)
    assert count / volume == pytest.approx(density)


def test_the_index_finds_what_brute_force_does():
    mixed = {"agents": 1100, "species": ["salmon", "yellowtail", "sea_bream"], "size_spread": 0.2}
    episodes, layout = simulated("school", 2, **mixed)
    episodes.reset(np.arange(2), layout)
    for _ in range(3):
        episodes.step(np.random.default_rng(0).uniform(-1, 1, (2, 1100, 3)))
    sight = episodes.task.shoal.fish["sight"][:, None]
    for pose, found in zip(
        episodes.plant.state.pose, episodes.task._senses.surroundings, strict=True
    ):
        apart = cdist(pose[:, :3], pose[:, :3]) + np.diag([np.inf] * 1100)
        headings = Rotation.from_quat(pose[:, 3:], scalar_first=True).apply((1, 0, 0))
        angles = np.degrees(np.arccos((headings @ headings.T).clip(-1, 1)))
        assert (found["neighbours"] == (apart < sight).sum(axis=1)).all()
        assert found["distance"] == pytest.approx(np.minimum(apart.min(axis=1), sight[:, 0]))
        wanted = ((90 - angles) / 90 * (apart < sight)).sum(axis=1) / found["neighbours"].clip(1)
        assert found["alignment"] == pytest.approx(wanted, abs=2e-3)


def test_the_grid_shows_the_nearest_thing_each_way():
    ahead_left = np.array([np.cos(0.44), np.sin(0.44), 0.1])  # 25° to the left, and 6° up.
    fish = (0, 0, 0, 0), (*ahead_left, 90), (*1.3 * ahead_left, 0), (-0.1, -1, -0.1, 0)
    episodes = placed(*fish, species=["salmon", "salmon", "salmon", "sea_bream"])
    seen = episodes.observe()
    grid, vector = seen["grid"][0, 0], seen["vector"][0, 0]
    assert grid.shape == (20, 34, 6)
    assert np.argwhere(grid[..., senses.OWN_SPECIES]).tolist() == [[9, 14]]
    assert np.argwhere(grid[..., senses.OTHER_SPECIES]).tolist() == [[10, 26]]
    assert grid[9, 14, 0] / 255 == pytest.approx(1 - np.linalg.norm(ahead_left) / 1.47, abs=0.01)
    assert vector[:4] == pytest.approx([-2, 2, 0, 0], abs=1e-6)  # It heads left, at half the depth.


def test_the_net_is_seen_at_its_distance_and_stops_a_fish():
    wall = placed((0, 0, 0, 0), density=0.05).task.scene.tank.x[1]
    episodes = placed((wall - 0.5, 0, 0, 0))
    grid = episodes.observe()["grid"][0, 0]
    assert grid[9, 16, senses.NET] == 255 and not grid[9, 0, senses.NET]
    assert grid[9, 16, 0] / 255 == pytest.approx(1 - 0.5 / 1.47, abs=0.01)
    hits = [terms(episodes, (0, 0, 0))["wall_hit"][0] for _ in range(8)]
    assert hits == [0] * 4 + [1] * 4 and figures(episodes)["collisions"] == 1
    assert episodes.plant.state.pose[0, 0, 0] < wall


def test_the_terms_of_a_worked_example():
    episodes = placed((0, 0, 0, 0), (0, 0.1, 0, 0), (0, -1, 0, 180))
    earned = terms(episodes, (0, 0, 0), (0, 0, 0), (-1, 0, 1))
    assert earned["neighbour_hit"].tolist() == [1, 1, 0]
    assert earned["alignment"][0] == pytest.approx(1 + (90 - 165) / 90, abs=2e-3)
    assert earned["energy"] == pytest.approx([0, 0, 15 + 20 * 0.49 * 0.2])
    assert earned["movement"].tolist() == [1, 1, 0]
    for _ in range(5):
        earned = terms(episodes, (0, 1, 0), (0, 0, 0), (0, 0, 0))
    assert earned["movement"][0] == 1 - 5
    assert episodes.plant.state.estimated_motion[0, 0, 2] == pytest.approx(
        0.49 * np.sin(np.radians(25))
    )


def test_a_sea_bream_decides_half_as_often():
    episodes = placed((0, 0, 0, 0), (0, 1, 0, 0), (0, -1, 0, 0), species=["sea_bream", "salmon"])
    rates = []
    for turn in (1, -1, -1):
        terms(episodes, *[(0, 0, turn)] * 3)
        rates.append(np.sign(episodes.plant.state.estimated_motion[0, :2, 5]).tolist())
    assert rates == [[1, 1], [1, -1], [-1, -1]]


@pytest.mark.parametrize(
    ("water", "way"),
    [
        ({}, 0),
        ({"light": 0.05}, 1),
        ({"light": 3}, -1),
        ({"temperature": 20}, -1),
        ({"temperature": 6}, 1),
    ],
)
def test_fish_drift_towards_the_light_and_warmth_that_they_like(water, way):
    episodes = placed((0, 0, 0, 0), water=water)
    terms(episodes, (0, 0, 0))
    assert np.sign(episodes.plant.state.estimated_motion[0, 0, 2].round(9)) == way


def test_a_chaser_earns_by_closing_in_and_by_catching(monkeypatch):
    monkeypatch.setattr("reeftwin.policies.tasks.school.chases._RATE", 100.0)
    episodes = placed((0, 0, 0, 0), (0.7, 0, 0, 180), dominant=0.5)
    earned = [terms(episodes, (0, 0, 0), (0, 0, 0))["chase"] for _ in range(3)]
    assert np.array(earned) == pytest.approx(
        np.array([(0, 0), (8 * 0.98, -0.98), (8 * 0.98 + 100, -0.98)])
    )
    assert episodes.observe()["vector"][0, :, 6:].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("offset", "milling", "polarisation"), [(90, 1, 0), (0, 0, 0), (None, 0, 1)]
)
def test_a_ring_mills_and_a_column_is_polarised(offset, milling, polarisation):
    turns = np.arange(12) * 30.0
    headings = 0 * turns if offset is None else turns + offset
    ring = zip(
        2 * np.cos(np.radians(turns)),
        2 * np.sin(np.radians(turns)),
        0 * turns,
        headings,
        strict=True,
    )
    episodes = placed(*ring, seconds=0.2)
    terms(episodes, *[(0, 0, 0)] * 12)
    found = figures(episodes)
    assert (found["milling"], found["polarisation"], found["speed"]) == pytest.approx(
        (milling, polarisation, 0.49), abs=0.01
    )
    assert found["neighbour_distance"] == pytest.approx(4 * np.sin(np.radians(15)), rel=0.06)


def test_boids_come_to_swim_as_their_neighbours_do():
    episodes, layout = simulated("school", agents=300)
    episodes.reset(np.arange(1), layout)
    before = episodes.task._senses.surroundings["alignment"].mean()
    for _ in range(150):
        episodes.step(episodes.expert())
    assert abs(before) < 0.05 and episodes.task._senses.surroundings["alignment"].mean() > 0.4


def test_a_school_learns_and_goes_on_in_another_cage(tmp_path):
    policy = train("school", steps=200_000, settings={"agents": 300, "seconds": 10})
    rewards = policy.curve["reward"]
    assert rewards[-15:].mean() > rewards[:15].mean() + 0.2
    moved = {"cage": "sparse", "species": ["yellowtail", "sea_bream"], "seconds": 1}
    again = train("school", tmp_path / "again", start_from=policy, steps=600, settings=moved)
    assert again.info.setup.options.agents == 272 and again.info.setup.options.shape == "square"
    result = evaluate(tmp_path / "again", plot=tmp_path / "paths.png", video=tmp_path / "fish.mp4")
    assert result.summary()["episodes"] == 2 and result.summary()["metrics"]["speed"] > 0.1
    seen = make_vec_env("coral", 4, "classes", fish=tmp_path / "again")
    assert CLASSES.index("fish") in np.array([seen.reset()["classes"] for _ in range(5)])


def test_tune_seeks_targets():
    found = tune(
        "school", trials=2, steps=600, episodes=1, targets={"speed": 0.5}, settings=SMALL
    ).trials
    assert found["score"].tolist() == pytest.approx((-abs(found["speed"] - 0.5) / 0.5).tolist())
    for targets, message in (({}, "give targets"), ({"sped": 1}, "sped=1")):
        with pytest.raises(ReeftwinError, match=message):
            tune("school", targets=targets, settings=SMALL)


def among_fish(fish):
    rng = np.random.default_rng(0)
    episodes = Episodes.simulated(
        Setup.create("coral", obs="segmentation"), load_twin(), 6, rng, fish=fish
    )
    episodes.reset(np.arange(6), episodes.task.new_layouts(rng, 6, False))
    return episodes


def test_fish_hide_things_keep_off_the_vehicle_and_leave_it_alone():
    with_fish, without, hidden, gaps = among_fish(Wildlife.of("boids")), among_fish(None), 0, []
    things = [CLASSES.index(kind) for kind in without.task.scene.objects]
    for _ in range(100):
        for episodes in (with_fish, without):
            episodes.step(episodes.expert())
        seen, clear = with_fish.observe(), without.observe()
        fish = seen["classes"] == CLASSES.index("fish")
        assert (seen["classes"] == clear["classes"])[~fish].all() and (
            seen["depth"] < clear["depth"]
        )[fish].all()
        hidden += np.isin(clear["classes"][fish], things).sum()
        state = with_fish.plant.state
        gaps.append(np.linalg.norm(state.fish[..., :3] - state.pose[..., :3], axis=-1))
    assert hidden and state.fish.shape == (6, 16, 7)
    # Fish that took no notice would spend about 6% of their time this near.
    assert np.min(gaps[0]) > VISITOR_RADIUS + 0.1 and np.mean(np.array(gaps[20:]) < 0.75) < 0.02


def test_a_seed_repeats_the_fish_and_each_command_takes_them(tmp_path):
    rows, poses = make_vec_env("coral", 2, "classes", fish="boids"), []
    for _ in range(2):
        rows.seed(3)
        rows.reset()
        rows.step(np.zeros((2, 3)))
        poses.append(rows.episodes.plant.state.fish.copy())
    assert (poses[0] == poses[1]).all()

    policy = train("coral", obs="segmentation", fish="boids", steps=64, settings={"seconds": 2})
    paths = [evaluate(policy, episodes=4, fish=fish).policy.tracks for fish in (None, "boids")]
    assert policy.info.made_by.inputs["fish"] == "boids"
    assert any((a.poses != b.poses).any() for a, b in zip(*paths, strict=True))
    labelled = Labelled.open(
        synthesize("coral", tmp_path / "set", images=10, pixels=32, fish="boids")
    )
    assert "fish" in labelled.classes


def test_a_cage_replaces_a_recipes_own_values_and_a_cloned_school_can_move(tmp_path):
    (tmp_path / "r.toml").write_text("[settings]\nagents = 50\ndensity = 3\nseconds = 7")
    settings = options_over("school", tmp_path / "r.toml", {"cage": "sparse"})["settings"]
    assert settings == {"agents": 272, "density": 0.59, "shape": "square", "seconds": 7}
    cloned = train("school", algo="bc", steps=100, settings=SMALL)
    plan = place_order("school", algo="ppo", start_from=cloned, settings={"cage": "sparse"}).plan
    assert (plan.algo, plan.setup.options.agents) == ("ippo", 272)
    for refused in (
        lambda: view(cloned),
        lambda: evaluate(cloned, fish="boids"),
        lambda: evaluate(cloned, tank=load_tank(None)),
    ):
        with pytest.raises(ReeftwinError, match="is for a task with vehicles"):
            refused()


def test_an_ellipsoid_is_drawn_on_its_surface():
    axes = Rotation.from_rotvec([0.3, 0.8, -0.5]).as_matrix() * [[0.5], [0.1], [0.3]]
    shapes = np.array([(ELLIPSOID, WORLD, 1, (1, 1, 1), (2, 0, 0), axes.ravel(), 0)], SHAPE)
    camera = Camera(shapes, CameraSettings(width=200, height=200, tilt=0, position=(0, 0, 0)))
    seen = camera.from_vehicles(
        np.array([[[0, 0, 0, 1, 0, 0, 0.0]]]), np.empty((1, 0, 3)), clear_water()
    )
    rays, centre = camera.rays() @ np.linalg.inv(axes), np.array([2, 0, 0]) @ np.linalg.inv(axes)
    passing = np.linalg.norm(np.cross(rays, centre), axis=-1) / np.linalg.norm(rays, axis=-1)
    hit = seen.classes[0, 0] == 1
    assert (hit == (passing < 1)).all() and hit.sum() > 300
    assert np.linalg.norm(
        rays[hit] * seen.depth[0, 0][hit, None] - centre, axis=1
    ) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("school", {"settings": {"cage": "round"}}, "dense, sparse"),
        ("school", {"settings": {"reef": True}}, "no dof, reef or current"),
        ("school", {"algo": "mappo"}, "by ppo or bc"),
        ("school", {"obs": "camera"}, "grid sensor"),
        ("coral", {"fish": "boids"}, "only a camera sees"),
    ],
)
def test_misuse_is_named(task, options, message):
    with pytest.raises(ReeftwinError, match=message):
        place_order(task, **options)
