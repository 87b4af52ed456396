"""The scene around the vehicle, measured from its runs."""

import statistics
from collections.abc import Sequence

import numpy as np

from reeftwin.core.tank import Tank, guess_kind
from reeftwin.datasets import Run
from reeftwin.datasets.surroundings import STILL, Rest, resting_bodies, surface_height
from reeftwin.twin import Twin
from reeftwin.twin.measured_scene import MeasuredScene, TrackedObject

_DECIMALS = 4


def measure_scene(runs: Sequence[Run], twin: Twin) -> MeasuredScene | None:
    """The tank, surface and tracked objects of `runs`, or None if they show none of these.

    `twin` says where the markers are on the vehicle. Runs carry no date, so where they differ,
    a later one in `runs` counts as the newer. What they don't show is kept from the twin's scene.
    """
    tank = next((run.info.tank for run in reversed(runs) if run.info.tank), None)
    earlier = twin.scene if twin.scene and _same_basin(twin.scene.described, tank) else None
    here = [run for run in runs if _same_basin(run.info.tank, tank)]
    heights = (surface_height(run, twin.parameters["marker_offset"]) for run in here)
    surfaces = [round(height, _DECIMALS) for height in heights if height is not None]
    objects = _tracked_objects(here)
    if not (tank or surfaces or objects):
        return earlier
    earlier = earlier or MeasuredScene()
    return MeasuredScene(
        described=tank or earlier.described,
        # Of two runs that differ, the lower claims no water that may not be there.
        surface=statistics.median_low(surfaces) if surfaces else earlier.surface,
        surface_range=round(float(np.ptp(surfaces)), _DECIMALS) if surfaces else 0.0,
        objects=objects or earlier.objects,
        other_runs=tuple(run.name for run in runs if not _same_basin(run.info.tank, tank)),
    )


def _same_basin(tank: Tank | None, other: Tank | None) -> bool:
    """Its water and what stands in it may differ. A run that names no tank is taken to fit."""
    if tank is None or other is None:
        return True
    return (tank.x, tank.y, tank.floor) == (other.x, other.y, other.floor)


def _tracked_objects(runs: Sequence[Run]) -> tuple[TrackedObject, ...]:
    sightings: dict[str, list[tuple[Run, Rest]]] = {}
    kinds: dict[str, str] = {}
    for run in runs:
        if tank := run.info.tank:
            kinds |= {name: kind for kind in tank.bodies for name in tank.names_of(kind)}
        for name, rest in resting_bodies(run).items():
            if rest:
                sightings.setdefault(name, []).append((run, rest))
    objects = []
    for name, seen in sightings.items():
        run, (pose, _) = seen[-1]
        places = np.concatenate([rest.places for _, rest in seen])
        moved = float(np.linalg.norm(places - pose[:3], axis=1).max())
        position, attitude = np.split(pose.round(_DECIMALS), [3])
        objects.append(
            TrackedObject(
                name=name,
                kind=kinds.get(name) or guess_kind(name),
                position=position.tolist(),
                attitude=attitude.tolist(),
                run=run.name,
                moved=round(moved, _DECIMALS) if moved > STILL else 0.0,
            )
        )
    return tuple(objects)
