"""`kill -9` at random moments of the loop in the virtual tank. Simulated.

    python benchmarks/loop_kills.py OUT [KILLS]

Each kill comes a random time after the loop has written its first line, and is followed by the same
command. The rounds are short, so that the kills fall on every step of several.
"""

import random
import subprocess
import sys
from pathlib import Path

from reeftwin.core.files import sha256
from reeftwin.datasets import load_run
from reeftwin.policies import load_policy
from reeftwin.twin import load_twin
from reeftwin.twin.plan import load_plan
from reeftwin.workflows import status

PROJECT = """
virtual_tank = { seed = 21, speed = 3 }
record = { seconds = 21, check_seconds = 15 }
identify = { trials = 6 }
train = { task = "coral", steps = 60_000, settings = { seconds = 15 } }
stop = { patience = 99 }
"""
LONGEST_WAIT = 22.0
OPENERS = {
    "twins/*.json": load_twin,
    "plans/*.json": load_plan,
    "policies/round-??": load_policy,
    "runs/round-*": load_run,
}


def results(folder: Path) -> dict[Path, str]:
    """Open each, and hash its files. A recording that was killed at once may have no samples."""
    hashes = {}
    for pattern, opener in OPENERS.items():
        for path in folder.glob(pattern):
            if (
                opener is not load_run
                or any(f.stat().st_size for f in path.glob("*/*.arrow"))
                or any(path.glob("*.parquet"))
            ):
                opener(path)
            hashes |= {file: sha256(file) for file in (path, *path.rglob("*")) if file.is_file()}
    return hashes


def main(folder: Path, kills: int) -> None:
    folder.mkdir(parents=True)
    (folder / "PROJECT.toml").write_text(PROJECT)
    command, rng, before = [sys.executable, "-m", "reeftwin", "loop", folder], random.Random(0), {}
    for kill in range(kills):
        with subprocess.Popen(
            [*command, "--rounds", "99"], stderr=subprocess.PIPE, text=True
        ) as loop:
            lines = [loop.stderr.readline()]
            try:
                loop.wait(rng.uniform(0, LONGEST_WAIT))
            except subprocess.TimeoutExpired:
                loop.kill()
            else:
                sys.exit(f"It ended by itself: {lines[0]}{loop.stderr.read()}")
            lines += loop.stderr.readlines()
        now = results(folder)
        assert before.items() <= now.items(), set(before.items()) - set(now.items())
        before = now
        print(
            f"{kill + 1}: {len(now)} files whole, killed after: {lines[-1][:70].strip()}",
            flush=True,
        )
    subprocess.run([*command, "--rounds", "1"], check=True)
    assert before.items() <= results(folder).items() and not status(folder).ledger.unfinished
    print(f"All {kills} resumed, with nothing lost or changed")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 20)
