"""Threads that work out what is on screen first, and then the rest. No Qt."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat, zip_longest
from typing import NamedTuple

from napari_hush.gui.cache import ChunkCache, Key
from napari_hush.gui.results import Result

_PREVIEW_CHUNKS = 2
"""Of each layer while the model trains, since every chunk takes time from the training."""
_RESTING_SECONDS = 0.7
"""Finishing a draft would slow the next one, so it waits until scrolling has stopped."""
_CHUNKS_AHEAD = 9
"""Around each slider's position, in a result that is too large to fill."""


class Focus(NamedTuple):
    """What a layer shows of a result."""

    result: Result
    position: dict[str, int]
    """Of each slider, and of the middle of the screen."""
    axes: str
    """Those that are drawn whole. None are, if the layer is hidden."""


Job = tuple[Focus, ChunkCache]


class Filler:
    """One thread serves the screen. For long movies it makes drafts, and a second finishes them."""

    def __init__(self) -> None:
        self.filled: deque[tuple[Result, Key]] = deque()
        self.failures: deque[Exception] = deque()
        self._foci: Sequence[Focus] = ()
        self._running: set[Callable[[Sequence[Focus]], Iterator[None]]] = set()
        self._lock = threading.Lock()

    @property
    def is_idle(self) -> bool:
        return not self._running

    def follow(self, foci: Sequence[Focus]) -> None:
        """From the top layer down. The chunk in hand is finished first."""
        with self._lock:
            self._foci = list(foci)
            for work in {self._serve, self._finish_drafts} - self._running if foci else ():
                self._running.add(work)
                threading.Thread(target=self._run, args=[work], name="napari-hush filler").start()

    def _run(self, work: Callable[[Sequence[Focus]], Iterator[None]]) -> None:
        while True:
            foci = self._foci
            try:
                for _ in work(foci):
                    if foci is not self._foci or not threading.main_thread().is_alive():
                        break
            except Exception as error:
                self.failures.append(error)
            with self._lock:
                if foci is self._foci:
                    self._running.remove(work)
                    return

    def _serve(self, foci: Sequence[Focus]) -> Iterator[None]:
        jobs = [(it, cache) for it in foci if (cache := it.result.draft or it.result.pixels)]
        yield from self._work(jobs)

    def _finish_drafts(self, foci: Sequence[Focus]) -> Iterator[None]:
        drafted = [it for it in foci if it.result.draft and it.result.is_final]
        if drafted:
            time.sleep(_RESTING_SECONDS)
            yield
            yield from self._work([(it, it.result.pixels) for it in drafted if it.result.pixels])

    def _work(self, jobs: list[Job]) -> Iterator[None]:
        for choose in _on_screen, _behind:
            # The layers take turns, so that the channels of one place appear together.
            queues = [zip(repeat((it.result, cache)), choose(it, cache)) for it, cache in jobs]
            for (result, cache), key in filter(None, chain.from_iterable(zip_longest(*queues))):
                if key not in cache and key not in (result.pixels or cache):
                    cache.chunk(key)
                    self.filled.append((result, key))
                    yield
        for focus, cache in jobs:
            if _is_filled_whole(focus.result, cache) and focus.result.whole is None:
                focus.result.finish()
                yield


def _is_filled_whole(result: Result, cache: ChunkCache) -> bool:
    return result.is_final and cache is result.pixels and cache.fits


def _on_screen(focus: Focus, cache: ChunkCache) -> Iterator[Key]:
    result, count = focus.result, _PREVIEW_CHUNKS
    if _is_filled_whole(result, cache):
        count = cache.capacity
    elif result.is_final:
        # More than its share of the cache would push out what another of its layers shows.
        count = max(cache.capacity // (2 * len(result.source.layers)), 1)
    if focus.axes:
        yield from cache.nearest(focus.position, focus.axes, count)


def _behind(focus: Focus, cache: ChunkCache) -> Iterator[Key]:
    result = focus.result
    axes = result.noisy.axes.replace(result.source.joined, "")
    if _is_filled_whole(result, cache):
        if cache.fraction < 1:
            yield from cache.nearest(focus.position, axes, cache.capacity)
    elif result.is_final and focus.axes and cache is (result.draft or result.pixels):
        for axis in set(axes) - set(focus.axes):
            yield from cache.nearest(focus.position, axis, _CHUNKS_AHEAD)
