"""Small `.tlog` and `.BIN` files, packed by pymavlink and `struct`."""

import struct

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as dialect
from scipy.spatial.transform import Rotation

from reeftwin.datasets.column_map import ColumnMap
from reeftwin.datasets.recording import Hints
from reeftwin.datasets.run import COLUMNS

DATE = 1.7e9
FLIP = np.array([1, -1, -1])


def parameters_of(frame=2, reversed_motors=()):
    directions = {f"MOT_{n}_DIRECTION": -1 if n in reversed_motors else 1 for n in range(1, 9)}
    return {"FRAME_CONFIG": frame} | directions


def values(recording, stream):
    return recording.streams[stream][list(COLUMNS[stream])].to_numpy()


def times(recording, stream, column="time"):
    return recording.streams[stream][column].to_numpy()


def noted(recording, words):
    return any(words in note for note in recording.notes)


def rotations(recording):
    return Rotation.from_quat(values(recording, "attitude"), scalar_first=True)


def our_rotations(roll_pitch_yaw):
    """Turning both frames about x negates pitch and yaw."""
    return Rotation.from_euler("xyz", np.array(roll_pitch_yaw) * FLIP)


class Log:
    def __init__(self, importer):
        self.importer, self.records = importer, []

    def __bytes__(self):
        return b"".join(self.records)

    def read(self, folder, size=None, **column_map):
        path = folder / "log"
        path.write_bytes(bytes(self)[:size])
        return self.importer.read(path, Hints(ColumnMap(**column_map)))


class Tlog(Log):
    """Times are seconds since boot, and the vehicle booted at `booted` on the recorder's clock."""

    def __init__(self, importer, parameters=None, start=0.0, wire="2"):
        super().__init__(importer)
        self.booted, self.wire = DATE, wire
        if parameters is not None:
            self.heartbeat(start)
            self.parameters(start, parameters)

    def send(self, time, name, sender=(1, 1), delay=0.0, **fields):
        kind = getattr(dialect, f"MAVLink_{name.lower()}_message")
        lengths = dict(zip(kind.ordered_fieldnames, kind.lengths, strict=True))
        blank = {field: 0 if length == 1 else [0] * length for field, length in lengths.items()}
        clocks = {"time_boot_ms": round(time * 1e3), "time_usec": round(time * 1e6)}
        if name == "SERVO_OUTPUT_RAW":
            clocks["time_usec"] %= 2**32
        message = kind(**blank | {key: clocks[key] for key in clocks.keys() & blank} | fields)
        link = dialect.MAVLink(None, *sender)
        if self.wire == "signed":
            link.signing.secret_key, link.signing.sign_outgoing = bytes(range(32)), True
        frame = bytearray(message.pack(link, force_mavlink1=self.wire == "1"))
        self.records.append(round((self.booted + time + delay) * 1e6).to_bytes(8) + frame)

    def heartbeat(self, time, armed=False, mode=19, **fields):
        defaults = {"type": 12, "autopilot": 3, "base_mode": 81 + 128 * armed, "custom_mode": mode}
        self.send(time, "HEARTBEAT", **defaults | fields)

    def parameters(self, time, parameters, **options):
        for name, value in parameters.items():
            self.send(time, "PARAM_VALUE", param_id=name.encode(), param_value=value, **options)

    def pwm(self, time, outputs=(1500,) * 8, **fields):
        fields |= {f"servo{n}_raw": int(value) for n, value in enumerate(outputs, 1)}
        self.send(time, "SERVO_OUTPUT_RAW", **fields)

    def channels(self, time, channels):
        fields = {f"chan{n}_raw": int(value) for n, value in enumerate(channels, 1)}
        self.send(time, "RC_CHANNELS", **fields)

    def attitude(self, time, roll=0.0, pitch=0.0, yaw=0.0, **options):
        self.send(time, "ATTITUDE", roll=roll, pitch=pitch, yaw=yaw, **options)


_CHANNELS = ",".join(f"C{n}" for n in range(1, 15))
FORMATS = {
    "PARM": ("QNf", "<Q16sf", "TimeUS,Name,Value"),
    "RCOU": ("Q" + "H" * 14, "<Q14H", f"TimeUS,{_CHANNELS}"),
    "RCIN": ("Q" + "H" * 14, "<Q14H", f"TimeUS,{_CHANNELS}"),
    "ATT": ("QccC", "<QhhH", "TimeUS,Roll,Pitch,Yaw"),
    "IMU": ("QBffffff", "<QB6f", "TimeUS,I,GyrX,GyrY,GyrZ,AccX,AccY,AccZ"),
    "BAT": ("QBf", "<QBf", "TimeUS,Inst,Volt"),
    "CTUN": ("Qf", "<Qf", "TimeUS,Alt"),
    "MODE": ("QMB", "<QbB", "TimeUS,Mode,ModeNum"),
    "ARM": ("QB", "<QB", "TimeUS,ArmState"),
    "EV": ("QB", "<QB", "TimeUS,Id"),
    "MSG": ("QZ", "<Q64s", "TimeUS,Message"),
}


class Bin(Log):
    def __init__(self, importer, parameters=None, **formats):
        super().__init__(importer)
        self.formats, self.numbers = FORMATS | formats, {}
        for name, value in (parameters or {}).items():
            self.write("PARM", 0, name.encode(), value)

    def write(self, name, time, *fields):
        codes, packing, columns = self.formats[name]
        if name not in self.numbers:
            self.numbers[name] = list(self.formats).index(name)
            texts = (text.encode() for text in (name, codes, columns))
            size = 3 + struct.calcsize(packing)
            described = struct.pack("<BB4s16s64s", self.numbers[name], size, *texts)
            self.records.append(b"\xa3\x95\x80" + described)
        payload = struct.pack(packing, round(time * 1e6), *fields)
        self.records.append(bytes([0xA3, 0x95, self.numbers[name]]) + payload)

    def pwm(self, time, outputs=(1500,) * 8):
        self.write("RCOU", time, *outputs, *[0] * (14 - len(outputs)))
