import pytest

from reeftwin.hil.virtual_tank import TankSettings, spawn_tank
from reeftwin.hil.virtual_tank.hidden import draw_hidden
from reeftwin.policies import train

SEED = 3
# In mid-water, facing along x.
USUAL = {"seed": SEED, "speed": 3, "start": (0, 0, 0.75), "heading": 0}


def pytest_collection_modifyitems(items):
    # These run against the clock, and a busy machine can stall one for long enough to trip the
    # watchdog. Any second try shows in the summary as a rerun.
    for item in items:
        if "shared_tank" in item.fixturenames:
            item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(scope="session")
def shared_tank():
    with spawn_tank() as tank:
        yield tank


@pytest.fixture
def fresh_tank(shared_tank):
    """Restart the tank with these faults and settings."""

    def restart(*faults, **settings):
        shared_tank.restart(TankSettings(**USUAL | settings, faults=faults))
        return shared_tank

    yield restart
    shared_tank.restart(TankSettings(speed=0.01))  # Nearly idle, so that other tests get the core.


@pytest.fixture(scope="session")
def policy():
    """It has learnt nothing, but its twin is the tank's vehicle."""
    twin = draw_hidden(TankSettings(seed=SEED)).twin
    return train("coral", twin=twin, steps=64, settings={"healthy": 1, "seconds": 9})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"
