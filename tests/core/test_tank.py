import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import load_tank

TANK = "x = [0, 4]\ny = [-1, 1]\nfloor = -2\nsurface = 0\n"


def test_the_default_tank():
    water = load_tank(None).water
    assert (water.low, water.high) == ((-3, -1.5, 0), (3, 1.5, 1.5))


def test_usable_water_is_what_motion_capture_covers(tmp_path):
    path = tmp_path / "tank.toml"
    extras = """
        tracked = {x = [1, 9], y = [-5, 0.5], z = [-1.5, 1]}
        obstacles = [{x = [2, 3], y = [0, 1], z = [-2, -1]}]
        bodies = {vehicle = "Blå ROV"}
    """
    path.write_text(TANK + extras, encoding="utf-8-sig")
    tank = load_tank(path)
    assert (tank.usable.low, tank.usable.high) == ((1, -1, -1.5), (4, 0.5, 0))
    assert [box.high for box in tank.obstacles] == [(3, 1, -1)]
    assert tank.bodies == {"vehicle": "Blå ROV"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("x = [", "TOML"),
        (TANK.replace("floor = -2", ""), "floor: Field required"),
        (TANK.replace("-2", "2"), "surface must be above the floor"),
        (TANK.replace("-2", "nan"), "floor: .*finite"),
        (TANK.replace("[0, 4]", "[4, 0]"), "x: give the lower value first"),
        (TANK + "depth = 2", "depth: unknown key"),
        (TANK + "tracked = {x = [5, 6], y = [0, 1], z = [-1, 0]}", "outside the water"),
    ],
)
def test_a_bad_tank_gets_one_line(tmp_path, text, cause):
    path = tmp_path / "tank.toml"
    if text:
        path.write_text(text)
    with pytest.raises(ReeftwinError, match=cause) as error:
        load_tank(path)
    assert str(error.value).startswith(f"{path}: ")
    assert "\n" not in str(error.value)
