"""A vehicle and its source of positions, connected, on one clock, and recorded."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.files import PathLike, Provenance
from reeftwin.core.tank import Tank
from reeftwin.datasets.parts import PartWriter
from reeftwin.datasets.run import VIDEO_FILE, Alignment, RunInfo
from reeftwin.datasets.telemetry.wiring import frame_named
from reeftwin.hil.clock import SharedClock
from reeftwin.hil.links.gps import SCHEMES
from reeftwin.hil.links.navigator import Navigator
from reeftwin.hil.links.positions import PositionSource, Sample
from reeftwin.hil.links.qtm import QtmLink
from reeftwin.hil.links.vehicle import VehicleLink
from reeftwin.hil.links.video import VideoLink
from reeftwin.hil.recorder import Recorder, drain

_UPKEEP_SECONDS = 0.1
_PART_SECONDS = 0.3
_LULL_SECONDS = 0.01  # After sticks leave, the control loop has nothing to do for longer than this.
_SETTLING_SECONDS = 1.0
_SILENCE = 1.0
_VEHICLE_WORDS = ("rov", "vehicle")


class Rig:
    """A thread keeps the rates and the clock, and after `start_run` writes what arrives."""

    def __init__(
        self,
        vehicle: VehicleLink,
        positions: PositionSource,
        body: str | None,
        video: VideoLink | None = None,
    ) -> None:
        self.video = video
        self.vehicle = vehicle
        self.positions = positions
        self.body = self.body_index(body or self._evident_vehicle())
        self.clock = SharedClock(vehicle, positions)
        with blaming(vehicle.url):
            self.frame = frame_named(vehicle.telemetry.parameters["FRAME_CONFIG"])
        self.failure: str | None = None
        """Why nothing more can be recorded."""
        self.lost_frames = 0
        self.sticks_left = -math.inf
        """When the control loop last sent sticks, by `time.perf_counter`."""
        self._waiting: deque[Sample] = deque(maxlen=10_000)
        self._recent_frames: deque[tuple[float, bool]] = deque(maxlen=200)
        self._recorder: Recorder | None = None
        self._changes: deque[dict[str, Any]] = deque()
        self._closing = threading.Event()
        self._upkeep = threading.Thread(target=self._keep_up, name="recorder", daemon=True)

    def __enter__(self) -> None:
        self._upkeep.start()

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._upkeep.join()

    @property
    def simulated(self) -> bool:
        """Only a simulated ArduSub has this parameter."""
        return "SIM_SPEEDUP" in self.vehicle.telemetry.parameters

    @property
    def fault(self) -> str | None:
        """Of the recording, the positions or the video."""
        return self.failure or self.positions.fault or (self.video.fault if self.video else None)

    @property
    def frames_stopped(self) -> bool:
        return self.clock.now() - self.clock.time_of(self.positions.newest) > _SILENCE

    @property
    def tracking_rate(self) -> float:
        """Poses of the vehicle a second, over about the last two seconds."""
        recent = self._recent_frames.copy()
        if len(recent) < 2 or self.frames_stopped:
            return 0.0
        times, tracked = np.array(recent).T
        kept = times >= times[-1] - 2.0
        return float(tracked[kept][1:].sum() / max(np.ptp(times[kept]), 1e-3))

    def body_index(self, name: str) -> int:
        if name not in self.positions.bodies:
            raise ReeftwinError(
                f"{self.positions.address}: no body is named {name!r}; its bodies: "
                + ", ".join(self.positions.bodies)
            )
        return self.positions.bodies.index(name)

    def wait(self, seconds: float, until: Callable[[], Any] = lambda: False) -> bool:
        """Let `seconds` of the vehicle's time pass. True if `until` came true first."""
        end = self.clock.now() + seconds
        while not until():
            if self.clock.now() >= end:
                return False
            time.sleep(0.001)
        return True

    def start_run(
        self,
        out: PathLike,
        force: bool,
        made_by: Provenance,
        tank: Tank | None,
        configuration: str | None,
    ) -> None:
        info = RunInfo(
            made_by=made_by,
            frame=self.frame,
            tank=tank,
            configuration=configuration,
            simulated=self.simulated,
            body=self.positions.bodies[self.body],
            notes=tuple(self.positions.notes),
            vehicle_parameters=self.vehicle.telemetry.parameters.copy(),
        )
        writer = PartWriter(out, info, force)
        self._recorder = Recorder(writer, self.positions.bodies, self.body, self._give_way)
        if self.video:
            self.video.keep(writer.folder / VIDEO_FILE, self.clock.now)

    def note_markers(self, angles: tuple[float, float, float]) -> None:
        """Keep the marker body's rotation with the run, in case its motion can't show it."""
        # The clocks' part is worked out when the run ends.
        known = Alignment(clock_offset=0, clock_drift_ppm=0, marker_rotation=angles, world="z-up")
        self._changes.append({"alignment": known})

    def end_run(self, ended: str) -> None:
        self.__exit__()
        if recorder := self._recorder:
            self._recorder = None
            recorder.writer.finish(ended)

    def status(self) -> str:
        rates, pose = self.vehicle.rates, self.positions.newest.poses[self.body]
        place = "lost" if np.isnan(pose[0]) else "x {:.2f} y {:.2f} z {:.2f} m".format(*pose)
        if self.frames_stopped:
            place = "no frames"
        return (
            f"PWM {rates.get('SERVO_OUTPUT_RAW', 0):.0f} Hz, IMU {rates.get('RAW_IMU', 0):.0f} Hz, "
            f"poses {self.tracking_rate:.0f} Hz | {place} | {self.lost_frames} lost"
        )

    def _evident_vehicle(self) -> str:
        bodies = self.positions.bodies
        likely = [name for name in bodies if any(word in name.lower() for word in _VEHICLE_WORDS)]
        if len(bodies) != 1 and len(likely) != 1:
            raise ReeftwinError(
                f"{self.positions.address}: say which body is the vehicle, with --body or in the "
                f"tank's file; its bodies: {', '.join(bodies)}"
            )
        return (likely or bodies)[0]

    def _keep_up(self) -> None:
        last_part = -math.inf
        closing = False
        while not closing:
            closing = self._closing.wait(_UPKEEP_SECONDS)
            try:
                self.vehicle.maintain()
                if closing or self.clock.now() - last_part >= _PART_SECONDS:
                    last_part = self.clock.now()
                    self._write_part()
            except Exception as error:  # Whatever it is, the vehicle must stop and the run be kept.
                cause = os.strerror(number) if (number := getattr(error, "errno", 0)) else error
                self.failure = self.failure or f"the run can't be written: {cause}"

    def _give_way(self) -> None:
        """Wait while the control loop's next tick is near, since the two share the interpreter."""
        while _LULL_SECONDS < time.perf_counter() - self.sticks_left < 4 * _LULL_SECONDS:
            time.sleep(0.001)

    def _write_part(self) -> None:
        self._give_way()
        messages, batches = drain(self.vehicle.inbox), []
        for sample in drain(self.positions.inbox):
            went_back = self._recent_frames and sample.time < self._recent_frames[-1][0]
            if went_back or self.clock.is_ahead(sample):
                # A new measurement began, with a new clock.
                batches.append((drain(self._waiting), self.clock.offset))
                self._recent_frames.clear()
                self.clock.forget()
            tracked = not math.isnan(sample.poses[self.body, 0])
            self._recent_frames.append((sample.time, tracked))
            self.lost_frames += not tracked
            self._waiting.append(sample)
            self.clock.note(sample)
        self.clock.update()
        if not math.isnan(self.clock.offset):
            batches.append((drain(self._waiting), self.clock.offset))
        if self._recorder is None or self.failure:
            return
        self._recorder.add_messages(messages, self.vehicle.telemetry.parameters, self.frame)
        if self.video:
            self._recorder.add_frames(drain(self.video.inbox))
        for batch, offset in batches:
            if not math.isnan(offset):
                self._recorder.add_samples(batch, offset)
        for changes in drain(self._changes):
            self._recorder.writer.update(**changes)


@contextmanager
def connect(
    vehicle: str,
    positions: str,
    tank: Tank | None,
    body: str | None,
    system_id: int,
    camera: str | None = None,
) -> Iterator[Rig]:
    """Connect, and wait until the rates and the clocks' offset are known.

    `positions` is the address of QTM or of an underwater GPS, and `camera` that of the video.
    """
    with ExitStack() as stack:
        source: PositionSource
        video = stack.enter_context(VideoLink(camera)) if camera else None
        if positions.startswith(SCHEMES):
            link, body = stack.enter_context(VehicleLink(vehicle, system_id)), body or "vehicle"
            source = stack.enter_context(Navigator(positions, link, tank, body))
        else:
            source = stack.enter_context(QtmLink(positions))
            link = stack.enter_context(VehicleLink(vehicle, system_id))
        rig = Rig(link, source, body, video)
        stack.enter_context(rig)
        rig.wait(_SETTLING_SECONDS)
        if not rig.wait(2 * _SETTLING_SECONDS, lambda: not math.isnan(rig.clock.offset)):
            raise ReeftwinError(f"{positions}: frames stopped arriving; check that it is measuring")
        yield rig
