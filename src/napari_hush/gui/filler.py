"""A thread that works out what is on screen first, and then the rest. No Qt."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, repeat, zip_longest
from typing import NamedTuple

from napari_hush.gui.cache import ChunkCache, Key
from napari_hush.gui.results import Result

_PREVIEW_CHUNKS = 2
"""Of each layer while the model trains, since every chunk takes time from the training."""
_CHUNKS_AHEAD = 9
"""Around each slider's position, in a result that is too large to fill."""


class Focus(NamedTuple):
    """What a layer shows of a result."""

    result: Result
    position: dict[str, int]
    """Of each slider, and of the middle of the screen."""
    axes: str
    """Those that are drawn whole. None are, if the layer is hidden."""


class Filler:
    def __init__(self) -> None:
        self.filled: deque[tuple[Result, Key]] = deque()
        self.failures: deque[Exception] = deque()
        self._foci: Sequence[Focus] = ()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    @property
    def is_idle(self) -> bool:
        return self._thread is None

    def follow(self, foci: Sequence[Focus]) -> None:
        """From the top layer down. The chunk in hand is finished first."""
        with self._lock:
            self._foci = list(foci)
            if foci and self._thread is None:
                self._thread = threading.Thread(target=self._run, name="napari-hush filler")
                self._thread.start()

    def _run(self) -> None:
        while True:
            foci = self._foci
            try:
                for _ in self._work(foci):
                    if foci is not self._foci or not threading.main_thread().is_alive():
                        break
            except Exception as error:
                self.failures.append(error)
            with self._lock:
                if foci is self._foci:
                    self._thread = None
                    return

    def _work(self, foci: Sequence[Focus]) -> Iterator[None]:
        caches = [(focus, focus.result.pixels) for focus in foci if focus.result.pixels]
        for choose in _on_screen, _behind:
            # The layers take turns, so that the channels of one place appear together.
            queues = [
                zip(repeat((focus.result, cache)), choose(focus, cache)) for focus, cache in caches
            ]
            for (result, cache), key in filter(None, chain.from_iterable(zip_longest(*queues))):
                if key not in cache:
                    cache.chunk(key)
                    self.filled.append((result, key))
                    yield
        for focus, cache in caches:
            result = focus.result
            if result.is_final and cache is result.pixels and cache.fits and result.whole is None:
                result.finish()
                yield


def _on_screen(focus: Focus, cache: ChunkCache) -> Iterator[Key]:
    # More than its share of the cache would push out what another of its layers shows.
    share = (
        cache.capacity if cache.fits else cache.capacity // (2 * len(focus.result.source.layers))
    )
    count = max(share, 1) if focus.result.is_final else _PREVIEW_CHUNKS
    if focus.axes:
        yield from cache.nearest(focus.position, focus.axes, count)


def _behind(focus: Focus, cache: ChunkCache) -> Iterator[Key]:
    result = focus.result
    axes = result.noisy.axes.replace(result.source.joined, "")
    if result.is_final and cache.fits:
        if cache.fraction < 1:
            yield from cache.nearest(focus.position, axes, cache.capacity)
    elif result.is_final and focus.axes:
        for axis in set(axes) - set(focus.axes):
            yield from cache.nearest(focus.position, axis, _CHUNKS_AHEAD)
