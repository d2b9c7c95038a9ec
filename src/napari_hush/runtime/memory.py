"""Memory during heavy work: reusing it, and running out of it."""

import ctypes
import platform
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

from napari_hush.errors import HushError
from napari_hush.runtime.threads import one_thread
from napari_hush.runtime.turns import taking_turns

Arguments = ParamSpec("Arguments")
Step = TypeVar("Step")

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# In bytes: during a job, and where glibc settles by itself once it has freed large blocks.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_HOARDING = {_TRIM_THRESHOLD: 2**30, _TOP_PAD: 2**26, _MMAP_THRESHOLD: 2**27}
_SETTLED = {_TRIM_THRESHOLD: 2**26, _TOP_PAD: 2**17, _MMAP_THRESHOLD: 2**25}
_jobs: set[object] = set()


@contextmanager
def heavy_work() -> Iterator[None]:
    """Around any job that uses torch. A generator takes `heavy_steps` instead."""
    with _job(), one_thread():
        yield


def heavy_steps(
    generator: Callable[Arguments, Iterator[Step]],
) -> Callable[Arguments, Generator[Step, None, None]]:
    """Make a generator heavy work. Between its steps, the caller has its own torch threads."""

    @wraps(generator)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Generator[Step, None, None]:
        with _job(), closing(generator(*args, **kwargs)) as steps:  # type: ignore[type-var]
            while True:
                with one_thread():
                    try:
                        step = next(steps)
                    except StopIteration:
                        return
                yield step

    return run


@contextmanager
def _job() -> Iterator[None]:
    """Keep freed memory for reuse until the last job ends, and explain it if there is too little.

    glibc hands large blocks back to the system, and faulting them in again for every pass of the
    network takes a third of its time. Jobs in several threads take turns on a GPU.
    """
    _jobs.add(job := object())
    _tune_allocator()
    try:
        with taking_turns():
            yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise HushError(
            "The computer ran out of memory. Close other programs or layers, and try again."
        ) from error
    finally:
        _jobs.remove(job)
        _tune_allocator()


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA has an exception type for it.
    phrases = "out of memory", "can't allocate memory", "not enough memory"
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in phrases)


def _tune_allocator() -> None:
    if _GLIBC:
        for parameter, size in (_HOARDING if _jobs else _SETTLED).items():
            _GLIBC.mallopt(parameter, size)
        if not _jobs:
            _GLIBC.malloc_trim(0)
