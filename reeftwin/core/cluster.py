"""Running jobs here, or on the workers of a Dask scheduler. They share no files with us."""

import hashlib
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from reeftwin.core.errors import ReeftwinError, needing_extra
from reeftwin.core.progress import note
from reeftwin.core.workers import granted_cores

type Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""Like `map`: the results come in the order of the items."""

_CONNECTING_SECONDS = 10
_PATIENCE_SECONDS = 15
# Jobs seed torch's and NumPy's global generators, so two in one process would disturb each other.
_ONE_JOB = threading.Lock()


@contextmanager
def mapping_on(scheduler: str | None) -> Iterator[Map]:
    """A `map` that uses the workers of `scheduler`, or with None this process."""
    if scheduler is None:
        yield map
        return
    if "@" in scheduler:  # It may be a database's URL, whose password must not be shown.
        raise ReeftwinError("give the scheduler as tcp://HOST:PORT, with no user or password")
    with needing_extra("cluster", "--scheduler"):
        import dask
        import distributed

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2 GB"}):
        try:
            client = distributed.Client(
                scheduler, timeout=_CONNECTING_SECONDS, set_as_default=False
            )
        except OSError, ValueError:
            raise ReeftwinError(
                f"{scheduler}: no Dask scheduler answers there; `dask scheduler` starts one"
            ) from None
        with client:
            yield lambda job, items: _map_on(client, scheduler, job, items)


def _map_on(
    client: Any, address: str, job: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    import cloudpickle
    import distributed

    # As bytes, so that the scheduler never loads what a job needs.
    parcels = [cloudpickle.dumps((job, item)) for item in items]
    try:
        for future in client.map(_work, parcels, code=_code_digest(), pure=False):
            yield pickle.loads(_awaited(client, future))
    except distributed.KilledWorker:
        raise ReeftwinError(
            f"{address}: a job ended every worker that took it; they may lack memory"
        ) from None
    except ImportError as error:
        raise ReeftwinError(f"{address}: install {error.name} on every worker") from None
    except distributed.comm.CommClosedError, distributed.client.FutureCancelledError:
        raise ReeftwinError(f"{address}: the scheduler was lost; run the command again") from None


def _awaited(client: Any, future: Any) -> bytes:
    while True:
        try:
            return future.result(timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            if future.done():  # Then it was the job's own error.
                return future.result()
            if not client.nthreads():
                note("Waiting for a worker; `dask worker ADDRESS` starts one")


def _work(parcel: bytes, code: str) -> bytes:
    import cloudpickle
    import distributed

    if code != _code_digest():
        raise ReeftwinError("a worker has another reeftwin; install this one, and restart it")
    job, item = pickle.loads(parcel)
    threads = distributed.get_worker().state.nthreads
    with _ONE_JOB, granted_cores(threads), threadpool_limits(1):
        return cloudpickle.dumps(job(item))


@cache
def _code_digest() -> str:
    """Other code would give other results, whatever its version's number."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256(
        "".join(f.read_text(encoding="utf-8") for f in files).encode()
    ).hexdigest()
