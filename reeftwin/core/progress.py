"""Progress and notes, on standard error so that results can be piped."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich import progress as bars
from rich.console import Console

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
