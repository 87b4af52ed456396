"""Turning what the links receive into a run's streams."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from reeftwin.core.ardusub import Frame
from reeftwin.datasets.parts import PartWriter
from reeftwin.datasets.run import COLUMNS
from reeftwin.datasets.telemetry.mavlink_messages import collect, to_readings
from reeftwin.datasets.telemetry.streams import to_tables
from reeftwin.hil.links.positions import Sample


def drain[Item](inbox: deque[Item]) -> list[Item]:
    """Safe while another thread appends."""
    return [inbox.popleft() for _ in range(len(inbox))]


class Recorder:
    """`give_way` is called before each few milliseconds of work, and may wait."""

    def __init__(
        self, writer: PartWriter, bodies: Sequence[str], vehicle: int, give_way: Callable[[], None]
    ) -> None:
        self.writer = writer
        self._give_way = give_way
        self._bodies = bodies
        self._vehicle = vehicle
        team = {
            bodies[vehicle],
            *(writer.info.tank.names_of("vehicle") if writer.info.tank else ()),
        }
        self._objects = [body for body, name in enumerate(bodies) if name not in team]
        self._last_times: dict[str, float] = defaultdict(lambda: -math.inf)

    def add_messages(
        self, messages: list[tuple[float, Any]], parameters: Mapping[str, float], frame: Frame
    ) -> None:
        """`messages` each come after their time on the vehicle's clock."""
        self._give_way()
        stamped = {
            name: fields | {"time": time, "raw_time": time, "boot": np.zeros(len(time), dtype=int)}
            for name, fields in collect(messages).items()
            if len(time := fields["received"])
        }
        for stream, table in to_tables(to_readings(stamped), parameters, frame).items():
            self._append(stream, table)
        if wiring := self.writer.info.tank and self.writer.info.tank.gripper:
            outputs = ((t, m) for t, m in messages if m.get_type() == "SERVO_OUTPUT_RAW")
            pulses = [(time, getattr(each, f"servo{wiring.output}_raw")) for time, each in outputs]
            self._append_rows("gripper", [(time, wiring.grip_at(pulse)) for time, pulse in pulses])

    def add_frames(self, frames: list[tuple[float, float]]) -> None:
        """Each one's time on the vehicle's clock, and in the video's file."""
        self._append_rows("video", frames)

    def add_samples(self, samples: list[Sample], clock_offset: float) -> None:
        if not samples:
            return
        raw_time = np.array([sample.time for sample in samples])
        poses = np.array([sample.poses for sample in samples])
        fixes = [(each.time - clock_offset, each.fix) for each in samples if each.fix is not None]
        self._append_rows("fixes", [(time, fix.real, fix.imag) for time, fix in fixes])
        for stream, bodies in (("pose", [self._vehicle]), ("objects", self._objects)):
            if bodies:
                times = np.repeat(raw_time, len(bodies))
                rows = np.column_stack(
                    [times - clock_offset, times, poses[:, bodies].reshape(-1, 7)]
                )
                table = pd.DataFrame(rows, columns=["time", "raw_time", *COLUMNS[stream]])
                if stream == "objects":
                    table.insert(2, "name", [self._bodies[body] for body in bodies] * len(samples))
                self._append(stream, table)

    def _append_rows(self, stream: str, rows: Sequence[tuple[float, ...]]) -> None:
        if rows:
            self._append(
                stream, pd.DataFrame(rows, columns=["time", *COLUMNS[stream]], dtype=float)
            )

    def _append(self, stream: str, table: pd.DataFrame) -> None:
        self._give_way()
        # A late packet, or a step in the clocks' offset, must not turn time backwards.
        if table["time"].iloc[0] < self._last_times[stream]:
            table["time"] = table["time"].clip(lower=self._last_times[stream])
        self._last_times[stream] = table["time"].iloc[-1]
        self.writer.append(stream, table)
