"""How torch's CPU threads wait for one another."""

import os


def wait_briefly() -> None:
    """Call before torch is imported. It changes no result.

    By default an idle thread spins for milliseconds. If another program holds a core, that starves
    the thread it waits for, and training becomes several times slower still.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
