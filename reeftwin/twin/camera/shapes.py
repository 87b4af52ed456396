"""What a camera draws: an array of simple shapes, each fixed to the world or to a carrier."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats, Records
from reeftwin.twin.models import UNSEEN_GROUP
from reeftwin.twin.scene import Scene
from reeftwin.twin.twin import Twin

CLASSES = (
    "water",
    "floor",
    "wall",
    "obstacle",
    "vehicle",
    "healthy_coral",
    "unhealthy_coral",
    "bucket",
    "station",
    "gripper",
    "bottle",
    "can",
    "bag",
    "equipment",
)
"""A class image holds indices into these. The surface counts as water."""

PLANE, CAPSULE, CYLINDER, BOX, TRIANGLE = range(5)
WORLD = -1

SHAPE = np.dtype(
    [
        ("kind", np.int64),
        ("carrier", np.int64),
        ("label", np.int64),
        ("colour", float, 3),
        ("origin", float, 3),
        ("vectors", float, 9),
        ("radius", float),
    ],
    align=True,
)
"""In its carrier's axes, with up to three `vectors`.

| Kind | `origin` | `vectors` |
|---|---|---|
| `PLANE` | A point on it | Its normal. It has no edge, and is seen only from that side |
| `CAPSULE`, `CYLINDER` | One end of its axis | To the other. A sphere's is zero |
| `BOX` | Its centre | To the centres of three faces |
| `TRIANGLE` | A corner | To the other two |
"""

_SURFACE_COLOUR = (0.55, 0.8, 0.95)


def shapes_of(scene: Scene, twin: Twin) -> Records:
    """The carriers are the scene's vehicles, its objects, and then any grippers' fingers."""
    model = scene.compile(twin, visual=True)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE
    objects, fingers = np.flatnonzero(model.body_mocapid >= 0), model.jnt_bodyid[~free]
    roots = [*model.jnt_bodyid[free], *objects, *fingers]
    labels = ["vehicle"] * scene.agents + list(scene.objects) + ["gripper"] * len(fingers)
    rows: list[tuple] = []
    for geom in np.flatnonzero(model.geom_group != UNSEEN_GROUP).tolist():
        body = model.geom_bodyid[geom]
        root = body if body in fingers else model.body_rootid[body]
        carrier = roots.index(root) if root in roots else WORLD
        name = model.geom(geom).name.partition("_")[0]
        label = labels[carrier] if carrier != WORLD else name if name in CLASSES else "obstacle"
        to_carrier = Rotation.from_quat(data.xquat[root], scalar_first=True).inv()
        centre = to_carrier.apply(data.geom_xpos[geom] - data.xpos[root])
        axes = to_carrier.apply(data.geom_xmat[geom].reshape(3, 3).T.copy())
        look = carrier, CLASSES.index(label), model.geom_rgba[geom, :3]
        for kind, origin, vectors, radius in _pieces(model, geom, centre, axes):
            rows.append(
                (kind, *look, origin, np.resize(np.append(vectors, np.zeros(6)), 9), radius)
            )
    if scene.tank:
        place, downwards = (0, 0, scene.tank.surface), (0, 0, -1, *[0] * 6)
        rows.append((PLANE, WORLD, CLASSES.index("water"), _SURFACE_COLOUR, place, downwards, 0))
    return np.array(rows, dtype=SHAPE)


def _pieces(
    model: Any, geom: int, centre: Floats, axes: Floats
) -> Iterator[tuple[int, Floats, Floats, float]]:
    size, kinds = model.geom_size[geom], mujoco.mjtGeom
    match model.geom_type[geom]:
        case kinds.mjGEOM_PLANE:
            yield PLANE, centre, axes[2], 0.0
        case kinds.mjGEOM_SPHERE:
            yield CAPSULE, centre, np.zeros(3), size[0]
        case kinds.mjGEOM_CAPSULE | kinds.mjGEOM_CYLINDER as kind:
            own = CAPSULE if kind == kinds.mjGEOM_CAPSULE else CYLINDER
            yield own, centre - size[1] * axes[2], 2 * size[1] * axes[2], size[0]
        case kinds.mjGEOM_BOX:
            yield BOX, centre, size[:, None] * axes, 0.0
        case kinds.mjGEOM_MESH:
            mesh = model.mesh(model.geom_dataid[geom])
            faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
            for corners in centre + model.mesh_vert[mesh.vertadr[0] + faces] @ axes:
                yield TRIANGLE, corners[0], corners[1:] - corners[0], 0.0
        case kinds.mjGEOM_HFIELD:
            field = model.hfield(model.geom_dataid[geom])
            y, x = (np.linspace(-1, 1, count) for count in field.data.shape)
            points = np.dstack([*np.meshgrid(x, y), field.data]) * field.size[:3] @ axes + centre
            sides = points[1:, :-1], points[:-1, 1:]
            for corner in (points[:-1, :-1], points[1:, 1:]):
                edges = np.stack([side - corner for side in sides], axis=2).reshape(-1, 2, 3)
                for origin, vectors in zip(corner.reshape(-1, 3), edges, strict=True):
                    yield TRIANGLE, origin, vectors, 0.0
        case kind:
            raise NotImplementedError(f"the camera can't draw a {kinds(kind).name}")
