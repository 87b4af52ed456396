"""ArduPilot's onboard logs (`.BIN`)."""

import re
from pathlib import Path

from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.progress import progress
from reeftwin.datasets.recording import Hints, Recording
from reeftwin.datasets.telemetry import dataflash_messages
from reeftwin.datasets.telemetry.assembly import to_recording
from reeftwin.datasets.telemetry.fields import Messages, text

_FMT_RECORD = re.compile(rb"\xa3\x95\x80.{86}\xa3\x95", re.DOTALL)
_OTHER_FIRMWARE = re.compile(r"(ArduCopter|ArduPlane|ArduRover|AntennaTracker|Blimp) V\d")


def recognises(head: bytes) -> bool:
    # A telemetry log can carry pieces of a download, but it starts with a date's zero byte.
    further_on = not head.startswith(b"\0") and _FMT_RECORD.search(head) is not None
    return head.startswith(b"\xa3\x95\x80") or further_on


def read(path: Path, hints: Hints) -> Recording:
    from reeftwin.datasets.telemetry.dataflash_records import DataflashScanner  # Loads pymavlink.

    scanner = DataflashScanner(path, dataflash_messages.FIELDS)
    messages = scanner.read()
    with blaming(path), progress(f"Converting {path.name}", 3) as step:
        messages, notes = dataflash_messages.stamp(messages)
        step()
        _require_ardusub(messages)
        parameters = dataflash_messages.to_parameters(messages)
        readings = dataflash_messages.to_readings(messages, parameters)
        del messages
        step()
        return to_recording(path, readings, parameters, hints, scanner.notes() + notes)


def _require_ardusub(messages: Messages) -> None:
    for line in messages["MSG"]["Message"] if "MSG" in messages else ():
        if other := _OTHER_FIRMWARE.match(text(line)):
            raise ReeftwinError(f"written by {other[1]}, not ArduSub")
