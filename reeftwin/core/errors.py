"""The error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager


class ReeftwinError(Exception):
    """Bad input or a refused action, in one line that names the file and the cause."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Name `source` in errors raised by code that doesn't know which file its input came from."""
    try:
        yield
    except ReeftwinError as error:
        raise ReeftwinError(f"{source}: {error}") from None


@contextmanager
def needing_extra(extra: str, purpose: object) -> Iterator[None]:
    """Around the imports of libraries that only one of the package's extras installs."""
    try:
        yield
    except ImportError:
        raise ReeftwinError(
            f'{purpose} needs the extra "{extra}": install reeftwin again with it, as in '
            f'pip install ".[{extra}]"'
        ) from None
