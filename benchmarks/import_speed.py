"""Importing a tlog: beside a plain `recv_match` loop, and as logs grow long.

python benchmarks/import_speed.py DATA [HOURS...]

DATA is the folder of public logs. Peak memory is measured on Linux and macOS only.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as dialect

from reeftwin.datasets import import_run
from reeftwin.datasets.telemetry.mavlink_frames import checksums

ROUNDS = 5
PAYLOAD = 8 + dialect.HEADER_LEN_V2
TIME_BYTES = 12  # A message's times end within this much of its payload.

# A process inherits its parent's peak memory, so a small one stands between.
MEASURE = """
import subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds, peak = time.perf_counter() - start, "nan"
if sys.platform != "win32":
    import resource
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
print(seconds, peak)
"""

PLAIN_SCRIPT = """
import sys
from pymavlink import mavutil
log = mavutil.mavlink_connection(sys.argv[1])
while log.recv_match() is not None:
    pass
"""


def plain_loop(path: Path) -> None:
    log = mavutil.mavlink_connection(str(path))
    while log.recv_match() is not None:
        pass
    log.close()


def compare(path: Path, out: Path) -> None:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        import_run(path, out, force=True)
        middle = time.perf_counter()
        plain_loop(path)
        ours.append(middle - start)
        theirs.append(time.perf_counter() - middle)
    print(
        f"{path.name:11} import_run {statistics.median(ours):.3f} s, "
        f"recv_match {statistics.median(theirs):.3f} s, "
        f"ratio {np.median(np.divide(ours, theirs)):.2f}"
    )
    ours, theirs = np.transpose(
        [(command(path, out)[0], process("-c", PLAIN_SCRIPT, path)[0]) for _ in range(ROUNDS)]
    )
    print(
        f"{'':11} command    {np.median(ours):.3f} s, as a script {np.median(theirs):.3f} s, "
        f"ratio {np.median(ours / theirs):.2f}"
    )


def lengthen(source: Path, path: Path, hours: float) -> None:
    """Repeat a MAVLink 2 log, moving its clocks on each time."""
    log = mavutil.mavlink_connection(str(source))
    records, kinds, size = [], {}, 0
    while (message := log.recv_match()) is not None:
        frame = bytearray(message.get_msgbuf())
        # Restore the trailing zeros that MAVLink 2 drops, where the time may grow into them.
        zeros = max(min(message.unpacker.size, TIME_BYTES) - frame[1], 0)
        frame[1] += zeros
        frame[-2:-2] = bytes(zeros)
        records.append(round(message._timestamp * 1e6).to_bytes(8) + frame)
        kinds.setdefault((type(message), len(records[-1])), []).append(size)
        size += len(records[-1])
    log.close()
    period = (int.from_bytes(records[-1][:8]) - int.from_bytes(records[0][:8])) // 1000 + 1  # ms
    data = np.frombuffer(b"".join(records), np.uint8).copy()

    def advance(rows: np.ndarray, at: int, code: str, amount: int) -> None:
        field = rows[:, at : at + np.dtype(code).itemsize].view(code)
        field += field.dtype.type(amount)

    with path.open("wb") as file:
        for _ in range(round(hours * 3.6e6 / period)):
            for (kind, length), starts in kinds.items():
                places = np.add.outer(starts, np.arange(length))
                rows = data[places]
                advance(rows, 0, ">u8", period * 1000)
                at = PAYLOAD + 8 * (kind.msgname == "SYSTEM_TIME")
                code = "<u8" if kind.unpacker.format[1] == "Q" else "<u4"
                if "time_boot_ms" in kind.fieldnames:
                    advance(rows, at, "<u4", period)
                elif kind.msgname in ("SERVO_OUTPUT_RAW", "RAW_IMU"):
                    advance(rows, at, code, period * 1000)
                covered = np.insert(rows[:, 9:-2], length - 11, kind.crc_extra, axis=1)
                rows[:, -2:] = checksums(covered).astype("<u2")[:, None].view(np.uint8)
                data[places] = rows
            file.write(data)


def command(path: Path, out: Path) -> tuple[float, float]:
    return process("-m", "reeftwin", "import", path, "--out", out, "--force")


def process(*arguments: str | Path) -> tuple[float, float]:
    """Seconds and peak GB of Python with these arguments."""
    result = subprocess.check_output([sys.executable, "-c", MEASURE, sys.executable, *arguments])
    seconds, peak = map(float, result.split())
    return seconds, peak / 1e9


def main(data: Path, lengths: list[float]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        out, long = Path(folder, "run"), Path(folder, "long.tlog")
        for path in sorted(data.glob("ardusub-*/*.tlog")):
            compare(path, out)
        for hours in lengths:
            lengthen(data / "ardusub-sitl" / "dive.tlog", long, hours)
            seconds, peak = command(long, out)
            size = long.stat().st_size / 1e6
            line = f"{hours:4g} h, {size:4.0f} MB: command {seconds:.1f} s, {peak:.2f} GB"
            if hours == min(lengths):
                start = time.perf_counter()
                plain_loop(long)
                line += f"; recv_match {time.perf_counter() - start:.1f} s"
            print(line)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    main(Path(sys.argv[1]), [float(hours) for hours in sys.argv[2:]] or [1, 10])
