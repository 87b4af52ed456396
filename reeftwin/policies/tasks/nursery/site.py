"""Where the stations, the store and the obstacles stand."""

import math
from typing import NamedTuple

import numpy as np

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Box, Tank
from reeftwin.policies.tasks.planar import room_at
from reeftwin.twin.hydrodynamics import HULL_RADIUS

type Place = tuple[float, float]

_FROM_WALLS = 1.0
_PILLAR_RADIUS, _ROOM_FOR_A_PILLAR = 0.2, 2.0
_PILLAR_SHARE = 0.55  # Of the way from the store to a station.


class Site(NamedTuple):
    tank: Tank
    """With the obstacles."""
    stations: tuple[Place, ...]
    store: Place


def site_in(
    tank: Tank,
    stations: int | tuple[Place, ...],
    store: Place | None,
    obstacles: tuple[Box, ...] | None,
) -> Site:
    """A place that isn't given is the one in the tank's `objects`. Failing that, the store is in
    the middle, with the stations in a ring around it."""
    if tracked := tank.names_of("station") + tank.names_of("bucket"):
        raise ReeftwinError(
            f"{tracked[0]} is under [bodies], but a nursery policy learns where its stations and "
            "its store stand; give their places under [objects]"
        )
    low, high = np.array(tank.usable.low[:2]), np.array(tank.usable.high[:2])
    middle = (low + high) / 2
    if isinstance(stations, int):
        turns = np.linspace(0, 2 * np.pi, stations, endpoint=False)
        ring = np.column_stack([np.cos(turns), np.sin(turns)]) * (high - middle - _FROM_WALLS)
        stations = tuple(tank.objects.get("station") or map(tuple, (middle + ring).tolist()))
    store = store or next(iter(tank.objects.get("bucket", ())), tuple(middle.tolist()))
    if obstacles is None:
        distant = [at for at in stations if math.dist(at, store) >= _ROOM_FOR_A_PILLAR]
        obstacles = () if tank.obstacles else tuple(_pillar(tank, store, at) for at in distant)
    tank = tank.model_copy(update={"obstacles": tank.obstacles + obstacles})

    places = np.array([*stations, store])
    for place, room in zip(places, room_at(tank, places), strict=True):
        if room < HULL_RADIUS:
            raise ReeftwinError(
                f"a vehicle can't reach ({place[0]:.2f}, {place[1]:.2f}): keep the stations and "
                f"the store {HULL_RADIUS:.2f} m from walls and obstacles"
            )
    return Site(tank, stations, store)


def _pillar(tank: Tank, store: Place, station: Place) -> Box:
    centre = np.add(store, _PILLAR_SHARE * np.subtract(station, store)).tolist()
    x, y = ((round(at - _PILLAR_RADIUS, 3), round(at + _PILLAR_RADIUS, 3)) for at in centre)
    return Box(x=x, y=y, z=(tank.floor, tank.surface))
