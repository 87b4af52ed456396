"""A run while it is being recorded: each stream is a growing file of small, whole parts.

The files are Arrow streams, so a kill or a full disk costs only the part being written. They are
merged into Parquet at the end, and until then `load_run` reads them as they are. In the parts,
times are on the vehicle's boot clock and poses are in the marker body's axes.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.spatial.transform import Rotation

from reeftwin.core.arrays import Floats
from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, writing
from reeftwin.datasets.alignment import Aligned, align
from reeftwin.datasets.alignment.refine import Clock
from reeftwin.datasets.merging import Streams, in_vehicle_axes
from reeftwin.datasets.run import COLUMNS, PARTS_FOLDER, RUN_FILE, Alignment, RunInfo

KILLED = "the recorder was killed, or is still running"

_RESERVE = "reserve"  # Deleted when the disk fills, to make room for saying so.
_RESERVE_BYTES = 2**16
_ROWS_AT_ONCE = 20_000
_ALIGNED_ROWS = 30_000
_WORST_SYNC = 0.25


class PartWriter:
    def __init__(self, folder: PathLike, info: RunInfo, force: bool) -> None:
        self.folder = Path(folder)
        self.info = info.model_copy(update={"ended": KILLED})
        self._files: dict[str, tuple[Any, Any]] = {}
        with writing(folder, force, RUN_FILE) as draft:
            self.info.write(draft / RUN_FILE)
            (draft / PARTS_FOLDER).mkdir()
            (draft / PARTS_FOLDER / _RESERVE).write_bytes(bytes(_RESERVE_BYTES))

    def append(self, stream: str, table: pd.DataFrame) -> None:
        batch = pa.record_batch({name: table[name].to_numpy() for name in table})
        if stream not in self._files:
            file = pa.OSFile(str(self.folder / PARTS_FOLDER / f"{stream}.arrow"), "wb")
            self._files[stream] = file, pa.ipc.new_stream(file, batch.schema)
        self._files[stream][1].write_batch(batch)

    def update(self, **changes: Any) -> None:
        self.info = self.info.model_copy(update=changes)
        with writing(self.folder / RUN_FILE, force=True) as draft:
            self.info.write(draft)

    def finish(self, ended: str) -> None:
        """Say why the recording ended, and merge its parts. With no room to, they stay as parts."""
        for file, _ in self._files.values():
            with suppress(OSError):  # A network disk reports being full only now.
                file.close()
        (self.folder / PARTS_FOLDER / _RESERVE).unlink(missing_ok=True)
        with suppress(OSError):
            self.update(ended=ended)
            info, finished = _finishing(self.folder, self.info)
            for stream in self._files:
                _write_parquet(self.folder / f"{stream}.parquet", finished(stream))
            self.update(alignment=info.alignment, markers_unknown=info.markers_unknown)
            # In one step, so that a reader never finds only some of the parts.
            merged = (self.folder / PARTS_FOLDER).rename(self.folder / f".{PARTS_FOLDER}")
            shutil.rmtree(merged)


def read_parts(folder: Path) -> tuple[RunInfo, Streams]:
    """What `finish` would have written."""
    info, finished = _finishing(folder, RunInfo.read(folder / RUN_FILE))
    chunks = {stream: list(finished(stream)) for stream in COLUMNS}
    return info, {name: pd.concat(each, ignore_index=True) for name, each in chunks.items() if each}


def _finishing(
    folder: Path, info: RunInfo
) -> tuple[RunInfo, Callable[[str], Iterator[pd.DataFrame]]]:
    """The run's description once aligned, and a function that gives each stream in pieces."""
    firsts = {name: next(_chunks(folder, name, _ALIGNED_ROWS), None) for name in COLUMNS}
    beginnings = {name: table for name, table in firsts.items() if table is not None}
    found = _alignment(beginnings, info)
    shift = found.clock.offset if found else 0.0
    shifts = {"pose": shift, "objects": shift}
    start = min(
        (t["time"].iloc[0] - shifts.get(name, 0) for name, t in beginnings.items()), default=0
    )

    def finished(stream: str) -> Iterator[pd.DataFrame]:
        for table in _chunks(folder, stream, _ROWS_AT_ONCE):
            if stream == "pose" and found:
                table = in_vehicle_axes({"pose": table}, found.markers_to_vehicle)["pose"]
            yield table.assign(time=table["time"] - shifts.get(stream, 0) - start)

    if found is None:
        return info.model_copy(update={"markers_unknown": True}), finished
    times, raw_times = np.array(list(_first_measurement(folder))).T
    offsets = raw_times - times + shift
    alignment = Alignment(
        clock_offset=np.interp(times[[0, -1]].mean(), times, offsets),
        clock_drift_ppm=1e6 * (offsets[-1] - offsets[0]) / max(np.ptp(times), 1.0),
        marker_rotation=found.angles,
        world=info.alignment.world if info.alignment else "z-up",
    )
    return info.model_copy(update={"alignment": alignment}), finished


def _first_measurement(folder: Path) -> Iterator[Floats]:
    """Some poses' times on both clocks, up to where motion capture's first starts again."""
    last: Floats | None = None
    for table in _chunks(folder, "pose", _ROWS_AT_ONCE):
        rows = table[["time", "raw_time"]].to_numpy()
        rows = rows if last is None else np.vstack([last, rows])
        leaps = np.flatnonzero(np.abs(np.diff(rows[:, 1] - rows[:, 0])) > _WORST_SYNC)
        last = rows[leaps[0] if len(leaps) else -1]
        yield from (rows[0], last)
        if len(leaps):
            return


def _alignment(streams: Streams, info: RunInfo) -> Aligned | None:
    """The links' clocks agree only as well as their delays are known. Motion does better."""
    if "pose" not in streams:
        return None
    with suppress(ReeftwinError):
        found = align(streams, streams["pose"], info.vehicle_parameters)
        if abs(found.clock.offset) < _WORST_SYNC:
            return found
    if info.alignment is None:
        return None
    rotation = Rotation.from_euler("xyz", info.alignment.marker_rotation, degrees=True)
    return Aligned(Clock(0.0, 0.0), rotation, None)


def _chunks(folder: Path, stream: str, rows: int) -> Iterator[pd.DataFrame]:
    batches, count = [], 0
    # A stream may be absent, or end in the middle of a part.
    with (
        suppress(OSError, pa.ArrowInvalid),
        pa.OSFile(str(folder / PARTS_FOLDER / f"{stream}.arrow")) as file,
    ):
        for batch in pa.ipc.open_stream(file):
            batches.append(batch)
            count += len(batch)
            if count >= rows:
                yield pa.Table.from_batches(batches).to_pandas()
                batches, count = [], 0
    if count:
        yield pa.Table.from_batches(batches).to_pandas()


def _write_parquet(path: Path, chunks: Iterator[pd.DataFrame]) -> None:
    tables = (pa.Table.from_pandas(chunk, preserve_index=False) for chunk in chunks)
    if (first := next(tables, None)) is None:
        return
    with writing(path, force=True) as draft, pq.ParquetWriter(draft, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
