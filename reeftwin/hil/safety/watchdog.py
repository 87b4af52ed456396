"""The faults that end a flight."""

import math
from collections import deque

import numpy as np

from reeftwin.core.ardusub import MANUAL
from reeftwin.core.arrays import Floats
from reeftwin.hil.recorder import drain
from reeftwin.hil.rig import Rig
from reeftwin.hil.safety.limits import LONGEST_LATENCY, PILOT_TIMEOUT, STOP_AFTER, SafetyLimits
from reeftwin.hil.safety.preflight import NEUTRAL
from reeftwin.hil.safety.stopping import Stopped, TakenOver

# The furthest that a pose can be from the last: an allowance for noise, and one for each second.
_POSITION_STEP = (0.04, 1.0)
_ATTITUDE_STEP = (0.12, 3.0)
_ECHO_SECONDS = 1.0
_GREATEST_DRIFT = 2e-4
_STILL_PICTURE, _VISIBLE_MOTION, _VISIBLE_TURN = 1.0, 0.1, 0.25  # Seconds; metres or radians.


class Watchdog:
    """Each method raises `Stopped` if it finds a fault."""

    def __init__(self, rig: Rig, limits: SafetyLimits) -> None:
        self._rig = rig
        self._limits = limits
        self._since = rig.clock.now()
        self._offset = rig.clock.offset
        self._sent: deque[tuple[float, tuple[int, ...]]] = deque([(self._since, NEUTRAL)])
        self._last_pose: tuple[float, Floats] | None = None
        self._pictures: dict[str, tuple[int, float, Floats]] = {}

    def sent(self, now: float, channels: tuple[int, ...]) -> None:
        self._sent.append((now, channels))
        while self._sent[0][0] < now - _ECHO_SECONDS:
            self._sent.popleft()

    def check_vehicle(self, now: float) -> None:
        vehicle, telemetry = self._rig.vehicle, self._rig.vehicle.telemetry
        if telemetry.leak:
            raise Stopped("the vehicle reports a leak")
        if telemetry.rebooted:
            raise Stopped("the vehicle rebooted")
        # The vehicle's own failsafe then centres the sticks, which would look like a pilot's doing.
        if (unsent := now - self._sent[-1][0]) > PILOT_TIMEOUT:
            raise Stopped(f"this computer stalled, and sent no sticks for {unsent:.1f} s")
        if not telemetry.armed:
            raise TakenOver("the vehicle was disarmed, by someone else or by its own failsafe")
        if telemetry.mode != MANUAL:
            raise TakenOver(f"someone changed the mode to {telemetry.mode}")
        if vehicle.other_sticks_time > self._since or not all(
            map(self._ours, drain(telemetry.channels))
        ):
            raise TakenOver("a pilot's sticks took over")
        if now - telemetry.attitude_time > STOP_AFTER:
            raise Stopped(f"telemetry was stale for {STOP_AFTER:g} s")
        if vehicle.round_trip > 2 * LONGEST_LATENCY:
            raise Stopped(
                f"telemetry is stale: the latency rose to {1000 * vehicle.round_trip:.0f} ms"
            )
        if (voltage := max(telemetry.voltages.copy(), default=0.0)) < self._limits.low_voltage:
            raise Stopped(f"low voltage: the battery fell to {voltage:.1f} V")
        # The offset is found from arrivals, so in time it would hide any new delay.
        moved = abs(self._rig.clock.offset - self._offset)
        if not moved < LONGEST_LATENCY + _GREATEST_DRIFT * (now - self._since):
            raise Stopped("the poses' timing changed: QTM has fallen behind, or started again")
        if fault := self._rig.fault:
            raise Stopped(fault)

    def check_pose(self, time: float, pose: Floats) -> None:
        if self._last_pose is not None:
            seconds, last = time - self._last_pose[0], self._last_pose[1]
            moved, turned = _between(pose, last)
            for step, (noise, per_second) in ((moved, _POSITION_STEP), (turned, _ATTITUDE_STEP)):
                if step > noise + per_second * seconds:
                    raise Stopped(
                        f"the pose jumped by {1000 * moved:.0f} mm and {math.degrees(turned):.0f}°"
                    )
        self._last_pose = time, pose
        if video := self._rig.video:
            # Behind an encoder a still picture keeps changing a little, and only a turn is sure
            # to move what is in it.
            moved, turned = self._since_last("change", video.changes, time, pose)
            swung = self._since_last("shift", video.shifts, time, pose)[1]
            if max(moved, turned) > _VISIBLE_MOTION or swung > _VISIBLE_TURN:
                raise Stopped("the video froze: its picture stays the same while the vehicle moves")

    def _since_last(self, kind: str, count: int, time: float, pose: Floats) -> tuple[float, float]:
        """The motion since `count` last rose, unless that was only just now."""
        if kind not in self._pictures or self._pictures[kind][0] != count:
            self._pictures[kind] = count, time, pose
        _, since, then = self._pictures[kind]
        return _between(pose, then) if time - since > _STILL_PICTURE else (0.0, 0.0)

    def check_motion(self, blind: float, velocity: Floats, tilt: float, turns: float) -> None:
        limits = self._limits
        if blind > STOP_AFTER:
            raise Stopped(f"tracking was lost for {STOP_AFTER:g} s")
        if not (speed := float(np.linalg.norm(velocity))) <= limits.speed:
            raise Stopped(f"the speed reached {speed:.2f} m/s")
        if not tilt <= limits.tilt:
            raise Stopped(f"the tilt reached {math.degrees(tilt):.0f}°")
        if not abs(turns) <= limits.tether_turns:
            raise Stopped(f"the tether has {abs(turns):.1f} turns in it")

    def _ours(self, echo: tuple[int, ...]) -> bool:
        return any(echo == channels for _, channels in reversed(self._sent))


def _between(pose: Floats, other: Floats) -> tuple[float, float]:
    """The distance and the angle."""
    return math.dist(pose[:3], other[:3]), 2 * math.acos(min(abs(float(pose[3:] @ other[3:])), 1.0))
