"""Making one run from the files of one dive."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Provenance, check_output, sha256
from reeftwin.datasets.column_map import ColumnMap
from reeftwin.datasets.importers import importer_for
from reeftwin.datasets.recording import Hints, Recording
from reeftwin.datasets.run import RUN_FILE, Run, RunInfo


def import_run(
    files: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    map: ColumnMap | PathLike | None = None,
    force: bool = False,
) -> Run:
    """Read one dive's files, which share a clock, and save them as the run `out`.

    `map` describes tables with other columns, units or frames than ours. An existing run is
    replaced only with `force`. Bad input raises `ReeftwinError`, and nothing is written.
    """
    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not paths:
        raise ReeftwinError(f"{out}: no files to import")
    if map is None or isinstance(map, ColumnMap):
        column_map, inputs = map or ColumnMap(), paths
    else:
        column_map, inputs = ColumnMap.from_toml(map), [*paths, Path(map)]
    check_output(out, force, RUN_FILE)
    _require_outside(inputs, Path(out))

    importers = [importer_for(path) for path in paths]
    recordings = [
        read(path, Hints(column_map)) for read, path in zip(importers, paths, strict=True)
    ]
    _require_distinct_streams(recordings)
    _require_needed_streams(recordings, column_map)
    _require_overlap(recordings)

    info = RunInfo.model_validate({"made_by": Provenance(command="import", inputs=_hashes(inputs))})
    run = Run(Path(out).resolve().name, info, _on_one_clock(recordings))
    run.save(out, force)
    return run


def _require_outside(inputs: list[Path], out: Path) -> None:
    for path in inputs:
        if path.resolve().is_relative_to(out.resolve()):
            raise ReeftwinError(f"{path}: replacing {out} would delete it; choose another --out")


def _require_distinct_streams(recordings: list[Recording]) -> None:
    sources: dict[str, Recording] = {}
    for recording in recordings:
        for stream in recording.streams:
            if sources.setdefault(stream, recording) is not recording:
                raise ReeftwinError(
                    f"{recording.path}: gives {stream}, and so does {sources[stream].path}; "
                    "import each dive as a run of its own"
                )


def _require_needed_streams(recordings: list[Recording], column_map: ColumnMap) -> None:
    files = ", ".join(str(recording.path) for recording in recordings)
    found = {stream for recording in recordings for stream in recording.streams}
    for stream, quantities in column_map.streams.items():
        if stream not in found and (stream == "pose" or column_map.columns.keys() & quantities):
            columns = ", ".join(map(column_map.column, quantities))
            raise ReeftwinError(f"{files}: no {stream}: missing or empty column {columns}")
    if not found & {"pwm", "sticks"}:
        raise ReeftwinError(
            f"{files}: no commands: missing or empty columns pwm1..pwm8 or "
            "stick_forward..stick_yaw; add the file that has them, or name them with --map"
        )


def _require_overlap(recordings: list[Recording]) -> None:
    first_to_end = min(recordings, key=lambda recording: recording.end)
    last_to_start = max(recordings, key=lambda recording: recording.start)
    if last_to_start.start > first_to_end.end:
        raise ReeftwinError(
            f"{last_to_start.path}: starts {float(last_to_start.start - first_to_end.end):.6g} s "
            f"after {first_to_end.path} ends; the files of a run must share a clock"
        )


def _on_one_clock(recordings: list[Recording]) -> dict[str, pd.DataFrame]:
    start = min(recording.start for recording in recordings)
    return {
        stream: table.assign(time=table["time"] + float(recording.origin - start))
        for recording in recordings
        for stream, table in recording.streams.items()
    }


def _hashes(paths: list[Path]) -> dict[str, str]:
    names_differ = len({path.name for path in paths}) == len(paths)
    return {path.name if names_differ else path.as_posix(): sha256(path) for path in paths}
