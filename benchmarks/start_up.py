"""`reeftwin --help`, beside Python importing typer alone. Medians of alternating runs."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

COMMANDS = {
    "reeftwin --help": [Path(sys.executable).with_name("reeftwin"), "--help"],
    "import typer": [sys.executable, "-c", "import typer"],
}


def seconds(command: list) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    rounds = [[seconds(command) for command in COMMANDS.values()] for _ in range(31)]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    print(f"{1000 * ours:.0f} ms against {1000 * bare:.0f} ms: a ratio of {ours / bare:.2f}")
