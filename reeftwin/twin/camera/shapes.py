"""What a camera draws: an array of simple shapes, each fixed to the world or to a carrier."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats, Records
from reeftwin.twin.fish import Cage, Shoal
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
    "fish",
)
"""A class image holds indices into these. The surface counts as water."""

PLANE, CAPSULE, CYLINDER, BOX, TRIANGLE, ELLIPSOID = range(6)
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
| `BOX`, `ELLIPSOID` | Its centre | Its three half-axes |
| `TRIANGLE` | A corner | To the other two |
"""

_SURFACE_COLOUR, _NET_COLOUR = (0.55, 0.8, 0.95), (0.2, 0.32, 0.3)
# For each species: the flank, the back and the tail.
_FISH_COLOURS = np.array(
    [
        [(0.8, 0.82, 0.85), (0.2, 0.3, 0.35), (0.3, 0.35, 0.4)],
        [(0.85, 0.85, 0.7), (0.2, 0.35, 0.45), (0.85, 0.75, 0.2)],
        [(0.9, 0.65, 0.62), (0.7, 0.35, 0.35), (0.75, 0.4, 0.4)],
    ]
)


def shapes_of(scene: Scene, twin: Twin) -> Records:
    """The carriers are the scene's agents, its objects, any other fish, and any fingers."""
    if scene.cage and scene.shoal:
        return np.concatenate([_cage_shapes(scene.cage), _fish_shapes(scene.shoal, 0)])
    shapes, first = _model_shapes(scene, twin), scene.agents + len(scene.objects)
    if scene.shoal is None:
        return shapes
    shapes["carrier"][shapes["carrier"] >= first] += scene.shoal.count
    return np.concatenate([shapes, _fish_shapes(scene.shoal, first)])


def _cage_shapes(cage: Cage) -> Records:
    shapes = np.zeros(len(cage.planes), SHAPE)
    shapes["kind"], shapes["carrier"], shapes["colour"] = PLANE, WORLD, _NET_COLOUR
    shapes["origin"], shapes["vectors"][:, :3] = (
        -cage.planes[:, :3] * cage.planes[:, 3:],
        cage.planes[:, :3],
    )
    shapes["label"] = [
        CLASSES.index(name) for name in (*["wall"] * len(cage.corners), "floor", "water")
    ]
    shapes["colour"][-1] = _SURFACE_COLOUR
    return shapes


def _fish_shapes(shoal: Shoal, first_carrier: int) -> Records:
    """Each has a body, a darker back, a dorsal fin, and a tail that is bent to one side."""
    fish, shapes = shoal.fish, np.zeros((shoal.count, 5), SHAPE)
    shapes["carrier"], shapes["label"] = (
        first_carrier + np.arange(shoal.count)[:, None],
        CLASSES.index("fish"),
    )
    shapes["kind"] = ELLIPSOID, ELLIPSOID, TRIANGLE, TRIANGLE, TRIANGLE
    shapes["colour"] = _FISH_COLOURS[fish["species"]][:, [0, 1, 1, 2, 2]]
    origins = np.array([(0.08, 0, 0), (0.08, 0, 0.16), (0.2, 0, 0.4), (-0.28, 0, 0), (-0.28, 0, 0)])
    fins = (
        [(-0.2, 0, 0.38), (-0.3, 0, 0), (0, 0, 0)],
        *([(-0.22, 1, up), (-0.15, 0.7, 0), (0, 0, 0)] for up in (0.55, -0.55)),
    )
    vectors = np.array([np.diag([0.42, 0.06, 0.5]), np.diag([0.37, 0.054, 0.38]), *fins]) * np.ones(
        (shoal.count, 1, 1, 1)
    )
    vectors[:, 3:, :, 1] *= 0.08 * np.sin(2.4 * np.arange(shoal.count))[:, None, None]
    size = fish["length"][:, None] * np.column_stack([np.ones((shoal.count, 2)), fish["height"]])
    shapes["origin"], shapes["vectors"] = (
        origins * size[:, None],
        (vectors * size[:, None, None]).reshape(-1, 5, 9),
    )
    return shapes.ravel()


def _model_shapes(scene: Scene, twin: Twin) -> Records:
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
