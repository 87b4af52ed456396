import itertools
import struct

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from reeftwin.core import mesh_files
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.mesh import MOST_TRIANGLES
from reeftwin.core.tank import Tank, load_tank

TANK = "x = [-3, 3]\ny = [-2, 2]\nfloor = 0\nsurface = 1.5\n"
# 200 × 100 × 300 mm, far from its own origin as CAD often leaves it.
CORNERS = np.array(list(itertools.product((500, 700), (-50, 50), (1000, 1300))), dtype=float)
QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
BOX = CORNERS[[triangle for a, b, c, d in QUADS for triangle in ((a, b, c), (a, c, d))]]


def binary_stl(triangles):
    rows = (struct.pack("<12fH", 0, 0, 0, *triangle.ravel(), 0) for triangle in triangles)
    return b"solid but binary".ljust(80) + struct.pack("<I", len(triangles)) + b"".join(rows)


def text_stl(triangles):
    loops = ("".join(f" vertex {x:e} {y:e} {z:e}\r\n" for x, y, z in each) for each in triangles)
    facets = (
        f"facet normal 0 0 0\r\nouter loop\r\n{loop}endloop\r\nendfacet\r\n" for loop in loops
    )
    return f"solid box\r\n{''.join(facets)}endsolid box\r\n".encode()


def obj(first):
    vertices = "".join(f"v {x} {y} {z} 1 0 0\n" for x, y, z in CORNERS)
    faces = "".join("f " + " ".join(f"{i + first}//1" for i in quad) + "\n" for quad in QUADS)
    return f"# Blå\nmtllib gone.mtl\n{vertices}vn 0 0 1\n\n{faces}".encode()


def tank_with(folder, name, data, options='units = "mm"', kind="bucket"):
    (folder / "shapes").mkdir()
    if data is not None:
        (folder / "shapes" / name).write_bytes(data)
    path = folder / "tank.toml"
    path.write_text(f'{TANK}[meshes.{kind}]\nfile = "shapes/{name}"\n{options}', encoding="utf-8")
    return path


def volume(vertices, faces):
    return np.linalg.det(vertices[faces]).sum() / 6


@pytest.mark.parametrize(
    ("name", "data", "options"),
    [
        ("box.stl", binary_stl(BOX), 'units = "mm"'),
        ("BOX.STL", text_stl(BOX), "scale = 0.001"),
        ("box.stl", binary_stl(BOX / 1000), ""),
        ("box.stl", binary_stl(BOX[..., [0, 2, 1]] * (1, 1, -1)), 'units = "mm"\nworld = "y-up"'),
        ("blå box.obj", obj(1), 'units = "mm"'),
        ("box.obj", obj(-8), 'units = "cm"\nscale = 0.1'),
    ],
    ids=["binary", "text", "metres", "y-up", "obj", "counting back"],
)
def test_a_mesh_stands_on_the_origin_in_metres(tmp_path, name, data, options):
    vertices, faces = load_tank(tank_with(tmp_path, name, data, options)).meshes["bucket"].arrays()
    assert (len(vertices), len(faces)) == (8, 12)
    assert vertices.min(axis=0) == pytest.approx([-0.1, -0.05, 0])
    assert vertices.max(axis=0) == pytest.approx([0.1, 0.05, 0.3])
    assert volume(vertices, faces) == pytest.approx(0.006)


def test_a_tank_is_whole_without_the_mesh_file(tmp_path):
    tank = load_tank(tank_with(tmp_path, "box.stl", binary_stl(BOX)))
    (tmp_path / "shapes" / "box.stl").unlink()
    tank.save(tmp_path / "copy.toml")
    assert load_tank(tmp_path / "copy.toml") == tank
    assert Tank.model_validate_json(tank.model_dump_json()) == tank
    assert str(tmp_path) not in tank.model_dump_json()


def test_a_fine_scan_is_simplified_and_keeps_its_shape(tmp_path):
    points = np.random.default_rng(0).normal(size=(30_000, 3))
    points *= 150 / np.linalg.norm(points, axis=1, keepdims=True)
    triangles = points[ConvexHull(points).simplices]
    inward = np.linalg.det(triangles) < 0
    triangles[inward] = triangles[inward, ::-1]
    tank = load_tank(tank_with(tmp_path, "ball.stl", binary_stl(triangles)))
    vertices, faces = tank.meshes["bucket"].arrays()
    assert MOST_TRIANGLES / 2 < len(faces) <= MOST_TRIANGLES
    assert np.linalg.norm(vertices - (0, 0, 0.15), axis=1) == pytest.approx(0.15, abs=1e-3)
    assert volume(vertices, faces) == pytest.approx(4 / 3 * np.pi * 0.15**3, rel=0.02)
    assert len(tank.model_dump_json()) < 60_000


@pytest.mark.parametrize(
    ("name", "data", "options", "cause"),
    [
        ("box.stl", None, "", "No such file"),
        ("box.ply", b"ply", "", "give an .stl or .obj"),
        ("box.stl", b"", "", "damaged"),
        ("box.stl", binary_stl(BOX)[:-70], "", "damaged"),
        ("box.stl", text_stl(BOX)[:-300], "", "damaged"),
        ("box.stl", binary_stl(BOX * np.nan), "", "damaged"),
        ("box.obj", obj(2), "", "damaged"),
        ("box.obj", obj(0), "", "damaged"),
        ("cloud.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0", "", "no triangles"),
        ("box.stl", binary_stl(BOX), "", '300 m across.*units = "mm"'),
        ("box.stl", binary_stl(BOX / 1000), 'units = "mm"', "0.0003 m across"),
        ("box.stl", binary_stl(BOX[:2]), 'units = "mm"', "flat"),
        ("box.stl", binary_stl(BOX), 'units = "ft"', "choose from m, cm, mm"),
        ("box.stl", binary_stl(BOX), 'world = "up"', "choose from z-up"),
        ("box.stl", binary_stl(BOX), "scale = -1", "scale: .*greater than 0"),
        ("box.stl", binary_stl(BOX), "unit = 'mm'", "unit: unknown key"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_mesh_gets_one_line(tmp_path, name, data, options, cause):
    path = tank_with(tmp_path, name, data, options)
    with pytest.raises(ReeftwinError, match=cause) as error:
        load_tank(path)
    assert str(error.value).startswith(f"{path}: meshes.bucket: ")
    assert "\n" not in str(error.value)


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(mesh_files, "LARGEST_FILE", 100)
    with pytest.raises(ReeftwinError, match="simplify it"):
        load_tank(tank_with(tmp_path, "box.stl", binary_stl(BOX)))


def test_a_mesh_is_for_a_known_kind(tmp_path):
    with pytest.raises(ReeftwinError, match="unknown kind 'coral'; the kinds: bucket, "):
        load_tank(tank_with(tmp_path, "box.stl", binary_stl(BOX), kind="coral"))


def test_a_stored_mesh_that_was_cut_is_noticed(tmp_path):
    stored = load_tank(tank_with(tmp_path, "box.stl", binary_stl(BOX))).model_dump()
    stored["meshes"]["bucket"]["faces"] = stored["meshes"]["bucket"]["faces"][:-8]
    with pytest.raises(ReeftwinError, match=r"run\.json: meshes\.bucket: .*damaged"):
        Tank.checked(stored, "run.json")
