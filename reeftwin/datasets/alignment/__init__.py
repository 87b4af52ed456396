"""Putting motion capture on a vehicle's clock and in its axes, from the motion alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import WORLDS, roll_pitch_yaw
from reeftwin.datasets.alignment.refine import Clock, Refined, refine
from reeftwin.datasets.alignment.search import LEAST_OVERLAP, Match, matches, rates_of
from reeftwin.datasets.alignment.turns import AttitudeTurns, GyroTurns, Turns, covered, gyro_lag

_WORST_OFFSET = 0.01
_WORST_ROTATION = np.radians(1.0)
_WORST_MISMATCH = 0.25
_CONVINCING_SECONDS = 40.0
_WORST_TILT = np.radians(15)
_MOST_DISAGREEMENT = np.radians(10)
_LEAST_RATE = 0.03  # In rad/s: below this, a record is only noise.
_APART = 5  # Steps.
_FAST_ENOUGH = 8.0  # Samples a second.

_GIVE_OFFSET = "give --offset SECONDS, the motion-capture time less the vehicle's boot time"
_GIVE_ROTATION = (
    "--marker-rotation ROLL PITCH YAW, which is 0 0 0 if the body's axes are the vehicle's"
)


@dataclass(frozen=True)
class Aligned:
    clock: Clock
    markers_to_vehicle: Rotation
    world: str | None
    """Which of the tracker's axes is up, where the vehicle's attitude shows it."""

    @property
    def angles(self) -> tuple[float, float, float]:
        """The markers' roll, pitch and yaw, in degrees."""
        return roll_pitch_yaw(self.markers_to_vehicle)


def align(
    vehicle: dict[str, pd.DataFrame],
    poses: pd.DataFrame,
    parameters: Mapping[str, float],
    offset: float | None = None,
    rotation: Rotation | None = None,
) -> Aligned:
    """Find what isn't given, from the `vehicle`'s attitude and IMU streams and the tracked `poses`.

    Raises, and never guesses, if the motion can't fix it.
    """
    tracker = AttitudeTurns(poses)
    sources = _vehicle_turns(vehicle, parameters)
    if offset is not None and rotation is not None:
        clock = Clock(offset, 0.0)
    elif not sources or len(tracker.times) < 2:
        lacking = "the body was never tracked" if sources else "there is no attitude or gyro"
        raise ReeftwinError(f"{lacking} to align by; {_GIVE_OFFSET}, and {_GIVE_ROTATION}")
    else:
        found = (
            _with_offset(sources, tracker, offset)
            if offset is not None
            else _search(sources, tracker)
        )
        if rotation is None and found.rotation_deviation > _WORST_ROTATION:
            raise ReeftwinError(
                "the vehicle turned about one axis at most, which can't show how its markers are "
                f"turned; give {_GIVE_ROTATION}"
            )
        if rotation is not None:
            _require_agreement(rotation, found)
        clock, rotation = found.clock, found.markers_to_vehicle if rotation is None else rotation
    return Aligned(clock, rotation, _world(sources, tracker, clock, rotation))


def offset_fits(
    vehicle: dict[str, pd.DataFrame],
    poses: pd.DataFrame,
    parameters: Mapping[str, float],
    offset: float,
) -> bool:
    """Whether the two are seen to turn alike with this offset."""
    sources, tracker = _vehicle_turns(vehicle, parameters), AttitudeTurns(poses)
    if not sources or len(tracker.times) < 2:
        return False
    found = refine(sources, tracker, Clock(offset, 0.0), fit_clock=False)
    return found is not None and found.mismatch <= _WORST_MISMATCH


def _require_agreement(given: Rotation, found: Refined) -> None:
    apart = (given * found.markers_to_vehicle.inv()).magnitude()
    if found.rotation_deviation <= _WORST_ROTATION and apart > _MOST_DISAGREEMENT:
        angles = Aligned(found.clock, found.markers_to_vehicle, None).angles
        raise ReeftwinError(
            f"the motion shows a marker rotation of {' '.join(str(round(x)) for x in angles)}, "
            f"{np.degrees(apart):.0f}° from the one given; leave out --marker-rotation"
        )


def _vehicle_turns(
    streams: dict[str, pd.DataFrame], parameters: Mapping[str, float]
) -> list[Turns]:
    """Those that are logged fast enough, or else the fastest."""
    sources: list[Turns] = []
    if "attitude" in streams:
        sources.append(AttitudeTurns(streams["attitude"]))
    if "imu" in streams:
        sources.append(GyroTurns(streams["imu"], gyro_lag(parameters)))
    sources = [source for source in sources if len(source.times) > 1]
    rates = [1 / np.median(np.diff(source.times)) for source in sources]
    enough = min(_FAST_ENOUGH, max(rates, default=0))
    return [source for source, rate in zip(sources, rates, strict=True) if rate >= enough]


def _with_offset(sources: list[Turns], tracker: AttitudeTurns, offset: float) -> Refined:
    found = refine(sources, tracker, Clock(offset, 0.0), fit_clock=False)
    if found is None:
        raise ReeftwinError("with that offset they overlap too little to compare")
    if found.mismatch > _WORST_MISMATCH:
        raise ReeftwinError(
            "with that offset their turning doesn't match, or is too slight to show "
            f"how the markers are turned; check the offset, or give {_GIVE_ROTATION}"
        )
    return found


def _search(sources: list[Turns], tracker: AttitudeTurns) -> Refined:
    rates = {"the vehicle": rates_of(sources[0]), "the tracked body": rates_of(tracker)}
    for name, (_, values) in rates.items():
        # Turning lasts from one rate to the next that shares no sample with it, and noise doesn't.
        lasting = np.abs(np.sum(values[_APART:] * values[:-_APART], axis=1))
        if np.count_nonzero(lasting > _LEAST_RATE**2) < 10:
            raise ReeftwinError(
                f"{name} hardly turned, so motion can't align them; {_GIVE_OFFSET}, "
                f"and {_GIVE_ROTATION}"
            )
    cause = (
        f"their motion doesn't match for {LEAST_OVERLAP:g} s anywhere, so they seem to be from "
        "different dives or bodies; if they aren't,"
    )
    for found in matches(*rates.values()):
        if not found or found[0].unexplained > 0.5:
            continue
        refined = refine(sources, tracker, Clock(found[0].offset, found[0].around), fit_clock=True)
        # A short stretch of another dive can look alike by chance, so it must match more closely.
        allowed = _WORST_MISMATCH * min(found[0].seconds / _CONVINCING_SECONDS, 1.0)
        if refined is None or refined.mismatch > allowed:
            continue
        if _has_rival(found) or refined.offset_deviation > _WORST_OFFSET:
            cause = "the motion is too slight or too repetitive to fix the clock offset, so"
            continue
        return refined
    raise ReeftwinError(f"{cause} {_GIVE_OFFSET}")


def _has_rival(found: list[Match]) -> bool:
    best, *others = found
    # The rough search steps in tenths of a second, which alone leaves about 1% unexplained.
    return any(
        other.unexplained < 2 * best.unexplained + 0.01 and other.seconds > best.seconds / 2
        for other in others
    )


def _world(
    sources: list[Turns], tracker: AttitudeTurns, clock: Clock, rotation: Rotation
) -> str | None:
    attitude = next((source for source in sources if isinstance(source, AttitudeTurns)), None)
    if attitude is None:
        return None
    times = tracker.times[covered(attitude.times, clock.to_vehicle(tracker.times))]
    if not len(times):
        return None
    times = times[:: -(-len(times) // 2000)]
    to_tracker = tracker.at(times) * rotation.inv() * attitude.at(clock.to_vehicle(times)).inv()
    up = np.median(to_tracker.apply([0.0, 0.0, 1.0]), axis=0)
    cosines = {name: float(np.dot(matrix[2], up)) for name, matrix in WORLDS.items()}
    world = max(cosines, key=cosines.__getitem__)
    if cosines[world] < np.cos(_WORST_TILT):
        raise ReeftwinError(
            "none of the motion-capture axes is vertical, by the vehicle's own attitude; check the "
            "calibration, and any --offset or --marker-rotation"
        )
    return world
