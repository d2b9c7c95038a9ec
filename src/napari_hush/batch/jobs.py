"""Where the result of each image goes, and how a change to its files is noticed."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from napari_hush import io
from napari_hush.batch.identity import is_continued_by
from napari_hush.batch.inputs import RESULT_MARK, Entry, provenance_of
from napari_hush.data import Image
from napari_hush.errors import HushError

_DIGEST_DIGITS = 16


@dataclass(frozen=True, eq=False)
class Job:
    entry: Entry
    image: Image
    output: Path
    fingerprint: str
    """Changes when the input does."""

    @property
    def name(self) -> str:
        return (self.entry.subfolder / self.image.name).as_posix()


class OutputNames:
    """`output` is a folder, or a file name, to which several images add their own names.

    With `names_are_reused`, an image passes over the results of earlier images of its name.
    """

    def __init__(self, output: Path, suffix: str, names_are_reused: bool = False) -> None:
        self._output, self._own_suffix = output, io.output_suffix(output)
        if not self._own_suffix and not output.is_dir() and _is_format(output):
            choices = ", ".join(format.suffixes[0] for format in io.OUTPUT_FORMATS.values())
            raise HushError(f"Cannot write {output.name}. Use {choices} or a folder.")
        self._suffix, self._names_are_reused = suffix, names_are_reused
        self._owners: dict[str, tuple[Path, str]] = {}

    @property
    def is_folder(self) -> bool:
        return self._own_suffix is None

    def jobs(self, opened: list[tuple[Entry, Image]]) -> list[Job]:
        """An image that is seen again, because its file has grown, keeps its output."""
        sources = {path for _, image in opened for path in image.sources}
        stamps = {path: stamp([path]) for path in sources}  # A plate's store serves all its wells.
        is_alone = len(opened) == 1 and not self.is_folder
        return [
            Job(
                entry,
                image,
                self._output if is_alone else self._path(entry, image),
                digest([image.name, image.axes, image.shape, [stamps[p] for p in image.sources]]),
            )
            for entry, image in opened
        ]

    def _path(self, entry: Entry, image: Image) -> Path:
        paths = (self._named(entry.subfolder, image.name + f"_{n}" * (n > 1)) for n in count(1))
        return next(path for path in paths if self._claim(path, entry, image))

    def _claim(self, path: Path, entry: Entry, image: Image) -> bool:
        earlier = provenance_of(path).get("input") if self._names_are_reused else None
        if earlier and not is_continued_by(earlier, image):
            return False
        owner = entry.path, image.name
        return self._owners.setdefault(str(path).casefold(), owner) == owner

    def _named(self, subfolder: Path, name: str) -> Path:
        if suffix := self._own_suffix:
            start = self._output.name.removesuffix(suffix)
            return self._output.parent / subfolder / f"{start}_{name}{suffix}"
        return self._output / subfolder / f"{name}{RESULT_MARK}{self._suffix}"


def shared_prefix(inputs: Sequence[Path], folder: Path) -> Path:
    """How the names of a run's model and tables begin: after its input, or its inputs' folder."""
    first = inputs[0].resolve()
    return folder / f"{first.stem if len(inputs) == 1 else first.parent.name}_"


def digest(plain_data: Any) -> str:
    text = json.dumps(plain_data, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_DIGITS]


def stamp(paths: Iterable[Path]) -> str:
    """Changes when one of the files does, or anything inside a store."""
    states = []
    for path in sorted(paths):
        with suppress(OSError):  # It may vanish meanwhile, which is a change too.
            for file in sorted(path.rglob("*")) if path.is_dir() and io.is_store(path) else [path]:
                if not file.is_dir():
                    status = file.stat()
                    states.append((file.name, status.st_size, status.st_mtime_ns))
    return digest(states)


def _is_format(path: Path) -> bool:
    return path.suffix.lower() in io.READABLE_SUFFIXES
