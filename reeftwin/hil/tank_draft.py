"""`tank`: a first description of a tank, from a piloted recording."""

import numpy as np

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output
from reeftwin.core.tank import Box, Tank, guess_kind
from reeftwin.datasets.run import Run, load_run
from reeftwin.datasets.surroundings import resting_bodies, surface_height
from reeftwin.twin.hydrodynamics import HULL

_LEAST_TRAVEL = 0.3

_HEADING = """\
A draft from the run {name}. Check every value against the tank before anything is armed.
Metres in the motion-capture frame, with z up.
x, y:    the walls. Drafted as far as the hull went, so they may lie further out.
floor:   drafted as the lowest that the hull or an object was seen.
surface: {surface}.
tracked: where the vehicle was tracked.
bodies:  guessed from their names.{unknown}
Place objects that have no markers under [objects], as in bucket = [[1.0, 0.5]], and add any
[[obstacles]], each with x, y and z."""


def draft_tank(run: Run | PathLike, out: PathLike, *, force: bool = False) -> Tank:
    """Write the `TANK.toml` that `run` suggests. It claims no water that the vehicle wasn't in."""
    check_output(out, force)
    opened = load_run(run)
    _, poses = opened.samples("pose")
    if len(poses) < 10:
        raise ReeftwinError(f"{opened.name}: has no poses to draft a tank from")
    low, high = np.percentile(poses[:, :3], [0.2, 99.8], axis=0)  # Without stray frames.
    if (high - low)[:2].min() < _LEAST_TRAVEL:
        raise ReeftwinError(
            f"{opened.name}: the vehicle stayed in one place; pilot it along the walls, near the "
            "floor and near the surface"
        )
    reach = np.array([min(HULL[:2]), min(HULL[:2]), HULL[2]]) / 2
    west, south, floor = low - reach
    east, north, surface = high + reach

    if (measured := surface_height(opened)) is not None:
        surface = measured

    bodies: dict[str, list[str]] = {}
    unknown = []
    for name, rest in resting_bodies(opened).items():
        if kind := guess_kind(name):
            bodies.setdefault(kind, []).append(name)
            floor = min(floor, rest.pose[2]) if rest else floor
        else:
            unknown.append(name)

    def span(first: float, last: float) -> tuple[float, float]:
        return round(float(first), 2), round(float(last), 2)

    floor, surface = span(floor, surface)
    tracked = Box(
        x=span(west, east), y=span(south, north), z=span(low[2] - reach[2], high[2] + reach[2])
    )
    values = {
        "x": tracked.x,
        "y": tracked.y,
        "floor": floor,
        "surface": surface,
        "tracked": tracked,
    }
    named = ({"vehicle": opened.info.body} if opened.info.body else {}) | bodies
    tank = Tank.checked(values | {"bodies": named}, opened.name)
    heading = _HEADING.format(
        name=ascii(opened.name),
        surface="the highest that the hull was seen"
        if measured is None
        else "from the depth sensor",
        unknown=f" Of no known kind: {unknown!a}." if unknown else "",
    )
    tank.save(out, force, heading)
    return tank
