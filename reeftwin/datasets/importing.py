"""Making one run from the files of one dive."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from reeftwin.core.errors import ReeftwinError
from reeftwin.core.files import PathLike, Provenance, check_output, sha256
from reeftwin.core.frames import WORLDS
from reeftwin.core.progress import progress
from reeftwin.datasets.column_map import ColumnMap
from reeftwin.datasets.importers import files_of, importer_for
from reeftwin.datasets.merging import Known, merge
from reeftwin.datasets.recording import Hints, Recording
from reeftwin.datasets.run import RUN_FILE, Alignment, Run, RunInfo


def import_run(
    files: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    map: ColumnMap | PathLike | None = None,
    body: str | None = None,
    world: str | None = None,
    offset: float | None = None,
    marker_rotation: tuple[float, float, float] | None = None,
    configuration: str | None = None,
    force: bool = False,
) -> Run:
    """Read one dive's files, and save them as the run `out`.

    `map` describes tables with other columns, units or frames than ours, and `body` names the
    vehicle among tracked bodies. A vehicle's log and motion capture are aligned by their motion;
    `world` (such as "y-up"), `offset` (s) and `marker_rotation` (degrees) give what it can't show.
    `configuration` names the payload, ballast and markers.

    An existing run is replaced only with `force`. Bad input raises `ReeftwinError`, and nothing is
    written.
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

    if world is not None and world not in WORLDS:
        raise ReeftwinError(f"world is {world!r}; choose from {', '.join(WORLDS)}")
    if not all(math.isfinite(value) for value in (offset or 0, *(marker_rotation or ()))):
        raise ReeftwinError("the offset and the marker rotation must be finite")

    importers = [importer_for(path) for path in paths]
    hints = Hints(column_map, body)
    recordings = [read(path, hints) for read, path in zip(importers, paths, strict=True)]
    _require_distinct_streams(recordings)
    if all(recording.source == "table" for recording in recordings):
        _require_needed_streams(recordings, column_map)
    with progress(f"Making {Path(out).name}", 3) as step:
        step(0, "aligning")
        streams, alignment = merge(recordings, Known(offset, marker_rotation, world))
        step(1, "hashing")
        info = _info(recordings, alignment, inputs, configuration)
        run = Run(Path(out).resolve().name, info, streams)
        step(1, "saving")
        run.save(out, force)
    return run


def _info(
    recordings: list[Recording],
    alignment: Alignment | None,
    inputs: list[Path],
    configuration: str | None,
) -> RunInfo:
    return RunInfo(
        made_by=Provenance(command="import", inputs=_hashes(inputs)),
        frame=next((each.frame for each in recordings if each.frame), "heavy"),
        body=next((each.body for each in recordings if each.body), None),
        configuration=configuration,
        alignment=alignment,
        notes=tuple(f"{each.path.name}: {note}" for each in recordings for note in each.notes),
        vehicle_parameters={
            name: value
            for each in recordings
            for name, value in each.vehicle_parameters.items()
            if math.isfinite(value)
        },
    )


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


def _hashes(paths: list[Path]) -> dict[str, str]:
    files = [file for path in paths for file in files_of(path)]
    names_differ = len({file.name for file in files}) == len(files)
    return {file.name if names_differ else file.as_posix(): sha256(file) for file in files}
