"""Sharing work between the machine's cores."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

_granted: list[int] = []


def core_count() -> int:
    """The cores that this process may use, which in a container can be fewer than the machine's."""
    if _granted:
        return _granted[-1]
    return os.process_cpu_count() or 1


@contextmanager
def granted_cores(count: int) -> Iterator[None]:
    """Keep to `count` cores, as one of several workers on a machine must."""
    _granted.append(count)
    try:
        yield
    finally:
        _granted.pop()


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> list[Result]:
    """Map a function that releases the GIL, as kernels do, over `items`, keeping their order."""
    with ThreadPoolExecutor(workers or core_count()) as pool:
        return list(pool.map(function, items))


def in_shares(function: Callable[[slice], None], count: int, most_threads: int) -> None:
    """Share `count` rows evenly between threads. One alone needs no thread of its own."""
    share = math.ceil(count / min(core_count(), most_threads))
    parts = [slice(first, min(first + share, count)) for first in range(0, count, share)]
    if len(parts) == 1:
        function(parts[0])
    else:
        in_threads(function, parts)
