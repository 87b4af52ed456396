"""From each fault's first sign to neutral outputs and to the disarm, at full speed. Simulated.

python benchmarks/faults.py [FAULT]...    # POSIX only: it uses signals, a pty and a file limit
"""

import copy
import math
import os
import resource
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from reeftwin.hil.virtual_tank import TankSettings, spawn_tank

SETTINGS = TankSettings(seed=3, speed=3, start=(-1.5, 0, 0.75), heading=0)
STRIKING_STEP = 20
TILT = math.radians(20)  # Under the default, or the fence would end a roll first.

ON_THE_WIRE = {
    "Tracking lost": "tracking-lost",
    "QTM silent": "qtm-silent",
    "QTM disconnected": "qtm-disconnect",
    "Telemetry silent": "telemetry-silent:1.5",
    "Leak": "leak",
    "Low voltage": "low-voltage",
    "Pose jump": "pose-jump",
    "Mode change": "mode-change",
    "Outside disarm": "disarm",
    "Speed": "push:100",
    "Tilt": "tip",
}
IN_THE_CLIENT = (
    *("Non-finite action", "Exception", "Stalled policy", "Ctrl-C", "SIGTERM", "A key"),
    *("Full disk", "Fence, with no governor", "Tether turns, with no governor"),
)


@contextmanager
def watching(owner: type, name: str, seen: Callable[[Any], None]) -> Iterator[None]:
    """Pass each result of a method, or its OSError, to `seen`."""
    usual = getattr(owner, name)

    def watched(*arguments: Any) -> Any:
        try:
            result = usual(*arguments)
        except OSError as error:
            seen(error)
            raise
        seen(result)
        return result

    with patch.object(owner, name, watched):
        yield


def measure(tank: Any, policy: Any, fault: str, out: Path) -> str:
    from reeftwin.datasets.parts import PartWriter
    from reeftwin.hil import SafetyLimits, fly
    from reeftwin.hil.safety.fence import Fence

    fence, tether = fault.startswith("Fence"), fault.startswith("Tether")
    tank.restart(SETTINGS.model_copy(update={"start": (1.0, 0, 0.75)} if fence else {}))
    signs: list[float] = []
    steps, over = iter(range(10**6)), threading.Event()
    keyboard, terminal = os.openpty()
    file_limit = resource.getrlimit(resource.RLIMIT_FSIZE)

    def sign_if(seen: bool) -> None:
        if seen:
            signs.append(tank.time())

    def act(_: Any) -> Any:
        action = (0.0, 0.0, 1.0) if tether else (1.0, 0.0, 0.0)
        if next(steps) == STRIKING_STEP and not (fence or tether):
            sign_if(fault in IN_THE_CLIENT and fault != "Full disk")
            match fault:
                case "Non-finite action":
                    action = (math.nan, 0.0, 0.0)
                case "Exception":
                    raise RuntimeError("on purpose")
                case "Stalled policy":
                    over.wait()
                case "Ctrl-C" | "SIGTERM":
                    os.kill(os.getpid(), signal.SIGINT if fault == "Ctrl-C" else signal.SIGTERM)
                case "A key":
                    os.write(keyboard, b" ")
                case "Full disk":
                    resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, file_limit[1]))
                case _:
                    tank.inject(ON_THE_WIRE[fault])
        return np.array([[action]])

    scripted, limits = copy.copy(policy), SafetyLimits(tether_turns=1, tilt=TILT)
    object.__setattr__(scripted, "act", act)
    with ExitStack() as stack:
        stack.callback(over.set)
        stack.callback(os.close, keyboard)
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, file_limit)
        stack.enter_context(patch.object(sys, "stdin", stack.enter_context(os.fdopen(terminal))))
        stack.enter_context(watching(PartWriter, "append", lambda error: sign_if(bool(error))))
        if fence or tether:
            stack.enter_context(patch.object(Fence, "govern", lambda *_: None))
        if fence:
            stack.enter_context(
                watching(Fence, "spare", lambda left: sign_if(left[0] < 0 and "wall" in left[1]))
            )
        links = tank.vehicle_url, tank.mocap_address
        flight = fly(scripted, *links, tank.tank, out, limits=limits, confirm=None, force=True)

    tank.wait(5.0)  # To coast.
    trace, events = tank.trace(), tank.events()
    if fault == "Speed":
        velocity = np.gradient(trace[["x", "y", "z"]], trace.time, axis=0)
        signs += trace.time[np.linalg.norm(velocity, axis=1) > limits.speed].tolist()
    elif fault == "Tilt":
        signs += trace.time[2 * np.arcsin(np.hypot(trace.qx, trace.qy)) > limits.tilt].tolist()
    elif tether:
        turns = np.unwrap(2 * np.arctan2(trace.qz, trace.qw)) / math.tau
        signs += trace.time[np.abs(turns) > limits.tether_turns].tolist()
    else:
        signs += events.time[events.text.str.startswith("sign:")].tolist()
    thrusting = (trace.filter(like="pwm") != 1500).any(axis=1)
    sign = signs[0] if signs else math.nan
    neutral, disarmed = (trace.time[rows].max() - sign for rows in (thrusting, trace.armed))
    touched = "yes" if trace.touching.any() else "no"
    return f"| {fault} | {neutral:.2f} | {disarmed:.2f} | {touched} | {flight.ending.reason} |"


def main() -> None:
    from reeftwin.policies import train

    with spawn_tank(SETTINGS) as tank, tempfile.TemporaryDirectory() as folder:
        settings = {"healthy": 1, "seconds": 12}
        policy = train("coral", twin=tank.true_twin, steps=64, settings=settings)
        print("| Fault (simulated) | Neutral, s | Disarmed, s | Touched | The run says |")
        print("|---|---|---|---|---|")
        for fault in sys.argv[1:] or (*ON_THE_WIRE, *IN_THE_CLIENT):
            print(measure(tank, policy, fault, Path(folder) / "run"), flush=True)


if __name__ == "__main__":
    main()
