"""`synthesize`: labelled images of a task's scene, in COCO's format."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import hsv_to_rgb, rgb_to_hsv
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats, Records
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance, check_output, writing
from reeftwin.core.progress import progress
from reeftwin.core.tank import Tank
from reeftwin.perception.coco import ANNOTATIONS_FILE, CocoWriter
from reeftwin.policies.episodes import Episodes
from reeftwin.policies.tank_choice import setup_for
from reeftwin.twin import Twin, load_twin
from reeftwin.twin.camera import CLASSES, Camera, CameraSettings, random_water, shapes_of
from reeftwin.twin.camera.shapes import BOX, WORLD

IMAGES, PIXELS = 8000, 128

_STREAM = 3  # Keeps these layouts apart from those of `train`, `evaluate` and `tune`.
_WORLDS_AT_ONCE, _VIEWS_OF_EACH, _SECONDS_APART = 200, 10, 1.3
_WOBBLE = np.radians([5.0, 7.0, 12.0])
_RAISED_SHARE = 0.15  # Of the images, in which the camera may be tilted up as far as level.
_SIZES, _PROPORTIONS = (0.75, 1.35), (0.85, 1.15)
_HUE_SHIFT = 0.06
_ANY_HUE = [CLASSES.index(name) for name in ("obstacle", "bottle", "can", "bag", "equipment")]


def synthesize(
    task: str,
    out: PathLike,
    *,
    images: int = IMAGES,
    pixels: int = PIXELS,
    twin: Twin | PathLike | None = None,
    tank: Tank | PathLike | None = None,
    settings: dict[str, Any] | None = None,
    seed: int = 0,
    force: bool = False,
) -> Path:
    """Write what the camera sees as the expert flies `task` into the folder `out`, and return the
    path of its annotations. Each image has its own light, water, colours and shapes, and another
    `seed` shares none of them, nor a layout."""
    check_output(out, force, ANNOTATIONS_FILE)
    if Path(out, ANNOTATIONS_FILE).is_file() and not Path(out, "classes").is_dir():
        raise ReeftwinError(
            f"{out}: holds labels that `synthesize` didn't make; choose another name"
        )
    if images < 1:
        raise ReeftwinError("make at least one image")
    lens = CameraSettings.checked({"width": pixels, "height": pixels}, "pixels")
    twin, rng = load_twin(twin), np.random.default_rng([seed, _STREAM])
    setup = setup_for(task, twin, tank, settings)
    worlds = min(math.ceil(images / _VIEWS_OF_EACH), _WORLDS_AT_ONCE)
    with blaming(task):
        episodes = Episodes.simulated(setup, twin, worlds, rng)
    scene = episodes.task.scene
    shapes = shapes_of(scene, twin)
    # Each thing is drawn with a label of its own: a class for each carrier. The first is water.
    pairs = np.column_stack([shapes["label"], shapes["carrier"]])
    kinds, things = np.unique(np.vstack([(0, WORLD), pairs]), axis=0, return_inverse=True)
    objects = range(scene.agents, scene.agents + len(scene.objects))

    made_by = Provenance(command=f"synthesize {task}", seed=seed)
    with writing(out, force, ANNOTATIONS_FILE) as draft, progress("Drawing", images) as advance:
        writer = CocoWriter(draft, CLASSES, made_by)
        for _, (pose, standing, opening) in zip(
            range(images), _moments(episodes, rng), strict=False
        ):
            varied = vary(shapes, objects, rng)
            varied["label"] = things[1:]
            raised = (
                rng.uniform(0, lens.tilt) if rng.random() < _RAISED_SHARE else rng.uniform(-5, 10)
            )
            tilted = lens.model_copy(update={"tilt": lens.tilt - raised})
            seen = Camera(varied, tilted).from_vehicles(
                pose, standing, random_water(1, rng), opening
            )
            viewer = rng.integers(scene.agents)
            colour, depth, numbered = (each[0, viewer] for each in seen)
            writer.add(colour, depth, numbered, kinds[:, 0])
            advance()
        writer.close()
    return Path(out, ANNOTATIONS_FILE)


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


def _moments(
    episodes: Episodes, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats, Floats | None]]:
    """Endless: one world's poses, disturbed a little, its objects and its grippers' openings."""
    task, state = episodes.task, episodes.plant.state
    worlds = np.arange(len(task.finished))
    while True:
        episodes.reset(worlds, task.new_layouts(rng, len(worlds), training=False))
        for _ in range(_VIEWS_OF_EACH):
            for _ in range(task.steps_in(_SECONDS_APART)):
                episodes.step(episodes.expert())
            pose, standing = state.pose.copy(), task.standing_objects(state)
            wobble = Rotation.from_rotvec(rng.normal(0, _WOBBLE / 2, (*pose.shape[:2], 3)))
            attitude = Rotation.from_quat(pose[..., 3:].copy(), scalar_first=True) * wobble
            pose[..., 3:] = attitude.as_quat(scalar_first=True)
            pose[..., 2] += rng.uniform(-0.03, 0.1, pose.shape[:2])
            for world in worlds[:, None]:
                yield (
                    pose[world],
                    standing[world],
                    state.grasp.opening[world] if state.grasp else None,
                )
