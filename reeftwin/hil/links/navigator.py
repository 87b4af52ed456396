"""Poses from an underwater GPS, with the vehicle's own attitude, depth and accelerometer.

Fixes are too few, late and noisy to steer by, so the accelerometer carries the position between.
"""

import math
import threading
import time
from collections import deque
from typing import Any, Self

import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.frames import NED
from reeftwin.core.tank import Tank
from reeftwin.hil.links.gps import Fix, open_reader
from reeftwin.hil.links.positions import Sample
from reeftwin.hil.links.vehicle import VehicleLink
from reeftwin.hil.safety.limits import STOP_AFTER
from reeftwin.twin.hydrodynamics import GRAVITY

FIX_AGE = 0.3
"""Seconds, as a fix arrives. It is assumed, since none says."""
LOST_AFTER = 1.5
"""Seconds without a fix that can be believed."""

_PATIENCE, _FIXES_TO_SETTLE = 10.0, 8
_ACCELERATION_NOISE, _BIAS_WALK = 0.03, 0.008  # For each root of a second.
_LEAST_DEVIATION, _DEPTH_DEVIATION = 0.05, 0.01
_WILD = 6.0, 0.5  # A fix so many deviations off, and so many metres more, is an echo.
_STRAIN_SHARE, _WORST_STRAIN = 0.4, 2.5  # Five times what noise alone gives.
_EASING_SECONDS = 0.3
_DEVIATIONS_IN_HAND = 2.5


class Reckoning:
    """A Kalman filter for position, velocity and an accelerometer's bias.

    The two level axes have the same noise, so one filter serves both, as complex numbers.
    """

    def __init__(self, place: complex, deviation: float) -> None:
        self._state = np.array([place, 0, 0], dtype=complex)
        self._covariance = np.diag([deviation, 0.1, 0.1]) ** 2
        self._uneased = 0j
        self.strain = 0j
        """The recent surprises, averaged, in deviations."""

    @property
    def place(self) -> complex:
        """It takes up each correction smoothly, or the pose would seem to jump."""
        return complex(self._state[0] - self._uneased)

    @property
    def velocity(self) -> complex:
        return complex(self._state[1])

    @property
    def deviation(self) -> float:
        return math.sqrt(self._covariance[0, 0])

    def advance(self, acceleration: complex, seconds: float) -> None:
        step = np.array([[1, seconds, -(seconds**2) / 2], [0, 1, -seconds], [0, 0, 1]])
        self._state = step @ self._state + acceleration * np.array([seconds**2 / 2, seconds, 0])
        noise = seconds * np.diag([0, _ACCELERATION_NOISE, _BIAS_WALK]) ** 2
        self._covariance = step @ self._covariance @ step.T + noise
        self._uneased *= math.exp(-seconds / _EASING_SECONDS)

    def correct(self, place: complex, deviation: float, age: float) -> bool:
        """False if the measurement can't be believed."""
        seen = np.array([1, -age, 0])
        surprise, variance = place - seen @ self._state, seen @ self._covariance @ seen
        variance += deviation**2
        if abs(surprise) > _WILD[0] * math.sqrt(variance) + _WILD[1]:
            return False
        self.strain += _STRAIN_SHARE * (surprise / math.sqrt(variance) - self.strain)
        gain = self._covariance @ seen / variance
        self._state += gain * surprise
        self._uneased += gain[0] * surprise
        self._covariance -= np.outer(gain, gain) * variance
        return True


class Navigator:
    """A `PositionSource`, with a sample for each attitude that the vehicle sends, on its clock."""

    room_to_arm = 0.5  # For `try_bearing`, and for stopping if that goes wrong.
    newest: Sample

    def __init__(self, address: str, vehicle: VehicleLink, tank: Tank | None, body: str) -> None:
        if tank is None or tank.gps is None:
            raise ReeftwinError(
                "underwater GPS needs --tank, with the bearing of its x axis under [gps]"
            )
        self.address, self.bodies = address, [body]
        self.notes = ["Its poses are reckoned from underwater GPS, and are too rough to fit to."]
        self.inbox: deque[Sample] = deque()
        self.fresh = threading.Event()
        self._vehicle, self._compass, self._surface = vehicle, tank.gps, tank.surface
        self._to_tank = Rotation.from_euler("z", tank.gps.bearing, degrees=True)
        self._level: Reckoning | None = None
        self._vertical: Reckoning | None = None
        self._force = np.array([0, 0, GRAVITY])
        self._time = self._fixed = self._sounded = self._felt = -math.inf
        self._fixes: deque[Fix] = deque()
        self._believed, self._trouble = 0, "no fixes arrive"
        self._closing = threading.Event()
        self.compared: deque[tuple[float, complex, complex]] = deque(maxlen=200)
        """For each recent fix: the time, the place by the accelerometer alone, and the fix."""
        self._felt_place = self._felt_velocity = 0j

    @property
    def latency(self) -> float:
        return self._vehicle.round_trip / 2

    @property
    def uncertainty(self) -> float:
        return _DEVIATIONS_IN_HAND * self._level.deviation if self._level else math.inf

    @property
    def fault(self) -> str | None:
        for sensor, heard in (("depth", self._sounded), ("accelerometer", self._felt)):
            if self._time - heard > STOP_AFTER:
                return f"the vehicle's {sensor} hasn't come, or made sense, for {STOP_AFTER:g} s"
        if self._level and abs(self._level.strain) > _WORST_STRAIN:
            return (
                "the fixes don't agree with the vehicle's own motion; check its compass, and the "
                "bearing under [gps]"
            )
        return None

    def __enter__(self) -> Self:
        self._reader = open_reader(self.address, self._compass)
        self._thread = threading.Thread(target=self._read, name="underwater GPS", daemon=True)
        self._thread.start()
        self._vehicle.listener = self._hear
        try:
            if not self.fresh.wait(_PATIENCE):
                raise ReeftwinError(f"{self.address}: {self._trouble}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._vehicle.listener = None
        self._closing.set()
        self._thread.join()
        self._reader.close()

    def _read(self) -> None:
        last = None
        while not self._closing.is_set():
            try:
                fix = self._reader.read()
            except ReeftwinError as error:
                self._trouble = str(error)
                continue
            if fix and fix.place != last:  # So one that has frozen counts as lost.
                self._fixes.append(fix._replace(deviation=max(fix.deviation, _LEAST_DEVIATION)))
                last, self._trouble = fix.place, "too few new fixes arrive"

    def _hear(self, message: Any, stamp: float) -> None:
        """In the vehicle link's thread."""
        match message.get_type():
            case "RAW_IMU":
                force = np.array([message.xacc, message.yacc, message.zacc]) * GRAVITY / 1000
                self._force, self._felt = NED.body_vector(force), stamp
            case "GLOBAL_POSITION_INT":
                height = self._surface - self._vehicle.telemetry.depth
                self._vertical = self._vertical or Reckoning(height, _DEPTH_DEVIATION)
                if self._vertical.correct(height, _DEPTH_DEVIATION, 0.0):
                    self._sounded = stamp
            case "ATTITUDE" if stamp > self._time:
                angles = message.roll, message.pitch, message.yaw
                if all(map(math.isfinite, angles)):
                    own = Rotation.from_euler("xyz", NED.body_vector(np.array(angles)))
                    self._step(self._to_tank * own, stamp)

    def _step(self, attitude: Rotation, stamp: float) -> None:
        seconds, self._time = stamp - self._time, stamp
        x, y, z = attitude.apply(self._force)
        if self._level and self._vertical:
            self._level.advance(complex(x, y), seconds)
            self._vertical.advance(z - GRAVITY, seconds)
            self._felt_velocity += complex(x, y) * seconds
            self._felt_place += self._felt_velocity * seconds
        fix = self._fixes.popleft() if self._fixes else None
        if fix:
            if stamp - self._fixed > 2 * LOST_AFTER:  # What was reckoned since is worthless.
                self._level = Reckoning(*fix)
            if self._level and self._level.correct(*fix, FIX_AGE):
                self._fixed, self._believed = stamp, self._believed + 1
                felt = self._felt_place - self._felt_velocity * FIX_AGE
                self.compared.append((stamp, felt, fix.place))
        if not (self._level and self._vertical and self._believed >= _FIXES_TO_SETTLE):
            return
        level, vertical = self._level, self._vertical
        place = level.place.real, level.place.imag, vertical.place.real
        pose = np.array([[*place, *attitude.as_quat(scalar_first=True)]])
        pose *= 1.0 if stamp - self._fixed <= LOST_AFTER else np.nan
        velocity = level.velocity.real, level.velocity.imag, vertical.velocity.real
        self.newest = Sample(stamp, time.perf_counter(), pose, velocity, fix.place if fix else None)
        self.inbox.append(self.newest)
        self.fresh.set()
