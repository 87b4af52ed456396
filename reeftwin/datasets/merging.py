"""Joining the recordings of one dive, on one clock and in one frame."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.frames import Axes
from reeftwin.datasets.recording import Recording
from reeftwin.datasets.run import COLUMNS, Alignment

_POSITION, _QUATERNION = list(COLUMNS["pose"][:3]), list(COLUMNS["pose"][3:])

Streams = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Known:
    """What the user gives of an alignment. The rest is found from the motion."""

    offset: float | None = None
    marker_rotation: tuple[float, float, float] | None = None
    world: str | None = None


def merge(recordings: list[Recording], known: Known) -> tuple[Streams, Alignment | None]:
    """The streams with time counted from their first sample, and how two clocks were aligned."""
    sources = {recording.source for recording in recordings}
    files = " and ".join(str(recording.path) for recording in recordings)
    if len(sources) > 2:
        raise ReeftwinError(
            f"{files}: a table's clock can't be told beside two others; leave it out"
        )
    if len(sources) == 1:
        if known.offset is not None or known.marker_rotation is not None:
            raise ReeftwinError(f"{files}: on one clock, so there is no offset or rotation to give")
        if known.world is not None and sources != {"motion capture"}:
            raise ReeftwinError(f"{files}: --world is for motion capture; a table's is in its map")
        streams = _on_one_clock(recordings).streams
        return _from_zero(_upright(streams, known.world or "z-up")), None

    tracker_source = "motion capture" if "motion capture" in sources else "table"
    tracker = _on_one_clock([each for each in recordings if each.source == tracker_source])
    vehicle = _on_one_clock([each for each in recordings if each.source != tracker_source])
    with blaming(files):
        return _aligned(vehicle, tracker, known)


def _aligned(vehicle: Recording, tracker: Recording, known: Known) -> tuple[Streams, Alignment]:
    from reeftwin.datasets.alignment import align  # SciPy's signal tools are slow to load.

    if "pose" not in tracker.streams:
        raise ReeftwinError("there are no poses to align the vehicle's log with")
    origins = tracker.origin - vehicle.origin
    found = align(
        vehicle.streams,
        tracker.streams["pose"],
        vehicle.vehicle_parameters,
        None if known.offset is None else _between_recordings(known.offset, vehicle, tracker),
        known.marker_rotation and Rotation.from_euler("xyz", known.marker_rotation, degrees=True),
    )
    if known.world and found.world and known.world != found.world:
        raise ReeftwinError(f"the vehicle's attitude shows {found.world}, not {known.world}")
    world = found.world or known.world or "z-up"
    tracked = {
        stream: table.assign(time=found.clock.to_vehicle(table["time"].to_numpy()))
        for stream, table in in_vehicle_axes(tracker.streams, found.markers_to_vehicle).items()
    }

    middle = _middle_of_overlap(vehicle.streams, tracked)
    if middle is None:
        raise ReeftwinError("with that offset they don't overlap")
    offset = float(found.clock.offset_at(middle + found.clock.offset)) + float(origins)
    alignment = Alignment(
        clock_offset=offset + _earlier_boots(vehicle, middle),
        clock_drift_ppm=1e6 * found.clock.drift,
        marker_rotation=found.angles,
        world=world,
    )
    return _from_zero(vehicle.streams | _upright(tracked, world)), alignment


def _between_recordings(offset: float, vehicle: Recording, tracker: Recording) -> float:
    """An offset from the boot clock, as one between the recordings' `time`.

    After reboots it counts from the boot whose motion it fits, or else from the last that it can.
    """
    from reeftwin.datasets.alignment import offset_fits

    plain = float(Fraction(offset) - tracker.origin + vehicle.origin)
    if vehicle.source != "vehicle":
        return plain
    table = max(vehicle.streams.values(), key=len)
    boots = np.unique((float(vehicle.origin) + table["time"] - table["raw_time"]).round(4))
    possible = []
    for boot in boots[::-1]:
        middle = _middle_of_overlap(vehicle.streams, tracker.streams, plain - boot)
        if middle is not None and abs(_earlier_boots(vehicle, middle) - boot) < 1e-3:
            possible.append(float(plain - boot))
    if len(possible) > 1:
        logs = (vehicle.streams, tracker.streams["pose"], vehicle.vehicle_parameters)
        return next((each for each in possible if offset_fits(*logs, each)), possible[0])
    return possible[0] if possible else plain


def _middle_of_overlap(vehicle: Streams, tracked: Streams, offset: float = 0.0) -> float | None:
    (first, last), (tracked_first, tracked_last) = _span(vehicle), _span(tracked)
    start, end = max(first, tracked_first - offset), min(last, tracked_last - offset)
    return (start + end) / 2 if start <= end else None


def _earlier_boots(vehicle: Recording, time: float) -> float:
    """How far the recording's clock is ahead of the boot clock at `time`, through reboots."""
    if vehicle.source != "vehicle":
        return 0.0
    table = max(vehicle.streams.values(), key=len)
    row = table.iloc[min(np.searchsorted(table["time"], time), len(table) - 1)]
    return float(vehicle.origin) + row["time"] - row["raw_time"]


def _on_one_clock(recordings: list[Recording]) -> Recording:
    first_to_end = min(recordings, key=lambda recording: recording.end)
    last_to_start = max(recordings, key=lambda recording: recording.start)
    if last_to_start.start > first_to_end.end:
        raise ReeftwinError(
            f"{last_to_start.path}: starts {float(last_to_start.start - first_to_end.end):.6g} s "
            f"after {first_to_end.path} ends; the files of a run must share a clock"
        )
    start = min(recording.start for recording in recordings)
    streams = {
        stream: table.assign(time=table["time"] + float(recording.origin - start))
        for recording in recordings
        for stream, table in recording.streams.items()
    }
    return replace(recordings[0], origin=start, streams=streams)


def _span(streams: Streams) -> tuple[float, float]:
    times = [table["time"] for table in streams.values()]
    return min(each.iloc[0] for each in times), max(each.iloc[-1] for each in times)


def _from_zero(streams: Streams) -> Streams:
    start = _span(streams)[0]
    return {stream: table.assign(time=table["time"] - start) for stream, table in streams.items()}


def _upright(streams: Streams, world: str) -> Streams:
    if world == "z-up":
        return streams
    axes, turned = Axes(world), dict(streams)
    for stream in streams.keys() & {"pose", "objects"}:
        table = turned[stream] = streams[stream].copy()
        table[_POSITION] = axes.world_vector(table[_POSITION].to_numpy())
        table[_QUATERNION] = axes.attitude(table[_QUATERNION].to_numpy())
    return turned


def in_vehicle_axes(streams: Streams, markers_to_vehicle: Rotation) -> Streams:
    pose = streams["pose"].copy()
    # The product is linear in the quaternion, so a matrix does it, and passes NaN through.
    basis = Rotation.from_quat(np.eye(4), scalar_first=True) * markers_to_vehicle.inv()
    pose[_QUATERNION] = pose[_QUATERNION].to_numpy() @ basis.as_quat(scalar_first=True)
    turned = streams | {"pose": pose}
    if "velocity" in streams:
        velocity = turned["velocity"] = streams["velocity"].copy()
        for names in (list(COLUMNS["velocity"][:3]), list(COLUMNS["velocity"][3:])):
            velocity[names] = velocity[names].to_numpy() @ markers_to_vehicle.as_matrix().T
    return turned
