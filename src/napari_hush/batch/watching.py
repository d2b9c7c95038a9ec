"""Notice when a microscope has finished writing a file."""

import time
from pathlib import Path

from napari_hush.batch.inputs import Entry
from napari_hush.batch.jobs import stamp

QUIET_SECONDS = 10.0
"""A file that has not changed for this long counts as finished.

A slower time-lapse is then denoised before its end, and again each time that it has grown.
"""
_LOOKS_PER_QUIET_TIME = 5
_PAUSE_PER_LOOK = 9
"""Times as long as a look took. Watching a large folder must not slow the microscope's disk."""


class Watcher:
    """Changes are timed by our own clock, because a file server's may be off by hours."""

    def __init__(self, quiet_seconds: float) -> None:
        self._quiet_seconds = quiet_seconds
        self._changes: dict[Path, tuple[str, float]] = {}
        self._handed_over: dict[Path, str] = {}

    def finished(self, entries: list[Entry]) -> list[Entry]:
        """The entries that have come to rest since they were last handed over."""
        ready = []
        for entry in entries:
            state, now = stamp(entry.files), time.monotonic()
            last_state, since = self._changes.setdefault(entry.path, (state, now))
            if state != last_state:
                self._changes[entry.path] = state, now
            elif now - since >= self._quiet_seconds and self._handed_over.get(entry.path) != state:
                self._handed_over[entry.path] = state
                ready.append(entry)
        return ready

    def pause_after(self, look_seconds: float) -> float:
        return max(_PAUSE_PER_LOOK * look_seconds, self._quiet_seconds / _LOOKS_PER_QUIET_TIME)

    def try_again(self, entry: Entry) -> None:
        """A file can become readable without changing, when its writer unlocks it."""
        self._changes.pop(entry.path, None)
        self._handed_over.pop(entry.path, None)
