import json

import numpy as np
import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.twin import load_twin
from reeftwin.twin.parameters import LOWER, NAMES, UPPER, randomise


def twin_text(**changes):
    return json.dumps({"format": "reeftwin-twin", "version": 1, "name": "ours", **changes})


def test_a_saved_twin_comes_back_exactly_and_is_not_overwritten(tmp_path):
    wu = load_twin("wu", "standard")
    vector = randomise(wu.vector, 1, 1, np.random.default_rng(0))[0]
    twin, path = wu.with_vector(vector), tmp_path / "twin.json"
    twin.save(path)
    with pytest.raises(ReeftwinError, match="--force"):
        wu.save(path)
    assert load_twin(path) == twin
    assert np.array_equal(load_twin(path).vector, vector)
    assert load_twin(path).digest == twin.digest != wu.digest


def test_parameters_may_come_in_any_order_or_be_left_out(tmp_path):
    path = tmp_path / "twin.json"
    path.write_text(twin_text(parameters={"munk": 0.25, "added_mass": [1, 2, 3]}))
    twin = load_twin(path)
    assert (twin.record["munk"], twin.record["mass"]) == (0.25, 13.5)
    assert twin.vector[NAMES.index("added_mass.sway")] == 2


@pytest.mark.parametrize(
    ("name", "buoyancy"), [("von-benzon", 0.0134 * 1000 * 9.81), ("wu", 114.8)]
)
def test_built_in_twins_have_their_published_buoyancy(name, buoyancy):
    parameters = load_twin(name).parameters
    assert parameters["mass"] * 9.81 + parameters["net_buoyancy"] == pytest.approx(buoyancy)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "no such twin.*von-benzon, wu"),
        ("", "not a twin"),
        ("[1, 2]", "not a twin"),
        ("\xff\xfe", "not a twin"),
        (twin_text(format="reeftwin-run"), "not a twin"),
        (twin_text(version=99), "version is 99"),
        (twin_text(frame="octo"), "frame.*'heavy' or 'standard'"),
        (twin_text(parameters={"mas": 12}), "'mas'; the nearest is 'mass'"),
        (twin_text(parameters={"mass": 320}), "mass is 320.*outside"),
        (twin_text(parameters={"mass": float("nan")}), "mass.*finite"),
        (twin_text(parameters={"mass": "heavy"}), "mass.*number"),
        (twin_text(parameters={"inertia": [1, 2]}), "inertia takes roll, pitch, yaw"),
    ],
)
def test_a_bad_twin_gets_one_line(tmp_path, text, cause):
    path = tmp_path / "twin.json"
    if text is not None:
        path.write_text(text, encoding="latin-1")
    with pytest.raises(ReeftwinError, match=cause) as error:
        load_twin(path)
    assert str(error.value).startswith(f"{path}: ")
    assert "\n" not in str(error.value)


def test_randomised_vehicles_surround_the_twin_within_bounds():
    twin, rng = load_twin("wu").vector, np.random.default_rng(0)
    assert randomise(twin, 0, 1, rng)[0] == pytest.approx(twin)
    vehicles = randomise(twin, 1, 4000, rng)
    assert np.all((vehicles >= LOWER) & (vehicles <= UPPER))
    assert np.all(abs(np.median(vehicles, axis=0) - twin) <= 0.1 * vehicles.std(axis=0))
    assert vehicles[:, NAMES.index("mass")].std() == pytest.approx(0.05 * 11.5, rel=0.1)
