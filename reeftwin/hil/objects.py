"""A task's objects in a real tank: where they are now."""

from collections.abc import Callable

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.tank import Tank
from reeftwin.hil.rig import Rig
from reeftwin.policies.tasks import Task


def object_locator(rig: Rig, tank: Tank, task: Task) -> Callable[[], Floats]:
    """A function for where the objects are now, in the scene's order, with NaN for any absent."""
    kinds = task.scene.objects
    places = np.full((len(kinds), 2), np.nan)
    rows, bodies = [], []
    for kind in dict.fromkeys(kinds):
        slots = iter(index for index, each in enumerate(kinds) if each == kind)
        for name in tank.names_of(kind):
            rows.append(next(slots))
            bodies.append(rig.body_index(name))
        for place in tank.objects.get(kind, ()):
            places[next(slots)] = place

    def locate() -> Floats:
        seen = rig.positions.newest.poses[bodies, :2]
        places[rows] = np.where(np.isnan(seen), places[rows], seen)
        return np.column_stack([places, tank.floor + task.terrain.under(places)])

    if not rig.wait(2.0, lambda: not np.isnan(locate()[rows]).any()):
        lost = np.array(bodies)[np.isnan(places[rows, 0])]
        raise ReeftwinError(
            f"not arming: {', '.join(rig.positions.bodies[each] for each in lost)} isn't being "
            "tracked; give its place under [objects] in the tank's file instead"
        )
    return locate
