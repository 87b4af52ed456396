import dataclasses

import pytest

from reeftwin.core.errors import ReeftwinError
from reeftwin.datasets import load_run
from tests.hil.support import fly_in, listen, times_of


def test_a_recording_keeps_its_configuration(fresh_tank, out):
    listen(fresh_tank(), out, seconds=1, configuration="ballast")
    assert load_run(out).info.configuration == "ballast"


def test_a_policy_flies_another_configuration_only_when_asked(fresh_tank, policy, out):
    tank = fresh_tank("leak@0.5")
    twin = policy.twin.model_copy(update={"configuration": "ballast"})
    named = dataclasses.replace(policy, twin=twin)
    for configuration in (None, "gripper"):
        with pytest.raises(ReeftwinError, match="configuration 'ballast'"):
            fly_in(tank, named, out, configuration=configuration)
    assert not times_of(tank, "armed:")

    fly_in(tank, named, out, configuration="gripper", mix_configurations=True)
    assert load_run(out).info.configuration == "gripper"
