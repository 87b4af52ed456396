"""Ending our control of a vehicle, and the ways that a person can."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress


class Stopped(Exception):
    """Control must end now. The message says why."""


class Interrupted(Stopped):
    """By a key or a signal."""


class Recalled(Stopped):
    """Because another vehicle of the team was stopped."""


class TakenOver(Stopped):
    """Someone else has the vehicle, so it is theirs to disarm."""


@contextmanager
def interruptions(keys: bool) -> Iterator[Callable[[], str | None]]:
    """Yield a function that tells whether a person wants to stop, and how they said so.

    Signals only raise a flag, so that a second Ctrl-C can't cut the disarming short.
    """
    signals: list[str] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGBREAK"):
                number = getattr(signal, name, None)
                # Under nohup, a recording is meant to outlive its terminal.
                if number and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):
                    label = "Ctrl-C" if name == "SIGINT" else name
                    usual = signal.signal(number, lambda *_, label=label: signals.append(label))
                    stack.callback(signal.signal, number, usual)
        listening = keys and sys.stdin is not None and sys.stdin.isatty()
        pressed = stack.enter_context(_keyboard()) if listening else lambda: False
        yield lambda: signals[0] if signals else "a key" if pressed() else None


if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def _keyboard() -> Iterator[Callable[[], bool]]:
        yield lambda: msvcrt.kbhit() and bool(msvcrt.getwch())

else:
    import select
    import termios
    import tty

    @contextmanager
    def _keyboard() -> Iterator[Callable[[], bool]]:
        terminal = sys.stdin.fileno()
        usual = termios.tcgetattr(terminal)
        tty.setcbreak(terminal)
        try:
            yield lambda: bool(select.select([terminal], [], [], 0)[0])
        finally:
            with suppress(termios.error):  # The terminal may have closed.
                termios.tcsetattr(terminal, termios.TCSAFLUSH, usual)
