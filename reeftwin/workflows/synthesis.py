"""`synthesize`: labelled images of a task's scene, in COCO's format."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import hsv_to_rgb, rgb_to_hsv
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats, Ints, Records
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Provenance, check_output, writing
from reeftwin.core.progress import progress
from reeftwin.core.tank import Tank
from reeftwin.core.tensors import one_torch_thread
from reeftwin.perception.coco_writer import ANNOTATIONS_FILE, CocoWriter
from reeftwin.policies.episodes import Episodes
from reeftwin.policies.policy import Policy
from reeftwin.policies.tank_choice import setup_for
from reeftwin.policies.tasks import task_named
from reeftwin.policies.wildlife import Wildlife
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.camera import (
    CLASSES,
    Camera,
    CameraSettings,
    Images,
    in_view,
    random_water,
    shapes_of,
)
from reeftwin.twin.camera.shapes import BOX, WORLD

IMAGES, PIXELS = 8000, 128
MOST_FISH = 70

_IN_A_CAGE = 3000, 256
_SETTLING_SECONDS = 10.0
_NEAREST_FISH, _FURTHEST_FISH = 0.7, 6.0
_FAINTEST = 0.2  # A fish whose light fades below this share is left out, as nobody could count it.
_CARRIERS = 2**32
_STREAM = 3  # Keeps these layouts apart from those of `train`, `evaluate` and `tune`.
_WORLDS_AT_ONCE, _VIEWS_OF_EACH, _SECONDS_APART = 200, 10, 1.3
_WOBBLE = np.radians([5.0, 7.0, 12.0])
_CLOSE_SHARE, _CLOSE_RANGE = 0.3, (0.4, 0.8)  # A policy goes nearer to things than the expert does.
_RAISED_SHARE = 0.15  # Of the images, in which the camera may be tilted up as far as level.
_SIZES, _PROPORTIONS = (0.75, 1.35), (0.85, 1.15)
_HUE_SHIFT = 0.06
_ANY_HUE = [CLASSES.index(name) for name in ("obstacle", "bottle", "can", "bag", "equipment")]


def synthesize(
    task: str,
    out: PathLike,
    *,
    images: int | None = None,
    pixels: int | None = None,
    fish: Policy | PathLike | None = None,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    settings: dict[str, Any] | None = None,
    seed: int = 0,
    force: bool = False,
) -> Path:
    """Write what the camera sees as the expert flies `task` into the folder `out`, and return the
    path of its annotations. Each image has its own light, water, colours and shapes, and another
    `seed` shares none of them, nor a layout. `fish`, a policy for `school` or `"boids"`, swim in
    a vehicle's task, and are those of `school` itself."""
    check_output(out, force, ANNOTATIONS_FILE)
    if Path(out, ANNOTATIONS_FILE).is_file() and not Path(out, "classes").is_dir():
        raise ReeftwinError(
            f"{out}: holds labels that `synthesize` didn't make; choose another name"
        )
    twin, rng, wildlife = load_twin(twin), np.random.default_rng([seed, _STREAM]), Wildlife.of(fish)
    caged, settings = task_named(task).FISH, task_named(task).Settings.spelt_out(settings or {})
    if caged and wildlife and wildlife.policy:
        settings = wildlife.policy.info.setup.settings | settings
    setup = setup_for(task, twin, tank, settings)
    usual_images, usual_pixels = _IN_A_CAGE if caged else (IMAGES, PIXELS)
    images, side = usual_images if images is None else images, pixels or usual_pixels
    lens = CameraSettings.checked({"width": side, "height": side}, "pixels")
    if images < 1:
        raise ReeftwinError("make at least one image")
    if caged:
        views = _in_a_cage(
            Episodes.simulated(setup, twin, 1, rng), wildlife or Wildlife(None), twin, lens, rng
        )
    else:
        worlds = min(math.ceil(images / _VIEWS_OF_EACH), _WORLDS_AT_ONCE)
        views = _from_vehicles(
            Episodes.simulated(setup, twin, worlds, rng, fish=wildlife), twin, lens, rng
        )

    made_by = Provenance(
        command=f"synthesize {task}",
        inputs={"fish": wildlife.digest} if wildlife else {},
        seed=seed,
    )
    with (
        one_torch_thread(),
        writing(out, force, ANNOTATIONS_FILE) as draft,
        progress("Drawing", images) as advance,
    ):
        writer = CocoWriter(draft, CLASSES, made_by)
        for seen, labels in itertools.islice(views, images):
            writer.add(seen.colour, seen.depth, seen.classes, labels)
            advance()
        writer.close()
    return Path(out, ANNOTATIONS_FILE)


def _numbered(shapes: Records) -> tuple[Records, Ints]:
    """With a label for each thing, which is a class on a carrier, and the class of each label."""
    pairs = np.append(0, shapes["label"] * _CARRIERS + shapes["carrier"] - WORLD)  # Water is first.
    things, labels = np.unique(pairs, return_inverse=True)
    shapes = shapes.copy()
    shapes["label"] = labels[1:]
    return shapes, things // _CARRIERS


def _from_vehicles(
    episodes: Episodes, twin: Twin, lens: CameraSettings, rng: np.random.Generator
) -> Iterator[tuple[Images, Ints]]:
    """Endless, as the expert flies, from poses that are disturbed a little."""
    task, scene = episodes.task, episodes.task.scene
    shapes, worlds = shapes_of(scene, twin), np.arange(len(task.finished))
    objects = range(scene.agents, scene.agents + len(scene.objects))
    while True:
        episodes.reset(worlds, task.new_layouts(rng, len(worlds), training=False))
        for _ in range(_VIEWS_OF_EACH):
            for _ in range(task.steps_in(_SECONDS_APART)):
                episodes.step(episodes.expert())
            for world in worlds[:, None]:
                pose, things, opening = task.on_show(episodes.plant.state, world)
                viewer = int(rng.integers(scene.agents))
                if rng.random() < _CLOSE_SHARE:
                    _put_beside(pose[0, viewer], things[0, : len(objects)], rng)
                wobble = Rotation.from_rotvec(rng.normal(0, _WOBBLE / 2, (scene.agents, 3)))
                attitude = Rotation.from_quat(pose[0, :, 3:], scalar_first=True) * wobble
                pose[0, :, 3:] = attitude.as_quat(scalar_first=True)
                pose[..., 2] += rng.uniform(-0.03, 0.1, scene.agents)
                raised = (
                    rng.uniform(0, lens.tilt)
                    if rng.random() < _RAISED_SHARE
                    else rng.uniform(-5, 10)
                )
                varied, labels = _numbered(vary(shapes, objects, rng))
                camera = Camera(varied, lens.model_copy(update={"tilt": lens.tilt - raised}))
                seen = camera.from_vehicles(pose, things, random_water(1, rng), opening)
                yield Images._make(each[0, viewer] for each in seen), labels


def _put_beside(pose: Floats, objects: Floats, rng: np.random.Generator) -> None:
    """With any one of `objects` in view, or at its edge."""
    present = objects[~np.isnan(objects[:, 0])]
    if len(present):
        towards, away = rng.uniform(-np.pi, np.pi), rng.uniform(*_CLOSE_RANGE)
        pose[:2] = present[rng.choice(len(present)), :2] - away * np.array(
            [np.cos(towards), np.sin(towards)]
        )
        half_turn = (towards + rng.uniform(-0.9, 0.9)) / 2
        pose[3:] = np.cos(half_turn), 0.0, 0.0, np.sin(half_turn)


def _in_a_cage(
    episodes: Episodes, fish: Wildlife, twin: Twin, lens: CameraSettings, rng: np.random.Generator
) -> Iterator[tuple[Images, Ints]]:
    """Endless, from cameras that hang anywhere. The fish in view are thinned to a random number."""
    task, state, cage = episodes.task, episodes.plant.state, episodes.task.scene.cage
    assert cage
    shapes, drive = shapes_of(task.scene, twin), fish.driver()
    lens = lens.model_copy(update={"tilt": 0.0, "position": (0.0, 0.0, 0.0)})
    episodes.reset(np.arange(1), task.new_layouts(rng, 1, training=False))
    for _ in range(task.steps_in(_SETTLING_SECONDS)):
        episodes.step(drive(episodes))
    while True:
        episodes.step(drive(episodes))
        for place in cage.places(rng, _VIEWS_OF_EACH, 0.3):
            towards = state.pose[0, rng.integers(task.scene.agents), :3] - place
            turn = np.arctan2(towards[1], towards[0]), rng.uniform(-0.6, 0.4), rng.normal(0, 0.1)
            eye = np.append(place, Rotation.from_euler("ZYX", turn).as_quat(scalar_first=True))
            water, away = random_water(1, rng), np.linalg.norm(state.pose[0, :, :3] - place, axis=1)
            furthest = min(-math.log(_FAINTEST) / water["attenuation"].min(), _FURTHEST_FISH)
            seen = in_view(lens, eye[None, None], state.pose[..., :3])[0, 0]
            seen &= (away > _NEAREST_FISH) & (away < furthest)
            kept = rng.permutation(np.flatnonzero(seen))[: rng.integers(MOST_FISH + 1)]
            varied, labels = _numbered(
                vary(shapes[np.isin(shapes["carrier"], [WORLD, *kept])], range(0), rng)
            )
            images = Camera(varied, lens).from_eyes(eye[None], state.pose, state.objects, water)
            yield Images._make(each[0] for each in images), labels


def vary(shapes: Records, objects: range, rng: np.random.Generator) -> Records:
    """With new colours, and each of the carriers in `objects` resized, stretched and turned."""
    shapes = shapes.copy()
    _, thing = np.unique(shapes["carrier"] * len(CLASSES) + shapes["label"], return_inverse=True)

    def drawn(low: float, high: float, size: int = 1) -> Floats:
        return rng.uniform(low, high, (thing.max() + 1, size))[thing]

    hue, saturation, value = rgb_to_hsv(shapes["colour"]).T
    hue += drawn(-1, 1)[:, 0] * np.where(np.isin(shapes["label"], _ANY_HUE), 0.5, _HUE_SHIFT)
    saturation = saturation * drawn(0.6, 1.2)[:, 0] + drawn(0, 0.12)[:, 0]
    shades = np.column_stack([hue % 1, saturation, value * drawn(0.65, 1.25)[:, 0]])
    shapes["colour"] = hsv_to_rgb(shades.clip(0, 1))

    moved, size = np.isin(shapes["carrier"], objects), drawn(*_SIZES)
    turn = Rotation.from_euler("z", drawn(0, 2 * np.pi)).as_matrix()
    # A box's axes must stay square to each other, so only its own lengths are stretched.
    stretch, boxes = size * drawn(*_PROPORTIONS, 3), (shapes["kind"] == BOX)[:, None, None]
    vectors = shapes["vectors"].reshape(-1, 3, 3) * np.where(
        boxes, stretch[..., None], stretch[:, None]
    )
    shapes["vectors"][moved] = (vectors @ turn.mT).reshape(-1, 9)[moved]
    shapes["origin"][moved] = np.matvec(turn, shapes["origin"] * stretch)[moved]
    shapes["radius"][moved] *= stretch[moved, 2]
    return shapes
