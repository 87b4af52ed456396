"""Import, identify and measure the public OSL and KTH logs; train and evaluate on the OSL twin.

    python benchmarks/real_logs.py DATA OUT

DATA holds `osl/run01.csv.gz` to `run12.csv.gz` and `kth/run-*.csv`. Every step is a command.
"""

import subprocess
import sys
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
VALIDATION = {"run04", "run05", "run11", "run12", "run-114603"}


def reeftwin(*arguments: object) -> None:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "reeftwin", *map(str, arguments)], check=True)
    print(f"-- {arguments[0]} took {time.perf_counter() - start:.1f} s\n", flush=True)


def main(data: Path, out: Path) -> None:
    for source in ("osl", "kth"):
        runs = []
        for log in sorted((data / source).glob("run*")):
            runs.append(out / log.name.partition(".")[0])
            reeftwin("import", log, "--map", EXAMPLES / f"{source}.toml", "--out", runs[-1])
        fitting = [run for run in runs if run.name not in VALIDATION]
        validation = [run for run in runs if run.name in VALIDATION]
        twin = out / f"{source}.json"
        reeftwin("identify", *fitting, *(f"--validate={run}" for run in validation), "--out", twin)
        reeftwin("gap", twin, *validation, "--report", out / f"{source}.html")
    reeftwin("train", "coral", "--twin", out / "osl.json", "--out", out / "policy")
    reeftwin("evaluate", out / "policy")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
