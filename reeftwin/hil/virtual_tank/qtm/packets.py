"""QTM's packets, little-endian, and its settings as XML."""

import struct
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from reeftwin.core.arrays import Floats
from reeftwin.hil.virtual_tank.qtm.cameras import Capture

HEADER = struct.Struct("<II")
COMPONENTS = {
    "3d": 1,
    "3dnolabels": 2,
    "6d": 5,
    "6deuler": 6,
    "3dres": 9,
    "3dnolabelsres": 10,
    "6dres": 11,
    "6deulerres": 12,
}


class Kind(IntEnum):
    ERROR = 0
    COMMAND = 1
    XML = 2
    DATA = 3
    NO_MORE_DATA = 4
    EVENT = 6


class Event(IntEnum):
    CONNECTED = 1
    CLOSED = 2
    CAPTURE_STARTED = 3
    CAPTURE_STOPPED = 4


def packet(kind: int, payload: bytes = b"") -> bytes:
    return HEADER.pack(HEADER.size + len(payload), kind) + payload


def text_packet(kind: Kind, text: str) -> bytes:
    return packet(kind, text.encode() + b"\0")


def event_packet(event: Event) -> bytes:
    return packet(Kind.EVENT, bytes([event]))


def data_packet(capture: Capture, components: Sequence[str]) -> bytes:
    parts = [struct.pack("<qII", capture.microseconds, capture.number, len(components))]
    for component in components:
        values = _values(capture.bodies, component)
        payload = struct.pack("<ihh", len(values), 0, 0) + values.astype("<f4").tobytes()
        parts.append(packet(COMPONENTS[component], payload))
    return packet(Kind.DATA, b"".join(parts))


def _values(bodies: Floats, component: str) -> Floats:
    if component.startswith("3d"):
        return bodies[:0]
    if "euler" in component:
        # QTM's default: R = Rx(roll) Ry(pitch) Rz(yaw).
        rotation = bodies[:, 3:12].T.reshape(3, 3, -1).swapaxes(0, 1)
        roll = np.arctan2(-rotation[1, 2], rotation[2, 2])
        pitch = np.arcsin(np.clip(rotation[0, 2], -1, 1))
        yaw = np.arctan2(-rotation[0, 1], rotation[0, 0])
        bodies = np.column_stack([bodies[:, :3], *np.degrees([roll, pitch, yaw]), bodies[:, 12]])
    return bodies if component.endswith("res") else bodies[:, :-1]


def settings_xml(
    version: str, wanted: Sequence[str], rate: int, names: Sequence[str]
) -> str | None:
    """None if it has none of the `wanted` sections."""
    cameras = "".join(
        f"<Camera><ID>{number}</ID><Model>Simulated</Model><Underwater>true</Underwater></Camera>"
        for number in range(1, 7)
    )
    bodies = "".join(
        f"<Body><Name>{name}</Name><Enabled>true</Enabled><Color R='255' G='128' B='0'/>"
        "<MaximumResidual>10</MaximumResidual><MinimumMarkersInBody>3</MinimumMarkersInBody>"
        "<BoneLengthTolerance>5</BoneLengthTolerance><Filter Preset='No filter'/><Points/>"
        "<Data_origin X='0' Y='0' Z='0' Relative_body='1'>0</Data_origin>"
        "<Data_orientation Relative_body='1'>0</Data_orientation></Body>"
        for name in names
    )
    sections = {
        "general": f"<General><Frequency>{rate}</Frequency><Capture_Time>3600</Capture_Time>"
        "<RealTime_Processing_Actions><Track6DOF>true</Track6DOF></RealTime_Processing_Actions>"
        f"<EulerAngles First='Roll' Second='Pitch' Third='Yaw'/>{cameras}</General>",
        "3d": "<The_3D><AxisUpwards>+Z</AxisUpwards><CalibrationTime/><Labels>0</Labels></The_3D>",
        "6d": f"<The_6D>{bodies}</The_6D>",
    }
    chosen = "".join(text for name, text in sections.items() if {name, "all"} & set(wanted))
    root = f"QTM_Parameters_Ver_{version}"
    return f"<{root}>{chosen}</{root}>" if chosen else None
