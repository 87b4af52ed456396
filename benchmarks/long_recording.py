"""An hour's recording from the virtual tank: lost samples, and memory as it goes. Simulated.

python benchmarks/long_recording.py    # Linux only: it reads /proc
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from reeftwin.hil.virtual_tank import TankSettings, spawn_tank

SECONDS, SPEED = 3600, 10


def megabytes(process: subprocess.Popen) -> float:
    found = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) / 1000 if found else np.nan


def main() -> None:
    from reeftwin.datasets import load_run

    # The tank loses no frames itself here, so any gap is the recorder's. Its clock wraps midway.
    settings = TankSettings(speed=SPEED, lost_share=0, boot_time=2500)
    with spawn_tank(settings) as tank, tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "run"
        links = f"--vehicle={tank.vehicle_url}", f"--mocap={tank.mocap_address}"
        command = [sys.executable, "-m", "reeftwin", "record", *links, f"--out={out}"]
        process = subprocess.Popen([*command, f"--seconds={SECONDS}"], stderr=subprocess.DEVNULL)
        start, memory = tank.time(), []
        while process.poll() is None:
            memory.append((tank.time() - start, megabytes(process)))
            time.sleep(0.2)
        run = load_run(out)
    seconds, used = np.transpose(memory)
    for minute in (5, 15, 30, 45, 59):
        print(f"minute {minute}: {np.interp(60 * minute, seconds, used):.0f} MB")
    print(f"peak, while merging the parts: {np.nanmax(used):.0f} MB")
    for stream in ("pose", "pwm", "imu", "attitude", "sticks"):
        steps = np.diff(run.streams[stream]["raw_time"])
        missing = int(np.sum(np.maximum(np.round(steps / np.median(steps)) - 1, 0)))
        print(f"{stream}: {len(steps) + 1:,} samples over {steps.sum():.0f} s, {missing} missing")


if __name__ == "__main__":
    main()
