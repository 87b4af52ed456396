"""A pinhole camera, on each vehicle or anywhere else."""

import math

import numpy as np
import pydantic
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Flags, Floats, Ints, Records
from reeftwin.core.files import Settings
from reeftwin.core.workers import in_shares
from reeftwin.twin.camera.casting import Buffers, Images, Lens, draw
from reeftwin.twin.gripper import GRASP_REACH

_PIXELS_PER_THREAD = 100_000  # With fewer, starting a thread costs more than it saves.


class CameraSettings(Settings):
    """By default the BlueROV2's own camera, tilted down to see the floor ahead. In degrees."""

    width: int = pydantic.Field(default=64, ge=2, le=4096)
    height: int = pydantic.Field(default=64, ge=2, le=4096)
    horizontal_view: float = pydantic.Field(default=80, gt=0, lt=170)
    vertical_view: float = pydantic.Field(default=64, gt=0, lt=170)
    tilt: float = pydantic.Field(default=40, ge=-90, le=90)
    """Downwards."""
    position: tuple[float, float, float] = (0.2, 0.0, 0.05)


class Camera:
    """It draws `shapes`, whose carriers are in the order that `shapes_of` gives them."""

    def __init__(self, shapes: Records, settings: CameraSettings | None = None) -> None:
        self.settings = settings = settings or CameraSettings()
        self.shapes = shapes
        lefts = _rays(settings.horizontal_view, settings.width)
        ups = _rays(settings.vertical_view, settings.height)
        self._lens = Lens(lefts, ups, np.sqrt(1 + lefts**2 + ups[:, None] ** 2).ravel())

    def from_vehicles(
        self,
        poses: Floats,
        objects: Floats,
        optics: Records,
        opening: Floats | None = None,
        viewers: int | None = None,
    ) -> Images:
        """(world, agent) images, each without its own vehicle, for all or the first `viewers`.
        The arguments are a `WorldState`'s, with `optics` for each world."""
        shape = poses[:, :viewers].shape[:2]
        worlds, agents = np.indices(shape).reshape(2, -1)
        places, looking = _eyes(self.settings, poses[:, :viewers])
        eyes = np.hstack([places, looking.as_quat(scalar_first=True)])
        images = self._draw(eyes, worlds, agents, self._carriers(poses, objects, opening), optics)
        return Images(*(each.reshape(*shape, *each.shape[1:]) for each in images))

    def from_eyes(
        self,
        eyes: Floats,
        poses: Floats,
        objects: Floats,
        optics: Records,
        opening: Floats | None = None,
    ) -> Images:
        """An image of each world, from a camera whose own pose is that row of `eyes`."""
        worlds, carriers = np.arange(len(eyes)), self._carriers(poses, objects, opening)
        return self._draw(eyes, worlds, np.full(len(eyes), -2), carriers, optics)

    def _carriers(self, poses: Floats, objects: Floats, opening: Floats | None) -> Floats:
        carriers = np.concatenate([poses, as_poses(objects)], axis=1)
        if self.shapes["carrier"].max(initial=0) < carriers.shape[1]:
            return carriers
        opening = np.ones(poses.shape[:2]) if opening is None else opening
        left = Rotation.from_quat(poses[..., 3:].copy(), scalar_first=True).as_matrix()[..., 1]
        fingers, travel = np.repeat(poses, 2, axis=1), left * opening[..., None] * GRASP_REACH[1]
        fingers[:, ::2, :3] += travel
        fingers[:, 1::2, :3] -= travel
        return np.concatenate([carriers, fingers], axis=1)

    def rays(self) -> Floats:
        """(row, column, 3) in the vehicle's axes, each as long as a metre of depth."""
        rays = np.stack(np.broadcast_arrays(1.0, self._lens.lefts, self._lens.ups[:, None]), -1)
        return Rotation.from_euler("y", self.settings.tilt, degrees=True).apply(rays)

    def _draw(
        self, eyes: Floats, worlds: Ints, own: Ints, carriers: Floats, optics: Records
    ) -> Images:
        size = len(eyes), self.settings.height, self.settings.width
        labels = np.empty(size, np.min_scalar_type(self.shapes["label"].max(initial=0)))
        images = Images(np.empty((*size, 3), np.uint8), np.empty(size, np.float32), labels)

        def draw_part(views: slice) -> None:
            part, buffers = Images(*(each[views] for each in images)), Buffers.for_lens(self._lens)
            viewed = eyes[views], worlds[views], carriers, own[views], optics
            draw(self.shapes, *viewed, self._lens, buffers, part)

        in_shares(draw_part, len(eyes), math.ceil(math.prod(size) / _PIXELS_PER_THREAD))
        return images


def as_poses(things: Floats) -> Floats:
    """(world, thing, 7). Those with only a position stand upright."""
    upright = np.broadcast_to((1.0, 0.0, 0.0, 0.0), (*things.shape[:2], 4))
    return things if things.shape[2] == 7 else np.dstack([things, upright])


def in_view(settings: CameraSettings, poses: Floats, points: Floats) -> Flags:
    """(world, agent, point): which of each world's `points` lie within each vehicle's image."""
    places, looking = _eyes(settings, poses)
    offsets = points[:, None] - places.reshape(*poses.shape[:2], 1, 3)
    ahead, left, up = np.moveaxis(
        offsets @ looking.as_matrix().reshape(-1, poses.shape[1], 3, 3), -1, 0
    )
    wide, tall = np.tan(np.radians([settings.horizontal_view, settings.vertical_view]) / 2)
    return (np.abs(left) < wide * ahead) & (np.abs(up) < tall * ahead)


def _eyes(settings: CameraSettings, poses: Floats) -> tuple[Floats, Rotation]:
    flat = poses.reshape(-1, 7)
    attitudes = Rotation.from_quat(flat[:, 3:].copy(), scalar_first=True)
    looking = attitudes * Rotation.from_euler("y", settings.tilt, degrees=True)
    return flat[:, :3] + attitudes.apply(settings.position), looking


def _rays(degrees: float, count: int) -> Floats:
    """Through the pixels' centres, from the left or the top."""
    centres = 1 - (2 * np.arange(count) + 1) / count
    return (math.tan(math.radians(degrees) / 2) * centres).astype(np.float32)
