"""MAVLink telemetry logs (`.tlog`)."""

from collections import Counter
from pathlib import Path

import numpy as np

from reeftwin.core.arrays import Ints
from reeftwin.core.errors import ReeftwinError, blaming
from reeftwin.core.progress import progress
from reeftwin.datasets.recording import Hints, Recording
from reeftwin.datasets.telemetry.assembly import to_recording
from reeftwin.datasets.telemetry.fields import Fields, Messages, count, select


def recognises(head: bytes) -> bool:
    # Text has no NUL, and so is spared loading pymavlink.
    if b"\0" not in head:
        return False
    from reeftwin.datasets.telemetry.mavlink_frames import holds_record

    return holds_record(head)


def read(path: Path, hints: Hints) -> Recording:
    from reeftwin.datasets.telemetry import mavlink_messages
    from reeftwin.datasets.telemetry.mavlink_frames import TlogScanner

    scanner = TlogScanner(path, mavlink_messages.FIELDS)
    messages = scanner.read()
    with blaming(path), progress(f"Converting {path.name}", 4) as step:
        messages, sender_notes = _autopilots_own(messages)
        step()
        messages, clock_notes = mavlink_messages.stamp(messages)
        step()
        readings = mavlink_messages.to_readings(messages)
        parameters = mavlink_messages.to_parameters(messages)
        del messages
        step()
        notes = scanner.notes() + sender_notes + clock_notes
        return to_recording(path, readings, parameters, hints, notes)


def _autopilots_own(messages: Messages) -> tuple[dict[str, Fields], list[str]]:
    """Cameras, companion computers and ground stations send some of the same messages."""
    from pymavlink.dialects.v20 import ardupilotmega as dialect

    traffic: Counter[int] = Counter()
    for fields in messages.values():
        senders, counts = np.unique(_senders(fields), return_counts=True)
        traffic.update(dict(zip(senders.tolist(), counts.tolist(), strict=True)))

    candidates = {sender for sender in traffic if sender % 256 == dialect.MAV_COMP_ID_AUTOPILOT1}
    if beats := messages.get("HEARTBEAT"):
        autopilot = beats["autopilot"] != dialect.MAV_AUTOPILOT_INVALID
        ardusub = beats["autopilot"] == dialect.MAV_AUTOPILOT_ARDUPILOTMEGA
        ardusub &= beats["type"] == dialect.MAV_TYPE_SUBMARINE
        if ardusub.any():
            candidates = set(_senders(beats)[ardusub].tolist())
        elif (autopilot & (beats["component"] == dialect.MAV_COMP_ID_AUTOPILOT1)).any():
            raise ReeftwinError("its autopilot is not ArduSub, by its HEARTBEAT")
        else:
            candidates -= set(_senders(beats)[~autopilot].tolist())
    if not candidates:
        raise ReeftwinError("holds no whole messages from an autopilot")

    chosen = max(sorted(candidates), key=traffic.__getitem__)
    notes = []
    if len(candidates) > 1:
        systems = ", ".join(str(sender // 256) for sender in sorted(candidates))
        notes.append(
            f"The log has several vehicles (systems {systems}); "
            f"system {chosen // 256}, which sent the most, was read."
        )
    own = {name: select(fields, _senders(fields) == chosen) for name, fields in messages.items()}
    return {name: fields for name, fields in own.items() if count(fields)}, notes


def _senders(fields: Fields) -> Ints:
    return fields["system"].astype(np.uint16) * 256 + fields["component"]
