"""Progress and notes, on standard error so that results can be piped."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from rich import progress as bars
from rich.console import Console
from rich.live import Live
from rich.text import Text

# Without markup, users' text stays text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_SECONDS_BETWEEN_LOG_LINES = 10.0


class Advance(Protocol):
    def __call__(self, amount: float = 1, status: str = "") -> None: ...


def note(text: str) -> None:
    console.print(text)


@contextmanager
def progress(title: str, total: float) -> Iterator[Advance]:
    """Show a bar on a terminal, and an occasional line in a log."""
    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    )
    task = bar.add_task(title, total=total, status="")
    last_line = time.monotonic()

    def advance(amount: float = 1, status: str = "") -> None:
        nonlocal last_line
        bar.update(task, advance=amount, status=status)
        if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            note(f"{title}: {bar.tasks[0].percentage:.0f}% {status}")

    with bar:
        yield advance


@contextmanager
def live_line(status: Callable[[], str]) -> Iterator[None]:
    """Keep `status()` on show, from a thread, so that a slow terminal holds nothing up."""
    done = threading.Event()

    def show() -> None:
        if console.is_terminal or console.is_jupyter:
            with Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=False
            ) as live:
                while not done.wait(0.25):
                    live.update(Text(status(), no_wrap=True), refresh=True)
        else:
            while not done.wait(_SECONDS_BETWEEN_LOG_LINES / 2):
                note(status())

    thread = threading.Thread(target=show, name="live line", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(timeout=1.0)
