"""Pictures and videos of an episode: the tank from above, with the vehicle's view inset."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.files import PathLike
from reeftwin.core.tank import load_tank
from reeftwin.core.video import writing_video
from reeftwin.policies.episodes import Episodes
from reeftwin.twin import Twin
from reeftwin.twin.camera import CLASSES, Camera, CameraSettings, clear_water, shapes_of
from reeftwin.twin.camera.shapes import BOX, PLANE
from reeftwin.twin.scene import Scene

type Film = Callable[[Episodes], None]
"""Adds a frame of the first world."""

_WIDTH, _HEIGHT = 960, 540
_INSET = CameraSettings(width=240, height=180)
_BORDER, _MARGIN = 2, 12
_VIEW, _ELEVATION = math.radians(40), math.radians(50)


class Filming:
    def __init__(self, scene: Scene, twin: Twin) -> None:
        shapes, tank = shapes_of(scene, twin), load_tank(scene.tank)
        self._onboard = Camera(shapes, _INSET)
        low, high = np.array(tank.water.low), np.array(tank.water.high)
        centre, half = (low + high) / 2, (high - low) / 2
        # From outside, endless planes would hide the tank, so a slab stands for its floor.
        slab = shapes[(shapes["label"] == CLASSES.index("floor")) & (shapes["kind"] == PLANE)]
        slab["kind"], slab["origin"] = BOX, (*centre[:2], tank.floor - 0.05)
        slab["vectors"] = np.diag([*half[:2], 0.05]).ravel()
        slab["colour"] *= 0.55  # So that white corals stand out.
        shapes = shapes.copy()
        shapes["colour"][shapes["label"] == CLASSES.index("floor")] *= 0.55
        tall = 2 * math.atan(math.tan(_VIEW / 2) * _HEIGHT / _WIDTH)
        lens = CameraSettings(
            width=_WIDTH,
            height=_HEIGHT,
            horizontal_view=math.degrees(_VIEW),
            vertical_view=math.degrees(tall),
        )
        self._overview = Camera(np.append(slab, shapes[shapes["kind"] != PLANE]), lens)
        distance = half[1] + 1.15 * max(half[0] / math.tan(_VIEW / 2), half[1] / math.tan(tall / 2))
        aim = centre[2] if scene.cage else tank.floor + 0.4
        looking = Rotation.from_euler("ZY", (math.pi / 2, _ELEVATION))
        place = np.append(centre[:2], aim) - looking.apply((distance, 0, 0))
        self._eye = np.append(place, looking.as_quat(scalar_first=True))[None]
        self._water, self._air = clear_water(), clear_water()
        self._air["attenuation"] = 0.0

    def frame(self, episodes: Episodes) -> np.ndarray:
        """(row, column, 3) of the first world, with its first vehicle's view."""
        poses, things, opening = episodes.task.on_show(episodes.plant.state, slice(1))
        picture = self._overview.from_eyes(self._eye, poses, things, self._air, opening).colour[0]
        view = self._onboard.from_vehicles(poses, things, self._water, opening, viewers=1).colour[
            0, 0
        ]
        view = np.pad(view, ((_BORDER,), (_BORDER,), (0,)), constant_values=255)
        picture[_MARGIN:, _MARGIN:][: len(view), : view.shape[1]] = view
        return picture


@contextmanager
def filming(path: PathLike, twin: Twin, force: bool) -> Iterator[Film]:
    made: list[Filming] = []
    with writing_video(path, force) as add:

        def film(worlds: Episodes) -> None:
            made[:] = made or [Filming(worlds.task.scene, twin)]
            add(worlds.seconds[0] - worlds.task.STEP_SECONDS, made[0].frame(worlds))

        yield film
