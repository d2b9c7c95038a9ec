"""Words and progress bars, wherever the command's output is sent."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import Any, TextIO

from tqdm import tqdm

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"


def accept_any_text() -> None:
    """On Windows a pipe takes the local code page, which lacks Greek letters."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def say(*lines: str, is_error: bool = False) -> None:
    stream = sys.stderr if is_error else sys.stdout
    with _outliving(stream), tqdm.external_write_mode(stream):
        print(*lines, sep="\n", file=stream, flush=True)


def with_progress(updates: Iterable[Any]) -> Iterator[Any]:
    """Pass on each update, and show a bar for its `stage`, `name` and `fraction`."""
    bar, stage = None, None
    try:
        for update in updates:
            with _outliving(sys.stderr):
                if update.stage != stage:
                    _close(bar)
                    stage, is_timed = update.stage, update.stage in ("Training", "Denoising")
                    bar = tqdm(total=1, desc=stage, bar_format=_BAR) if is_timed else None
                if bar is not None:
                    bar.set_description_str(f"{update.stage} {update.name}", refresh=False)
                    bar.update(update.fraction - bar.n)
            yield update
    finally:
        with _outliving(sys.stderr):
            _close(bar)


def _close(bar: tqdm | None) -> None:
    if bar is not None:
        bar.close()


@contextmanager
def _outliving(stream: TextIO) -> Iterator[None]:
    """When the reader of a pipe has left, as `head` does, the work goes on in silence."""
    try:
        yield
    except OSError:  # Windows gives EINVAL where others give EPIPE.
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())
