"""Results stored at format version 1 must open whole in every later release.

The files are simulated. Never regenerate them: add a folder for each new version.
"""

import json
from pathlib import Path

import pytest

from reeftwin.datasets import load_run
from reeftwin.policies import evaluate, load_policy
from reeftwin.twin import load_twin

STORED = Path(__file__).parent / "v1"


def test_a_run():
    run = load_run(STORED / "run")
    assert {name: len(table) for name, table in run.streams.items()} == {
        **dict.fromkeys(("pwm", "sticks", "attitude", "imu"), 25),
        **{"pose": 50, "objects": 100, "battery": 10, "status": 10, "depth": 5},
    }
    first = [0.6961, -0.3196, 0.7426, -0.5404, 0.0231, -0.001, -0.8411]
    assert run.samples("pose")[1][0] == pytest.approx(first, abs=1e-4)
    assert run.info.alignment.clock_offset == pytest.approx(2457.022, abs=1e-3)
    assert run.info.simulated


def test_a_twin():
    stored = json.loads((STORED / "twin.json").read_text(encoding="utf-8"))
    twin = load_twin(STORED / "twin.json")
    for name, value in stored["parameters"].items():
        assert twin.parameters[name] == pytest.approx(value)
    assert twin.made_by.inputs == stored["made_by"]["inputs"]


def test_a_policy_still_does_its_task():
    """Its weights mean something only while its observations and actions keep their layout."""
    assert evaluate(STORED / "policy", episodes=20).summary()["metrics"]["clean_success"] >= 0.9


def test_a_camera_policy_still_does_its_task():
    """It also depends on how the camera draws, and on the order of its instruments."""
    policy = load_policy(STORED / "camera-policy")
    assert list(policy.curve["stage"].unique()) == ["teacher", "pupil"]
    assert evaluate(policy, episodes=12).summary()["metrics"]["delivered"] >= 4
