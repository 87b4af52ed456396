"""Qualisys Track Manager's 6DOF TSV export, on QTM's own clock and along its own axes."""

import csv
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from reeftwin.core.arrays import Floats, Ints
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.progress import progress
from reeftwin.datasets.importers.qtm_layout import Layout, find_layout, is_export
from reeftwin.datasets.importers.qtm_rows import Block, read_blocks
from reeftwin.datasets.limits import check_size
from reeftwin.datasets.recording import Hints, Recording
from reeftwin.datasets.run import COLUMNS
from reeftwin.datasets.tables.cells import first
from reeftwin.datasets.tables.text import head_text, open_text

_SETTINGS = "<QTM_Parameters"
_SETTINGS_WITHIN = 200  # characters


def recognises(head: bytes) -> bool:
    text = head_text(head)
    return "\0" not in text and (_SETTINGS in text[:_SETTINGS_WITHIN] or is_export(text))


def read(path: Path, hints: Hints) -> Recording:
    try:
        with blaming(path):
            layout = _read_layout(path)
            vehicle = _choose_body(layout.bodies, hints.body)
        blocks = _read_frames(path, layout)
    except (OSError, csv.Error, pa.ArrowException) as error:
        cause = str(error).splitlines()[0]
        raise ReeftwinError(f"{path}: damaged, or not a QTM export: {cause}") from None

    cut_off = blocks[-1].cut_off
    lines = np.concatenate([block.lines for block in blocks])
    clock = np.concatenate([block.clock for block in blocks])
    poses = np.concatenate([block.poses for block in blocks])
    del blocks
    name = layout.bodies[vehicle]
    with blaming(path):
        if np.isnan(poses[:, vehicle, 0]).all():
            raise ReeftwinError(f"no whole frame has a pose of {name!r}")
        time = _time(layout, clock, lines, hints.column_map.rate)

    streams = {"pose": _table(time, poses[:, vehicle])}
    if others := [body for body in layout.bodies if body != name]:
        objects = _table(time.repeat(len(others)), np.delete(poses, vehicle, axis=1))
        objects["name"] = pd.array(others, dtype="str").take(np.arange(len(objects)) % len(others))
        streams["objects"] = objects
    notes = (*_count_notes(layout, len(time), cut_off), *_settings_notes(layout, vehicle))
    return Recording(path, Fraction(0), streams, "motion capture", body=name, notes=notes)


def _read_layout(path: Path) -> Layout:
    with open_text(path) as text:
        if _SETTINGS in text.read(_SETTINGS_WITHIN):
            raise ReeftwinError(
                "QTM's settings, which hold no measurements; "
                "in QTM, export the capture as TSV with the data type 6D"
            )
    with open_text(path) as text:
        return find_layout(text)


def _choose_body(bodies: list[str], wanted: str | None) -> int:
    listed = ", ".join(map(repr, bodies))
    if wanted is None:
        if len(bodies) > 1:
            raise ReeftwinError(f"it tracks {listed}; say which is the vehicle with --body")
        return 0
    matches = [body for body in bodies if body == wanted]
    matches = matches or [body for body in bodies if body.casefold() == wanted.strip().casefold()]
    if len(matches) != 1:
        raise ReeftwinError(f"no body is named {wanted!r}; with --body, choose from {listed}")
    return bodies.index(matches[0])


def _read_frames(path: Path, layout: Layout) -> list[Block]:
    blocks: list[Block] = []
    rows = 0
    with open_text(path) as text, progress(f"Reading {path.name}", path.stat().st_size) as advance:
        reader = read_blocks(text, layout)
        while True:
            with blaming(path):
                block = next(reader, None)
            if block is None:
                return blocks
            blocks.append(block)
            rows += len(block.lines) * len(layout.bodies)
            check_size(path, rows=rows)
            advance(block.characters)


def _time(layout: Layout, clock: Floats, lines: Ints, rate: float | None) -> Floats:
    """Seconds from the capture's first frame, which QTM numbers 1."""
    if (row := first(~np.isfinite(clock.sum(axis=1)))) is not None:
        raise ReeftwinError(f"line {lines[row]}: the frame has no number or no time")
    frequency = layout.number("FREQUENCY") or rate
    frame, time = _frame_and_time(layout, clock)
    # A spreadsheet may have rounded the times, but not the frame numbers.
    if time is None or (frame is not None and frequency and (np.diff(time) == 0).any()):
        if not frequency or frequency < 0:
            raise ReeftwinError(
                "neither a Time column nor a FREQUENCY; export with time data or the header, "
                "or give the rate in a --map"
            )
        if frame is None:
            _require_no_empty_lines(layout, lines)
            frame = np.arange(1.0, len(lines) + 1)
        time = (frame - 1) / frequency
    if (row := first(np.diff(time) <= 0)) is not None:
        raise ReeftwinError(
            f"line {lines[row + 1]}: time doesn't advance, from {time[row]:.10g} to "
            f"{time[row + 1]:.10g} s; import each capture as QTM exported it"
        )
    return time


def _frame_and_time(layout: Layout, clock: Floats) -> tuple[Floats | None, Floats | None]:
    if layout.clock_cells != 1:
        return (clock[:, 0], clock[:, 1]) if layout.clock_cells else (None, None)
    values = clock[:, 0]
    title = layout.titles[0].casefold() if layout.titles else ""
    counts = title == "frame" or (title != "time" and (values % 1 == 0).all() and values[0] > 0)
    return (values, None) if counts else (None, values)


def _require_no_empty_lines(layout: Layout, lines: Ints) -> None:
    row = first(np.diff(lines, prepend=layout.header_lines) > 1)
    if row is not None and layout.number("NO_OF_FRAMES") != len(lines):
        raise ReeftwinError(
            f"line {lines[row] - 1}: with no Frame or Time column, an empty line could be a lost "
            "frame or none; export with time data"
        )


def _table(time: Floats, poses: Floats) -> pd.DataFrame:
    table = pd.DataFrame(poses.reshape(len(time), -1), columns=list(COLUMNS["pose"]))
    table.insert(0, "time", time)
    table["raw_time"] = time
    return table


def _count_notes(layout: Layout, frames: int, cut_off: bool) -> list[str]:
    notes = ["The last frame is cut off, and was left out."] if cut_off else []
    stated = layout.number("NO_OF_FRAMES")
    if stated is not None and stated != frames:
        notes.append(f"The header states {stated:,.0f} frames, but the file has {frames:,}.")
    return notes


def _settings_notes(layout: Layout, vehicle: int) -> list[str]:
    def settings(key: str) -> dict[str, str]:
        values = layout.header.get(key, [])
        return {body: value for body, value in zip(layout.bodies, values, strict=False) if value}

    notes = []
    name = layout.bodies[vehicle]
    if (preset := settings("BODY_FILTERS").get(name, "No filter")).casefold() != "no filter":
        notes.append(
            f"QTM smoothed {name!r} with the filter {preset!r}, which adds lag; "
            "reprocess with 'No filter' if you can."
        )
    for key, quantity in (("TRANSLATION_ORIGIN", "position"), ("ROTATION_ORIGIN", "attitude")):
        notes += [
            f"The {quantity} of {body!r} has the origin {origin!r}, not QTM's global frame; "
            "it is right only if that origin is fixed and level."
            for body, origin in settings(key).items()
            if origin.casefold() != "global"
        ]
    return notes
