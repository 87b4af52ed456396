"""A task's objects in a real tank: how many there are, and where."""

from collections.abc import Callable

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.progress import note
from reeftwin.core.tank import Tank, load_tank
from reeftwin.hil.rig import Rig
from reeftwin.policies.episodes import Setup
from reeftwin.policies.tasks import Task, task_named
from reeftwin.twin.sensors import NO_NOISE


def setup_in(trained: Setup, tank: Tank) -> Setup:
    """The policy's task, with this tank's walls and water, and as many objects as it holds."""
    if missing := set(load_tank(trained.make_task(1).scene.tank).obstacles) - set(tank.obstacles):
        note(
            f"The policy was trained among {len(missing)} obstacles that this tank's file lacks. "
            "The fence keeps off only those in the file."
        )
    kinds = (tank.bodies.keys() | tank.objects.keys()) - {"vehicle"}
    counts = {kind: len(tank.names_of(kind)) + len(tank.objects.get(kind, ())) for kind in kinds}
    settings = trained.settings | {"reef": False, "current": 0.0}
    settings |= task_named(trained.task).settings_for(counts, trained.options.agents)
    return trained.model_copy(update={"tank": tank, "settings": settings, "noise": NO_NOISE})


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
