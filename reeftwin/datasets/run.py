"""A run: the streams of one dive on one clock, and the folder that holds them."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pydantic

from reeftwin.core.ardusub import MOTORS, STICKS, Frame
from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import Document, PathLike, Provenance, Settings, writing
from reeftwin.core.shown import Shown
from reeftwin.core.tank import Tank

if TYPE_CHECKING:
    from reeftwin.core.pages import Section

RUN_FILE = "run.json"
PARTS_FOLDER = "parts"
VIDEO_FILE = "video.mkv"

_STALE_SECONDS = 1.0

# Every stream also has `time`: seconds on the run's clock, never decreasing.
COLUMNS: dict[str, tuple[str, ...]] = {
    "pose": ("x", "y", "z", "qw", "qx", "qy", "qz"),
    "velocity": ("u", "v", "w", "p", "q", "r"),
    "pwm": tuple(f"pwm{motor}" for motor in range(1, MOTORS + 1)),
    "sticks": tuple(f"stick_{name}" for name in STICKS),
    "battery": ("voltage",),
    "attitude": ("qw", "qx", "qy", "qz"),
    "imu": ("p", "q", "r", "ax", "ay", "az"),
    "depth": ("depth",),
    "fixes": ("x", "y"),  # An underwater GPS's own, as they arrived.
    "status": ("armed", "mode"),
    "gripper": ("grip",),  # 1 to close, -1 to open, and 0 to stop.
    "setpoints": ("surge", "sway", "yaw_rate"),  # A simulated pilot's.
    "video": ("frame_time",),  # Of each frame, within `VIDEO_FILE`.
    "objects": ("x", "y", "z", "qw", "qx", "qy", "qz"),  # With each body's `name`.
}


class Alignment(Settings):
    """How motion capture was put on the vehicle's clock and in its axes."""

    clock_offset: float
    """Motion-capture time less the vehicle's boot time, at the middle of their overlap."""
    clock_drift_ppm: float
    marker_rotation: tuple[float, float, float]
    """Roll, pitch and yaw of the marker body on the vehicle, in degrees."""
    world: str
    """Which motion-capture axis was up."""

    def description(self) -> str:
        return (
            f"Clock offset {self.clock_offset:.3f} s, drift {self.clock_drift_ppm:.0f} ppm, "
            f"{self.world}; markers turned by roll, pitch and yaw "
            + ", ".join(f"{round(angle, 1) + 0:.1f}°" for angle in self.marker_rotation)
        )


class RunInfo(Document):
    """The contents of `run.json`."""

    KIND = "run"

    made_by: Provenance
    frame: Frame = "heavy"
    tank: Tank | None = None
    simulated: bool = False
    configuration: str | None = None
    """The lab's name for the vehicle's payload, ballast and markers."""
    body: str | None = None
    """The motion-capture name of the vehicle."""
    alignment: Alignment | None = None
    markers_unknown: bool = False
    """Whether a recording's poses are still in the marker body's axes, for lack of turning."""
    ended: str | None = None
    """Why a recording ended."""
    notes: tuple[str, ...] = ()
    """What was skipped or repaired."""
    vehicle_parameters: dict[str, float] = pydantic.Field(default_factory=dict)


@dataclass(frozen=True)
class Run(Shown):
    """One table for each stream, at its own rate. A lost measurement is a row of NaN."""

    name: str
    info: RunInfo
    streams: dict[str, pd.DataFrame] = field(repr=False)

    @cached_property
    def start(self) -> float:
        """The time of the first sample."""
        return min(float(table["time"].iloc[0]) for table in self.streams.values() if len(table))

    @cached_property
    def duration(self) -> float:
        end = max(float(table["time"].iloc[-1]) for table in self.streams.values() if len(table))
        return end - self.start

    def samples(self, stream: str) -> tuple[Floats, Floats]:
        """A stream's times, counted from the run's start, and values, without its lost samples.

        Both are empty if the run has no such stream.
        """
        columns = ["time", *COLUMNS[stream]]
        table = self.streams.get(stream, pd.DataFrame(columns=columns))
        rows = table[columns].dropna().to_numpy(dtype=float)
        return rows[:, 0] - self.start, rows[:, 1:]

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of the measurements, the same wherever the run is kept."""
        digest = hashlib.sha256()
        for stream in sorted(self.streams.keys() & COLUMNS.keys()):
            for array in self.samples(stream):
                digest.update(array.tobytes())
        return digest.hexdigest()

    def to_frame(self) -> pd.DataFrame:
        """The streams side by side, by seconds from the start, with a row for each pose.

        Each other stream gives its latest sample, or NaN if that is over a second old. The columns
        of `attitude` and `imu` start with those names, and `objects` is left out.
        """
        merged = None
        for stream in (name for name in COLUMNS if name in self.streams and name != "objects"):
            table = self.streams[stream].set_index("time")[list(COLUMNS[stream])]
            table = table.add_prefix(f"{stream}_") if stream in ("attitude", "imu") else table
            table.index = (table.index - self.start).astype(float)
            held = None if stream == "status" else _STALE_SECONDS  # A status is logged on changes.
            merged = (
                table
                if merged is None
                else pd.merge_asof(merged, table, left_index=True, right_index=True, tolerance=held)
            )
        return merged

    def sections(self) -> list[Section]:
        from reeftwin.datasets.quality import check  # It builds on this module.

        return check(self).sections()

    def save(self, folder: PathLike, force: bool = False) -> None:
        with writing(folder, force, RUN_FILE) as draft:
            self.info.write(draft / RUN_FILE)
            for stream, table in self.streams.items():
                table.to_parquet(draft / f"{stream}.parquet", index=False)


def load_run(run: Run | PathLike) -> Run:
    """Open a run's folder."""
    if isinstance(run, Run):
        return run
    folder = Path(run)
    if not folder.exists():
        raise ReeftwinError(f"{folder}: no such run")
    if not (folder / RUN_FILE).is_file():
        if within := min(folder.glob(f"*/{RUN_FILE}"), default=None):
            raise ReeftwinError(
                f"{folder}: not a run, but a folder of them, such as {within.parent}"
            )
        raise ReeftwinError(
            f"{folder}: not a run, which is a folder with {RUN_FILE}; `reeftwin import` makes one"
        )
    info = RunInfo.read(folder / RUN_FILE)
    if (folder / PARTS_FOLDER).is_dir():
        from reeftwin.datasets.parts import read_parts  # It builds on this module.

        info, streams = read_parts(folder)
    else:
        paths = (folder / f"{stream}.parquet" for stream in COLUMNS)
        streams = {path.stem: _read_stream(path) for path in paths if path.exists()}
    if not any(len(table) for table in streams.values()):
        raise ReeftwinError(f"{folder}: the run holds no samples")
    return Run(folder.resolve().name, info, streams)


def _read_stream(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(path)
    except OSError, ValueError:
        raise ReeftwinError(f"{path}: damaged, or not a Parquet file") from None
    missing = [name for name in ("time", *COLUMNS[path.stem]) if name not in table]
    if missing:
        raise ReeftwinError(f"{path}: missing column {', '.join(missing)}")
    return table


type Runs = Run | PathLike | Iterable[Run | PathLike]


def load_runs(runs: Runs) -> list[Run]:
    """Open one run or several."""
    if isinstance(runs, Run | str | os.PathLike):
        return [load_run(runs)]
    opened = [load_run(run) for run in runs]
    # Results are keyed by name, and two folders in different places can share one.
    seen: Counter[str] = Counter()
    for index, run in enumerate(opened):
        seen[run.name] += 1
        if seen[run.name] > 1:
            opened[index] = replace(run, name=f"{run.name} ({seen[run.name]})")
    return opened
