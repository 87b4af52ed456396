"""MJCF models of the tank, the vehicle and the things on the floor.

Each has one simple shape for contacts, since many are slow, and finer ones that are only seen.
"""

import math
import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest import mock

import numpy as np

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.twin.gripper import GRASP_REACH, JAWS, LOADS
from reeftwin.twin.hydrodynamics import HULL
from reeftwin.twin.thrusters import MOUNTS
from reeftwin.twin.twin import Twin

if not find_spec("dm_control"):
    raise ReeftwinError("the installation lacks its last step: pip install --no-deps dm_control")
# dm_control looks for OpenGL as it is imported, and warns where there is no display.
with mock.patch.dict(os.environ, MUJOCO_GL=os.environ.get("MUJOCO_GL", "disable")):
    from dm_control import mjcf

GRIPPER = (0.35, 0.0, -0.1)
"""Where a vehicle with no working gripper takes things. One that works has its `JAWS` beneath."""
BUCKET_RADIUS, BUCKET_HEIGHT = 0.15, 0.37
CORAL_RADIUS, CORAL_HEIGHT = 0.1, 0.25
STATION_HEIGHT = 0.1
PILLAR_RADIUS, PILLAR_HEIGHT = 0.15, 1.0

_SEEN = {"contype": 0, "conaffinity": 0}
_FIXED = {"contype": 0, "conaffinity": 3}
_GRASPED = {"contype": 0, "conaffinity": 1}  # Hulls meet it, and arms don't.
_ARM = {"contype": 2, "conaffinity": 0}
UNSEEN_GROUP = 3
_HULL_VERTICES = 64  # Of a mesh's convex hull, which is what contacts meet.
_HEIGHTS = {"bucket": BUCKET_HEIGHT, "station": STATION_HEIGHT, "obstacle": PILLAR_HEIGHT}
_BLACK, _METAL = (0.08, 0.08, 0.1, 1), (0.78, 0.8, 0.82, 1)
COLOURS = {
    "healthy_coral": (1.0, 0.45, 0.1, 1),
    "unhealthy_coral": (0.95, 0.95, 0.92, 1),
    "bucket": (0.1, 0.2, 0.75, 1),
    "station": (0.2, 0.55, 0.25, 1),
    "obstacle": (0.5, 0.5, 0.5, 1),
    "bottle": (0.25, 0.6, 0.3, 1),
    "can": (0.8, 0.15, 0.12, 1),
    "bag": (0.9, 0.88, 0.7, 1),
    "equipment": (0.85, 0.3, 0.1, 1),
}


def empty_model(name: str) -> Any:
    return mjcf.RootElement(model=name)


def tank_model(tank: Tank) -> Any:
    model = empty_model("tank")
    low, high = np.array(tank.water.low), np.array(tank.water.high)
    centre, half = (low + high) / 2, (high - low) / 2
    add_plane = partial(model.worldbody.add, "geom", type="plane", **_FIXED)
    floor = {"pos": (*centre[:2], tank.floor), "rgba": (0.6, 0.6, 0.55, 1)}
    add_plane(name="floor", size=(*half[:2], 1), **floor)
    if tank.seabed:
        grid = tank.seabed.grid()
        field = model.asset.add(
            "hfield",
            name="seabed",
            nrow=len(grid),
            ncol=grid.shape[1],
            elevation=grid[::-1].ravel(),
            size=(*half[:2], tank.relief, 0.1),
        )
        model.worldbody.add(
            "geom", name="floor_seabed", type="hfield", hfield=field, **floor, **_FIXED
        )
    for axis, name in enumerate("xy"):
        for side, end in ((-1, "low"), (1, "high")):
            outwards = side * np.eye(3)[axis]
            add_plane(
                name=f"wall_{name}_{end}",
                pos=centre + outwards * half,
                xyaxes=(*np.cross(outwards, (0, 0, 1)), 0, 0, 1),
                size=(half[1 - axis], half[2], 1),
                rgba=(0.35, 0.55, 0.7, 1),
                group=UNSEEN_GROUP if tank.seabed else None,  # At sea they only bound the site.
            )
    for box in tank.obstacles:
        size = np.subtract(box.high, box.low) / 2
        model.worldbody.add("geom", type="box", pos=box.low + size, size=size, **_FIXED)
    model.worldbody.add("light", pos=(*centre[:2], tank.surface + 2), dir=(0, 0, -1))
    return model


def vehicle_model(twin: Twin, gripper: bool = False, fingers: bool = False) -> Any:
    model = empty_model("vehicle")
    body = model.worldbody.add("body", name="hull")
    # Only contacts use this inertia. MuJoCo refuses a lopsided one, which a fit may well give.
    inertia = np.full(3, np.mean(twin.parameters["inertia"]))
    body.add("inertial", pos=(0, 0, 0), mass=twin.parameters["mass"], diaginertia=inertia)
    add_hull_shapes(body, twin, stub=not gripper)
    if gripper:
        _add_gripper(body, fingers)
    model.sensor.add("contact", name="touch", body1=body)
    return model


def _add_gripper(hull: Any, fingers: bool) -> None:
    """The arm has contacts. The fingers have none, and their joints follow `Grippers`."""
    x, _, z = JAWS
    wrist = (x, 0, z + 0.1)
    hull.add(
        "geom", type="capsule", fromto=(0.15, 0, -0.1, *wrist), size=(0.018,), rgba=_BLACK, **_ARM
    )
    for side, name in ((1, "left"), (-1, "right")) if fingers else ():
        finger = hull.add("body", name=f"finger_{name}")
        finger.add("joint", type="slide", axis=(0, side, 0), range=(0, GRASP_REACH[1]))
        place, size = (x, side * 0.006, z + 0.03), (0.015, 0.005, 0.06)
        finger.add("geom", type="box", pos=place, size=size, rgba=_BLACK, **_SEEN)


def add_hull_shapes(body: Any, twin: Twin, stub: bool = True) -> None:
    length, width, height = np.array(HULL) / 2
    body.add("geom", name="hull", type="box", size=(length, width, height), group=UNSEEN_GROUP)
    add_seen = partial(body.add, "geom", rgba=_BLACK, **_SEEN)
    add_seen(type="capsule", fromto=(-0.14, 0, 0.05, 0.14, 0, 0.05), size=(0.056,))
    if stub:
        add_seen(type="capsule", fromto=(0.1, 0, GRIPPER[2], *GRIPPER), size=(0.018,))
    for side in (-1, 1):
        add_seen(type="box", pos=(0, side * 0.165, 0), size=(length, 0.005, height))
        add_seen(
            type="box", pos=(0, side * 0.11, 0.09), size=(0.2, 0.05, 0.035), rgba=(0, 0.45, 0.85, 1)
        )
    for position, direction, _ in MOUNTS[twin.frame]:
        if direction.any():
            add_seen(type="cylinder", pos=position, zaxis=direction, size=(0.05, 0.03))
    body.add("site", name="gripper", pos=GRIPPER)


def coral_model(kind: str) -> Any:
    """A staghorn coral: a stem, and branches that spiral up it."""
    model = empty_model(kind)
    add = model.worldbody.add
    half = CORAL_HEIGHT / 2
    add("geom", type="sphere", pos=(0, 0, half), size=(half,), group=UNSEEN_GROUP, **_GRASPED)
    add_branch = partial(add, "geom", type="capsule", rgba=COLOURS[kind], **_SEEN)
    add_branch(fromto=(0, 0, 0, 0, 0, CORAL_HEIGHT - 0.02), size=(0.02,))
    for branch in range(4):
        angle, root = 2.4 * branch, 0.03 + 0.025 * branch
        reach = CORAL_RADIUS - 0.015
        tip = (reach * math.cos(angle), reach * math.sin(angle), root + 0.1)
        add_branch(fromto=(0, 0, root, *tip), size=(0.015,))
    return model


def drum_model(kind: str) -> Any:
    """A five-gallon bucket, or a nursery's low stand for a fragment."""
    model = empty_model(kind)
    half = _HEIGHTS[kind] / 2
    model.worldbody.add(
        "geom",
        type="cylinder",
        pos=(0, 0, half),
        size=(BUCKET_RADIUS, half),
        rgba=COLOURS[kind],
        **_FIXED,
    )
    return model


def pillar_model() -> Any:
    model = empty_model("obstacle")
    half = PILLAR_HEIGHT / 2
    size = (PILLAR_RADIUS, PILLAR_RADIUS, half)
    model.worldbody.add(
        "geom", type="box", pos=(0, 0, half), size=size, rgba=COLOURS["obstacle"], **_FIXED
    )
    return model


def litter_model(kind: str) -> Any:
    """A small thing that lies on the floor. The equipment is a logger, much like the can."""
    model = empty_model(kind)
    add = partial(model.worldbody.add, "geom", rgba=COLOURS[kind], **_SEEN)

    def rod(shape: str, start: float, end: float, radius: float, **look: Any) -> None:
        add(type=shape, fromto=(start, 0, 0.04, end, 0, 0.04), size=(radius,), **look)

    if kind == "bottle":
        rod("capsule", -0.07, 0.03, 0.04)
        rod("cylinder", 0.03, 0.12, 0.016)
        rod("cylinder", 0.12, 0.135, 0.019, rgba=_METAL)
    elif kind == "bag":
        for fold in range(4):
            place = (0.045 * math.cos(1.7 * fold), 0.045 * math.sin(1.7 * fold), 0.025)
            lean = (25 * (-1) ** fold, 15, 50 * fold)
            add(type="box", pos=place, size=(0.06, 0.045, 0.008), euler=lean)
    else:
        rod("cylinder", -0.06, 0.06, 0.036)
        cap, look = ((0.008, 0.032), _METAL) if kind == "can" else ((0.025, 0.04), _BLACK)
        for side in (-1, 1):
            rod("cylinder", side * 0.06, side * (0.06 + cap[0]), cap[1], rgba=look)
    return model


OBJECT_MODELS: dict[str, Callable[[], Any]] = {
    "healthy_coral": partial(coral_model, "healthy_coral"),
    "unhealthy_coral": partial(coral_model, "unhealthy_coral"),
    "bucket": partial(drum_model, "bucket"),
    "station": partial(drum_model, "station"),
    "obstacle": pillar_model,
    **{kind: partial(litter_model, kind) for kind in ("bottle", "can", "bag", "equipment")},
}


def attach_object(root: Any, kind: str, tank: Tank | None) -> Any:
    """Add an object to a scene, in the tank's own shape for it if there is one. Returns its frame,
    whose origin is the object's base."""
    if tank is None or kind not in tank.meshes:
        return root.attach(OBJECT_MODELS[kind]())
    if (asset := root.find("mesh", kind)) is None:  # Objects of one kind share it.
        vertices, faces = tank.meshes[kind].arrays()
        # A scan is seldom watertight, and only a shell's inertia doesn't need that.
        asset = root.asset.add(
            "mesh",
            name=kind,
            vertex=vertices.ravel(),
            face=faces.ravel(),
            inertia="shell",
            maxhullvert=_HULL_VERTICES,
        )
    model = empty_model(kind)
    contacts = _GRASPED if kind in LOADS else _FIXED
    model.worldbody.add("geom", type="mesh", mesh=asset, rgba=COLOURS[kind], **contacts)
    return root.attach(model)


def object_height(kind: str, tank: Tank) -> float:
    if kind in tank.meshes:
        return tank.meshes[kind].height
    return _HEIGHTS.get(kind, CORAL_HEIGHT)
