"""The error that users are meant to read."""


class ReeftwinError(Exception):
    """Bad input or a refused action, in one line that names the file and the cause."""
