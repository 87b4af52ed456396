"""`identify` on one Dask worker and on two, with PostgreSQL, and with a worker killed on the way.

    python -m benchmarks.cluster_speed RUN...

Each worker has one thread. The pilot fit, the last fit and the gaps run in the command itself.
"""

import sys
import threading
import time

from reeftwin.identification import identify, study
from tests.servers import dask_cluster, postgres_server


def timed(label: str, runs: list[str], **options: object) -> tuple[float, float, object]:
    """The seconds of the study's trials and of the whole call, and the twin."""
    real, spans = study.run_trials, []

    def run_trials(*arguments: object) -> object:
        start = time.perf_counter()
        done = real(*arguments)
        spans.append(time.perf_counter() - start)
        return done

    study.run_trials, start = run_trials, time.perf_counter()
    twin = identify(runs, **options).twin
    study.run_trials, whole = real, time.perf_counter() - start
    print(f"{label}: trials {spans[0]:.1f} s, whole {whole:.1f} s", flush=True)
    return spans[0], whole, twin


def main(runs: list[str]) -> None:
    *_, local = timed("Here", runs)
    times = []
    with dask_cluster() as cluster:
        for label, workers in (("One worker", 1), ("Two", 2), ("Two, with one killed", 2)):
            scheduler = cluster.have(workers)
            identify(runs[0], trials=2, scheduler=scheduler)  # So that each has loaded its kernels.
            if "killed" in label:
                threading.Timer(times[1][1] / 2, cluster.workers[0].kill).start()
            with postgres_server() as storage:
                *spans, twin = timed(label, runs, scheduler=scheduler, storage=storage)
            times.append(spans)
            print(f"  the same twin as here: {twin == local}")
    trials, whole = (one / two for one, two in zip(*times[:2], strict=True))
    print(f"Two over one: {trials:.2f} times as fast in the trials, {whole:.2f} in the whole")


if __name__ == "__main__":
    main(sys.argv[1:])
