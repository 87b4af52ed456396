"""`tank`: a first description of a tank, from a piloted recording."""

import numpy as np

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, check_output
from reeftwin.core.tank import Box, Tank
from reeftwin.datasets.run import Run, load_run
from reeftwin.datasets.stretches import SUBMERGED_DEPTH
from reeftwin.twin.hydrodynamics import HULL

# In the order that they are tried: "unhealthy coral" also holds "coral".
_KIND_WORDS = {
    "bucket": ("bucket",),
    "unhealthy_coral": ("unhealthy", "white", "bleach", "bad", "dead", "sick"),
    "healthy_coral": ("coral", "healthy", "orange"),
}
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
    times, poses = opened.samples("pose")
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

    depth_times, depth = opened.samples("depth")
    under = (depth[:, 0] > SUBMERGED_DEPTH) & (times[0] <= depth_times) & (depth_times <= times[-1])
    if under.any():
        surface = np.median(np.interp(depth_times[under], times, poses[:, 2]) + depth[under, 0])

    bodies: dict[str, list[str]] = {}
    unknown = []
    if "objects" in opened.streams:
        for name, height in (
            opened.streams["objects"].groupby("name", sort=False)["z"].median().items()
        ):
            kinds = (k for k, words in _KIND_WORDS.items() if any(w in name.lower() for w in words))
            if kind := next(kinds, None):
                bodies.setdefault(kind, []).append(name)
                floor = np.fmin(floor, height)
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
        surface="from the depth sensor" if under.any() else "the highest that the hull was seen",
        unknown=f" Of no known kind: {unknown!a}." if unknown else "",
    )
    tank.save(out, force, heading)
    return tank
