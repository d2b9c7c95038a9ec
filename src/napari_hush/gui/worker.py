"""One background task at a time, whose updates reach the GUI thread by polling.

napari's `thread_worker` swallows RuntimeError, which is how torch runs out of memory, and queues
every yield. Here the thread touches no Qt object, so it may outlive its panel.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable
from threading import Event, Thread
from typing import Any

from qtpy.QtCore import QEvent, QObject, QTimer, Signal
from qtpy.QtWidgets import QApplication, QWidget

from napari_hush.errors import HushError

Task = Callable[[Event], Iterable[Any]]
"""Given the event that asks it to stop, it yields updates."""

_POLL_MS = 30


class Worker(QObject):
    changed = Signal()
    """It became busy or idle."""
    failed = Signal(str)
    closed = Signal()
    """The panel's dock was closed."""

    def __init__(self, panel: QWidget, show: Callable[[Any], None]) -> None:
        super().__init__(panel)
        self._show = show
        self._run: _Run | None = None
        self._next: _Run | None = None
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._poll)
        self._stop = stop = Event()
        self.is_closed = False
        panel.installEventFilter(self)
        panel.destroyed.connect(lambda: stop.set())
        if application := QApplication.instance():
            application.aboutToQuit.connect(self.abandon)

    @property
    def is_idle(self) -> bool:
        return self._run is None

    @property
    def is_busy(self) -> bool:
        """Whether the user is waiting for a task that was asked for."""
        return any(run and not run.gives_way for run in (self._run, self._next))

    def start(self, task: Task, *, gives_way: bool = False) -> None:
        """A task that `gives_way` is abandoned for the next; any other must end first."""
        if self.is_busy:
            return
        self.abandon()
        self._next = _Run(task, gives_way)
        if self._run is None:
            self._begin()
        self.changed.emit()

    def stop(self) -> None:
        """Ask the task to wind up; what it still yields is shown."""
        if self._next:
            self._next.is_stopped_early = True
        self._stop.set()

    def abandon(self) -> None:
        """Stop, and show no more of it."""
        self._stop.set()
        self._next = None
        if self._run:
            self._run.is_abandoned = True

    def eventFilter(self, watched: Any, event: Any) -> bool:
        # A dock's X sends its widget no closeEvent; it only takes its parent away.
        if event.type() == QEvent.Type.ParentChange:
            self.is_closed = watched.parent() is None
            if self.is_closed:
                self.abandon()
                self.closed.emit()
        return False

    def _begin(self) -> None:
        self._run, self._next = self._next, None
        if self._run:
            if not self._run.is_stopped_early:
                self._stop.clear()
            self._run.begin(self._stop)
            self._timer.start(_POLL_MS)
        else:
            self._timer.stop()

    def _poll(self) -> None:
        run = self._run
        if run is None:
            return
        has_ended = not run.is_alive()
        for update in run.latest():
            if run.is_abandoned:
                break
            try:
                if isinstance(update, BaseException):
                    raise update
                self._show(update)
            except Exception as error:
                self.abandon()
                self.failed.emit(in_words(error))
        if has_ended:
            self._begin()
            self.changed.emit()


class _Run(Thread):
    def __init__(self, task: Task, gives_way: bool) -> None:
        super().__init__(name="napari-hush")
        self.gives_way = gives_way
        self.is_abandoned = self.is_stopped_early = False
        self._task = task
        self._updates: deque[Any] = deque()

    def begin(self, stop: Event) -> None:
        self._stop_event = stop
        self.start()

    def run(self) -> None:
        try:
            for update in self._task(self._stop_event):
                self._updates.append(update)
                if not threading.main_thread().is_alive():  # Python is waiting to exit.
                    self._stop_event.set()
        except Exception as error:
            self._updates.append(error)

    def latest(self) -> list[Any]:
        """The updates since the last call, but only the last of each kind."""
        by_kind: dict[type, Any] = {}
        for _ in range(len(self._updates)):
            update = self._updates.popleft()
            by_kind.pop(type(update), None)
            by_kind[type(update)] = update
        return list(by_kind.values())


def in_words(error: Exception) -> str:
    if isinstance(error, HushError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Close other programs or layers, and try again."
    # While Python exits, it refuses a task any more threads. That is no fault.
    if threading.main_thread().is_alive():
        logging.getLogger(__name__).error("A task failed", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}: {error}). You can try again."
