"""The `reeftwin` process."""

import atexit
import os
import sys

from reeftwin.cli import main


def run() -> None:
    succeeded = False

    @atexit.register  # It runs after the handlers that libraries add later.
    def skip_teardown() -> None:
        """Freeing torch's objects one by one takes seconds. A user's own file may need that."""
        if succeeded and not any(word.startswith("--tasks") for word in sys.argv):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    try:
        main()
    except SystemExit as ending:
        succeeded = not ending.code
        raise


if __name__ == "__main__":
    run()
