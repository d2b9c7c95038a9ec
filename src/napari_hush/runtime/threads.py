"""Work on a CPU is shared out in whole tasks, and torch runs each task on one thread.

torch's own threads meet after every operation. While another program holds a core, each meeting
waits for the thread that has none, and two threads are several times slower than one.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock, Thread, local
from typing import TypeVar

import torch

Result = TypeVar("Result")

_SETTING = Lock()
"""Held while torch's default for new threads is not the user's."""


class _Share(local):
    cores = 1


_share = _Share()


def cores(device: torch.device) -> int:
    """How many tasks for `device` this thread may run at once. It is 1 outside `one_thread`."""
    return _share.cores if device.type == "cpu" else 1


@contextmanager
def one_thread() -> Iterator[None]:
    """Inside, the threads that torch would use for this one's calls count as `cores` instead.

    No other thread's setting changes. Do not yield from inside: the caller would be inside too.
    """
    with _SETTING:
        before = torch.get_num_threads()
    if before == 1:
        yield
        return
    try:
        _set_this_thread(threads=1, cores=before)
        yield
    finally:
        _set_this_thread(threads=before, cores=1)


def in_order(
    tasks: Iterable[Callable[[], Result]], workers: int, at_once: int | None = None
) -> Iterator[Result]:
    """The tasks' results. The workers share this thread's `cores`; a single one is this thread.

    A task is taken from `tasks` once the result of the one `at_once` before it has been used,
    however many workers there are. By default, that is early enough to keep them all busy.
    """
    at_once = at_once or 2 * workers - 1
    share = max(_share.cores // workers, 1)
    pool = ThreadPoolExecutor(workers, "napari-hush", _set_this_thread, (1, share))
    waiting: deque[Callable[[], Result]] = deque()
    try:
        for task in tasks:
            waiting.append(pool.submit(task).result if workers > 1 else task)
            if len(waiting) == at_once:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()
    finally:
        pool.shutdown(cancel_futures=True)


def _set_this_thread(threads: int, cores: int) -> None:
    """OpenMP, and so oneDNN, and MKL keep a count for each thread (torch's ParallelOpenMP.cpp).

    torch also makes it the default of threads that it has not met. A new thread undoes that.
    """
    with _SETTING:
        # A thread takes the default at its first call, which must not come after its own count.
        torch.get_num_threads()
        default = _in_new_thread(torch.get_num_threads)
        # The first count that a process sets is that of torch's pool for XNNPACK, for good.
        torch.set_num_threads(default)
        torch.set_num_threads(threads)
        _in_new_thread(lambda: torch.set_num_threads(default))
    _share.cores = cores


def _in_new_thread(function: Callable[[], Result]) -> Result:
    """An executor would refuse while Python is closing, when a worker may still be starting."""
    results: list[Result] = []
    (thread := Thread(target=lambda: results.append(function()))).start()
    thread.join()
    return results[0]
