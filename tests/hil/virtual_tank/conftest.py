"""The shared tank, with ground stations on it."""

import pytest

from reeftwin.hil.virtual_tank import TankSettings
from tests.hil.virtual_tank.clients import Station


@pytest.fixture
def tank(shared_tank, fresh_tank):
    """`fresh_tank` idles it afterwards."""
    return shared_tank


@pytest.fixture
def start(tank):
    """Restart the tank, and give a station on it."""
    stations = []

    def restart(system=255, fresh=True, **settings):
        if fresh:
            tank.restart(TankSettings(**{"speed": 20} | settings))
        stations.append(Station(tank.vehicle_port, system))
        return stations[-1]

    yield restart
    for station in stations:
        station.socket.close()
