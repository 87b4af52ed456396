"""Threads beside a control loop."""

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager


def in_background[Result](work: Callable[[], Result]) -> Future[Result]:
    """In a daemon thread, since work that has stalled must not keep the program from ending."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@contextmanager
def prompt_threads() -> Iterator[None]:
    """Python lets a thread run for 5 ms at a time, and a full collection take far longer."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(2e-4)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(usual)
