"""One thread at a time on the GPU.

Two threads that call Apple's GPU at once abort the process (pytorch#197805), and nothing else may
run on an NVIDIA card while a graph is captured. Two panels, or a preview beside a run, would do
both. A turn is one torch call, so neither job waits for the other to end.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, RLock, current_thread
from typing import Any

from torch.overrides import TorchFunctionMode

TURN = RLock()
"""Held during each torch call of a job. Hold it to keep other threads out for longer."""
gpu_in_use = Event()
"""Until it is set, jobs run side by side, which a CPU allows."""


class _OneCallAtATime(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with TURN:
            return function(*args, **(kwargs or {}))


@contextmanager
def taking_turns() -> Iterator[None]:
    """Inside, this thread's torch calls never overlap those of another thread that is inside."""
    if not gpu_in_use.is_set():
        yield
        return
    mode, thread = _OneCallAtATime().__enter__(), current_thread()
    try:
        yield
    finally:
        # A mode belongs to its thread, and an abandoned generator may be closed by another.
        if current_thread() is thread:
            mode.__exit__(None, None, None)
