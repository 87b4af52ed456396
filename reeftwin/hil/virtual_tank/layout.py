"""Where the objects stand and the vehicle starts, and what their bodies are called."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Box, GripperWiring, Tank, load_tank
from reeftwin.hil.virtual_tank.hidden import COMPASS
from reeftwin.hil.virtual_tank.settings import TankSettings
from reeftwin.twin.models import GRIPPER, PILLAR_HEIGHT, PILLAR_RADIUS

VEHICLE_NAME = "BlueROV2"

_OBJECT_SPACING, _OBJECT_FROM_WALLS = 0.5, 0.75
_VEHICLE_FROM_WALLS, _GRIPPER_FROM_OBJECTS = 0.9, 0.35
_HEIGHT = 0.75
_GPS_ROOM, _GPS_AREAS = 0.8, 2.25  # By GPS, the fence needs more room.
_ATTEMPTS = 100
_GRIPPER = GripperWiring(output=9)


@dataclass(frozen=True)
class Layout:
    tank: Tank
    kinds: tuple[str, ...]
    names: tuple[str, ...]
    """Of the objects that have markers."""
    objects: Floats
    """(object, 3) the base of each."""
    poses: Floats
    """(vehicle, 7)"""
    stowing: bool = False
    """Whether what a gripper catches is taken from it, as the task has it."""

    @property
    def pose(self) -> Floats:
        return self.poses[0]


def draw_layout(settings: TankSettings) -> Layout:
    layout = _for_task(settings) if settings.by_task else _plain(settings)
    if settings.gripper:
        layout = replace(layout, tank=layout.tank.model_copy(update={"gripper": _GRIPPER}))
    if settings.has_gps:
        return replace(layout, tank=layout.tank.model_copy(update={"gps": COMPASS}))
    return layout


def _for_task(settings: TankSettings) -> Layout:
    """Its objects have no markers."""
    # Only now, since these load torch.
    from reeftwin.policies.episodes import Setup
    from reeftwin.policies.tasks import require_vehicles
    from reeftwin.policies.tasks.planar import barriers_of
    from reeftwin.policies.tasks.starts import random_starts

    name, count = settings.task or "coral", settings.vehicles
    require_vehicles(name, "the virtual tank")
    corals = settings.model_dump(include={"healthy", "unhealthy"}) if name == "coral" else {}
    setup = Setup.create(name, None, {"agents": count, **corals})
    if settings.has_gps and count > 1:
        setup = setup.model_copy(update={"tank": setup.tank.enlarged(_GPS_AREAS)})
    task = setup.make_task(1)
    rng, tank = np.random.default_rng([settings.layout, 1]), load_tank(task.scene.tank)
    objects = task.new_layouts(rng, 1, training=False).objects[0]
    pillars = np.isin(task.scene.objects, "obstacle")  # The fence must know of them.
    boxes = tuple(_pillar_at(place) for place in objects[pillars].round(3).tolist())
    gripper = _GRIPPER if task.scene.gripper else None
    tank = tank.model_copy(update={"obstacles": tank.obstacles + boxes, "gripper": gripper})
    present = ~np.isnan(objects[:, 0]) & ~pillars
    kinds = tuple(itertools.compress(task.scene.objects, present))
    places: dict[str, list[tuple[float, float]]] = {kind: [] for kind in kinds}
    for kind, (x, y, _) in zip(kinds, objects[present].round(3).tolist(), strict=True):
        places[kind].append((x, y))
    names = [VEHICLE_NAME, *(f"{VEHICLE_NAME}_{number + 1}" for number in range(1, count))]
    tank = tank.model_copy(update={"bodies": {"vehicle": names}, "objects": places})
    room = min(_GPS_ROOM, np.ptp(tank.y) / 2 - 0.9) * settings.has_gps
    poses = random_starts(rng, barriers_of(tank), _HEIGHT, 1, count, room)[0]
    return Layout(tank, kinds, (), objects[present], poses, task.STOWS)


def _pillar_at(place: list[float]) -> Box:
    x, y = ((round(at - PILLAR_RADIUS, 3), round(at + PILLAR_RADIUS, 3)) for at in place[:2])
    return Box(x=x, y=y, z=(place[2], place[2] + PILLAR_HEIGHT))


def _plain(settings: TankSettings) -> Layout:
    counts = {"healthy_coral": settings.healthy, "unhealthy_coral": settings.unhealthy, "bucket": 1}
    names = {kind: [f"{kind}_{n + 1}" for n in range(count)] for kind, count in counts.items()}
    tank = load_tank(None).model_copy(update={"bodies": {"vehicle": VEHICLE_NAME, **names}})
    kinds = tuple(kind for kind in names for _ in names[kind])
    rng = np.random.default_rng([settings.layout, 1])
    for _ in range(_ATTEMPTS):
        places = _scatter(tank, len(kinds), rng)
        start = None if places is None else _find_start(tank, places, rng)
        if places is not None and start is not None:
            break
    else:
        raise ReeftwinError(
            f"the tank has no room for {len(kinds)} objects {_OBJECT_SPACING} m apart and "
            f"{_OBJECT_FROM_WALLS} m from its walls; ask for fewer corals"
        )
    x, y, yaw = start
    if settings.heading is not None:
        yaw = math.radians(settings.heading)
    pose = [*(settings.start or (x, y, _HEIGHT)), math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)]
    objects = np.column_stack([places, np.full(len(places), tank.floor)])
    listed = tuple(name for kind in names for name in names[kind])
    return Layout(tank, kinds, listed, objects, np.array([pose]))


def _candidates(tank: Tank, margin: float, rng: np.random.Generator) -> Floats:
    low, high = np.transpose([tank.x, tank.y])
    return rng.uniform(low + margin, high - margin, (_ATTEMPTS, 2))


def _clear_of(places: Floats, candidates: Floats, distance: float) -> Floats:
    gaps = np.linalg.norm(candidates[:, None, :2] - places, axis=-1)
    return candidates[(gaps >= distance).all(axis=1)]


def _scatter(tank: Tank, count: int, rng: np.random.Generator) -> Floats | None:
    places: Floats = np.empty((0, 2))
    for _ in range(count):
        free = _clear_of(places, _candidates(tank, _OBJECT_FROM_WALLS, rng), _OBJECT_SPACING)
        if not len(free):
            return None
        places = np.vstack([places, free[0]])
    return places


def _find_start(tank: Tank, places: Floats, rng: np.random.Generator) -> Floats | None:
    """The vehicle's x, y and yaw."""
    centres = _candidates(tank, _VEHICLE_FROM_WALLS, rng)
    yaws = rng.uniform(-math.pi, math.pi, len(centres))
    grippers = centres + GRIPPER[0] * np.column_stack([np.cos(yaws), np.sin(yaws)])
    free = _clear_of(places, np.column_stack([grippers, centres, yaws]), _GRIPPER_FROM_OBJECTS)
    return free[0, 2:] if len(free) else None
