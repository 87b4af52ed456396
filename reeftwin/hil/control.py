"""Our control of an armed vehicle: the loop that every manoeuvre and flight runs in."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from scipy.spatial.transform import Rotation

from reeftwin.core.ardusub import MANUAL, STICKS
from reeftwin.core.arrays import Floats, Records
from reeftwin.core.spatial import compose, quaternion
from reeftwin.core.tank import Tank
from reeftwin.datasets.telemetry.streams import to_channels
from reeftwin.hil.rig import Rig
from reeftwin.hil.safety.fence import Fence
from reeftwin.hil.safety.limits import (
    COAST_AFTER,
    COAST_AFTER_LOSS,
    PILOT_TIMEOUT,
    STOP_AFTER,
    SafetyLimits,
)
from reeftwin.hil.safety.preflight import NEUTRAL
from reeftwin.hil.safety.stopping import Interrupted, Recalled, Stopped, TakenOver
from reeftwin.hil.safety.watchdog import Watchdog
from reeftwin.hil.servo import Servo
from reeftwin.hil.threads import in_background
from reeftwin.twin import Twin
from reeftwin.twin.autopilot import PERIOD, SETPOINT, Autopilot, Limits
from reeftwin.twin.estimator import Estimator

CENTRED: Floats = np.zeros(len(STICKS))

_ONE = (1, 1)
_NO_POSE: Floats = np.full(7, np.nan)
_LONGEST_TICK = 1.75 * PERIOD
_PENDING_SECONDS = 0.1  # About how long a stick takes to become thrust.
_SPOOL_SECONDS = 1.0
_ARMING_SECONDS = 2.0
_DISARMING_SECONDS = 3.0
_RESEND_SECONDS = 0.1


class Control:
    """Call `tick`, then `send` or `follow`, over and over. `tick` raises `Stopped` on any fault."""

    def __init__(
        self, rig: Rig, twin: Twin, tank: Tank, limits: SafetyLimits, autopilot_limits: Limits
    ) -> None:
        self.rig = rig
        self.twin = twin
        self.tank = tank
        self.others: list[Control] = []
        """The rest of its team, each with a loop in a thread of its own."""
        self.gripper: Servo | None = None
        """Given one, `follow` works it."""
        self.fault: BaseException | None = None
        self.busy_since = math.inf
        """When it last ticked, by `time.perf_counter`, if it must tick again."""
        fence = Fence(tank, twin, limits, lambda: rig.positions.uncertainty)
        self.fence = fence.among(lambda: [other.place for other in self.others])
        self.interrupted: Callable[[], str | None] = lambda: None
        self.now = rig.clock.now()
        self.seconds = PERIOD
        """Since the tick before."""
        self.new_pose: tuple[float, Floats] | None = None
        """The marker body's time and pose, if this tick brought one."""
        self.turns = 0.0
        self.spare = math.inf
        """As `Fence.spare` gives it."""
        self.delays: list[float] = []
        """From each pose's arrival to the sticks' departure, in our seconds."""
        self.unconfirmed: list[str] = []
        """What the vehicle never confirmed."""
        self.limits = limits
        self._autopilot = Autopilot(twin, _ONE, autopilot_limits, tank.current is not None)
        self._watchdog = Watchdog(rig, limits)
        self.sticks = self._pending_sticks = CENTRED
        self._pose_time = self.now
        self._last_sample = rig.positions.newest
        self._arrived: float | None = None
        self._markers_known = False
        self._to_vehicle_axes = (1.0, 0.0, 0.0, 0.0)
        self._estimator = Estimator(twin.with_parameters(marker_offset=(0, 0, 0)), _ONE)
        self._rehearse()

    @property
    def pose(self) -> Floats:
        return self._estimator.pose[0, 0]

    @property
    def motion(self) -> Floats:
        return self._estimator.motion[0, 0]

    @property
    def place(self) -> Floats:
        """For the others: the estimate while it is armed, and the last measurement otherwise."""
        flying = self._estimating and self.rig.vehicle.telemetry.armed
        measured = self.rig.positions.newest.poses[self.rig.body]
        return self.pose if flying or (self._estimating and np.isnan(measured[0])) else measured

    @property
    def tilt(self) -> float:
        return math.acos(min(self.rig.vehicle.telemetry.up[2], 1.0))

    def use_markers(self, markers_to_vehicle: Rotation, offset: tuple[float, ...]) -> None:
        """From here on the estimate is of the vehicle, and no longer of its marker body."""
        self._to_vehicle_axes = tuple(markers_to_vehicle.inv().as_quat(scalar_first=True).tolist())
        estimator = Estimator(self.twin.with_parameters(marker_offset=offset), _ONE)
        estimator.reset(np.arange(1), self.pose)  # Near enough, until the next pose.
        self._estimator = estimator
        self._markers_known = True

    @contextmanager
    def armed(self) -> Iterator[None]:
        """Arm, once. However the block ends, leave the vehicle safe."""
        try:
            self._arm()
            yield
        except BaseException as error:
            self.fault = error  # The others must not wait for this one to disarm.
            if self.gripper:
                self.gripper.halt()
            (self._hand_over if isinstance(error, TakenOver) else self._disarm)()
            raise
        else:
            self.busy_since = math.inf
            self._disarm()
        finally:
            if self.gripper and not self.gripper.stop():
                self.unconfirmed.append("that its gripper stopped: keep clear of it")

    def tick(self) -> None:
        """Wait for the next pose, or for under two periods, and look for faults."""
        self._await_tick()
        self.busy_since = time.perf_counter()
        telemetry = self.rig.vehicle.telemetry
        self._heed_others()
        self._watchdog.check_vehicle(self.now)
        pose: Floats = _NO_POSE
        gyro = telemetry.gyro
        if self.new_pose:
            self._watchdog.check_pose(*self.new_pose)
            pose = np.array(self.new_pose[1])
            pose[3:] = compose(quaternion(pose, 3), self._to_vehicle_axes)
        age = max(self.now - self._pose_time, 0.0)
        self._estimator.update(self.seconds, pose[None, None], gyro[None, None], age)
        if self.new_pose and (known := self._last_sample.velocity):
            self.motion[:3] = known
        self.turns += float(gyro @ telemetry.up) * self.seconds / math.tau
        tilt, velocity = self.tilt, self.motion[:3]
        self._watchdog.check_motion(age, velocity, tilt, self.turns)
        if self._estimating:
            # Where the thrust points is unknown until the markers are, but the pulses are slight.
            sticks = self._pending_sticks if self._markers_known else CENTRED
            self.spare, what = self.fence.spare(self.pose, velocity, tilt, sticks, self._voltage)
            if self.spare < 0:
                raise Stopped(f"the fence was reached: the vehicle could drift into {what}")

    def send(self, sticks: Floats) -> None:
        if not np.isfinite(sticks).all():
            raise Stopped("a stick was not finite")
        self.sticks = CENTRED if self._blind else sticks
        share = self.seconds / (self.seconds + _PENDING_SECONDS)
        self._pending_sticks = self._pending_sticks + share * (self.sticks - self._pending_sticks)
        self._send_channels(to_channels(self.sticks, self.rig.vehicle.telemetry.parameters))
        self.rig.sticks_left = time.perf_counter()
        if self._arrived is not None:
            self.delays.append(self.rig.sticks_left - self._arrived)

    def follow(self, setpoints: Records) -> None:
        """Send what the autopilot makes of `setpoints`, shaped (1, 1)."""
        self.send(self._autopilot_sticks(setpoints) if self._estimating else CENTRED)
        if self.gripper:
            self.gripper.drive(float(setpoints["grip"][0, 0]), self.now)

    def hover(self, height: float, seconds: float, opening: bool = False) -> None:
        """Come to rest at `height`. Ends early once it has, and has done any `opening`."""
        least = (
            self.now + 1.2 * self.gripper.wiring.seconds if opening and self.gripper else -math.inf
        )
        setpoints, end, calm_since = np.zeros(_ONE, SETPOINT), self.now + seconds, self.now
        while self.now < max(min(end, calm_since + 0.5), least):
            self.tick()
            setpoints[...] = 0
            setpoints["height"], setpoints["grip"] = height, -1.0 * opening
            self.fence.govern(setpoints[0, 0], self.pose, self.motion, self.turns)
            self.follow(setpoints)
            if abs(self.pose[2] - height) > 0.03 or np.abs(self.motion[:3]).max() > 0.05:
                calm_since = self.now

    def coast_through[Result](
        self, work: Callable[[], Result], sticks: Callable[[], Floats]
    ) -> Result:
        """Do slow `work` in another thread, while `sticks` are sent and the watch is kept."""
        future = in_background(work)
        while not future.done():
            self.tick()
            self.send(sticks())
        return future.result()

    @property
    def _estimating(self) -> bool:
        return math.isfinite(self._estimator.blind_seconds[0, 0])

    @property
    def _blind(self) -> bool:
        rig = self.rig
        lost = math.isnan(rig.positions.newest.poses[rig.body, 0])
        return (
            self.now - self._pose_time > (COAST_AFTER_LOSS if lost else COAST_AFTER)
            or self.now - rig.vehicle.telemetry.attitude_time > COAST_AFTER
        )

    @property
    def _voltage(self) -> float:
        voltages = self.rig.vehicle.telemetry.voltages
        return voltages[-1] if voltages else float(self.twin.record["voltage"])

    def _heed_others(self) -> None:
        if how := self.interrupted():
            raise Interrupted(f"stopped by {how}")
        if any(other.fault for other in self.others):
            raise Recalled("another vehicle was stopped")
        if any(time.perf_counter() - other.busy_since > STOP_AFTER for other in self.others):
            raise Stopped(f"another vehicle's control loop hung for {STOP_AFTER:g} s")

    def _autopilot_sticks(self, setpoints: Records) -> Floats:
        voltage, seconds = np.full(_ONE, self._voltage), min(self.seconds, 5 * PERIOD)
        return self._autopilot.sticks(setpoints, self._estimator, voltage, seconds)[0, 0]

    def _await_tick(self) -> None:
        clock, positions = self.rig.clock, self.rig.positions
        while True:
            positions.fresh.clear()
            sample, now = positions.newest, clock.now()
            pose_time, pose = clock.time_of(sample), sample.poses[self.rig.body]
            new = sample is not self._last_sample and pose_time > self._pose_time - PERIOD
            new = new and not math.isnan(pose[0]) and not clock.is_ahead(sample)
            # Poses are chosen by when they were taken, so that none has to wait for its turn.
            due = pose_time - self._pose_time >= 0.75 * PERIOD
            overdue = now - self.now >= _LONGEST_TICK
            if new and (due or overdue):
                self.new_pose, self._arrived = (pose_time, pose), sample.arrived
                self._last_sample, self._pose_time = sample, pose_time
                break
            if overdue:
                self.new_pose = self._arrived = None
                break
            positions.fresh.wait(0.002)
        self.seconds, self.now = now - self.now, now

    def _send_channels(self, channels: tuple[int, ...]) -> None:
        self.rig.vehicle.send_channels(channels)
        self._watchdog.sent(self.now, channels)

    def _rehearse(self) -> None:
        """Load every kernel now: compiling one in flight would stall the loop for seconds."""
        setpoints, pose = np.zeros(_ONE, SETPOINT), self.pose.copy()
        compose(quaternion(pose, 3), self._to_vehicle_axes)
        self._estimator.update(PERIOD, _NO_POSE[None, None], np.zeros(3)[None, None], 0.0)
        self.fence.govern(setpoints[0, 0], self.pose, self.motion, 0.0)
        sticks = self._autopilot_sticks(setpoints)
        self.fence.spare(self.pose, self.motion[:3], 0.0, sticks, self._voltage)
        self._autopilot.reset(np.arange(1))

    def _arm(self) -> None:
        rig, telemetry = self.rig, self.rig.vehicle.telemetry
        # ArduSub arms with the sticks wherever they were left, so they are centred first.
        self._keep_neutral(0.2)
        self._heed_others()
        if telemetry.armed or telemetry.mode != MANUAL:
            raise TakenOver("someone armed the vehicle or changed its mode after the checks")
        rig.vehicle.arm()
        if not self._keep_neutral(_ARMING_SECONDS, lambda: telemetry.armed):
            raise Stopped(f"the vehicle didn't arm. {telemetry.last_text}".rstrip(". "))
        telemetry.channels.clear()
        self._watchdog = Watchdog(rig, self.limits)
        self.now = self._pose_time = rig.clock.now()
        end = self.now + _SPOOL_SECONDS
        while self.now < end:
            self.tick()
            self.send(CENTRED)

    def _disarm(self) -> None:
        vehicle = self.rig.vehicle
        asked = self.rig.clock.now()

        def confirmed() -> bool:
            return not vehicle.telemetry.armed and vehicle.telemetry.status_time > asked + 0.1

        for attempt in range(round(_DISARMING_SECONDS / _RESEND_SECONDS)):
            vehicle.send_channels(NEUTRAL)
            vehicle.disarm(force=attempt >= 5)
            if self._keep_neutral(_RESEND_SECONDS, confirmed):
                return
        self.unconfirmed.append("that it disarmed: treat it as armed")
        # In silence the pilot failsafe disarms, so it must have its turn before it is put back.
        self.rig.wait(2 * PILOT_TIMEOUT)

    def _hand_over(self) -> None:
        """Centre the sticks that were ours. If nobody sends others, the pilot failsafe disarms."""
        self.rig.vehicle.send_channels(NEUTRAL)
        self.rig.wait(1.0, lambda: not self.rig.vehicle.telemetry.armed)

    def _keep_neutral(self, seconds: float, until: Callable[[], bool] = lambda: False) -> bool:
        for _ in range(round(seconds / PERIOD)):
            self.rig.vehicle.send_channels(NEUTRAL)
            if self.rig.wait(PERIOD, until):
                return True
        return False
