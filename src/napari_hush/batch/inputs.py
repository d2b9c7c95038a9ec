"""Which images a list of files and folders holds, and what in them is passed over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari_hush import io
from napari_hush.data import Image, as_images, gives_list
from napari_hush.errors import HushError

RESULT_MARK = "_denoised"
_EARLIER_RESULT = "It is the result of an earlier run."
_REPORT_ENDINGS = ".html", ".htm", "_summary.csv", ".safetensors"
"""Files that a run may have left in its input folder, and may replace."""


@dataclass(frozen=True)
class Entry:
    """What is opened in one go: a file, a set of files, a store or a folder of planes."""

    path: Path
    files: frozenset[Path]
    subfolder: Path = Path()
    """Where it lies within the folder that was given. Its result goes to the same place."""
    by_field: bool = False
    """Whether it is a folder of planes, whose wells or positions are separate images."""

    def open(self, series: int | None) -> list[Image]:
        if self.by_field:
            return io.read_fields(self.path)
        return io.read_all(self.path) if series is None else [io.read(self.path, series)]


@dataclass
class Found:
    entries: list[Entry] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    """With the reason."""
    failures: dict[Path, HushError] = field(default_factory=dict)

    def protected(self) -> list[Path]:
        """The files that no output may replace. They include those that are skipped."""
        others = [
            path
            for path, reason in self.skipped.items()
            if reason != _EARLIER_RESULT and not path.name.lower().endswith(_REPORT_ENDINGS)
        ]
        return [*others, *(path for it in self.entries for path in (it.path, *it.files))]


def find_inputs(
    paths: Sequence[Path], *, as_stacks: bool, subfolders: bool = False, output: Path | None = None
) -> Found:
    """A folder stands for its images, or for those of its subfolders if it has none itself.

    With `as_stacks`, any folder of numbered planes is one image. Without, only one whose names
    leave no doubt is. `output` is not searched.
    """
    found = Found()
    visited = {output.resolve()} if output else set()

    def visit(folder: Path, relative: Path, descend: bool) -> None:
        visited.add(folder.resolve())  # Links can lead in a circle.
        try:
            listing = io.list_folder(folder)
        except HushError as error:
            found.failures[folder] = error
            return
        fresh = {path: files for path, files in listing.images.items() if not _is_result(path)}
        # Results are denoised again only if there is nothing else in the folder that was given.
        images = fresh or (listing.images if relative == Path() and not descend else {})
        found.skipped |= listing.skipped
        found.skipped |= {path: _EARLIER_RESULT for path in listing.images if path not in images}
        if images and io.is_plane_folder(folder, for_certain=not as_stacks):
            files = frozenset().union(*images.values())
            found.entries.append(Entry(folder, files, relative, by_field=not as_stacks))
        else:
            found.entries += [Entry(p, frozenset(files), relative) for p, files in images.items()]
        for child in listing.subfolders:
            if child.resolve() in visited:
                continue
            if descend or not images:
                visit(child, relative / child.name, True)
            else:
                found.skipped[child] = "It is a subfolder, and subfolders were not asked for."

    covered: set[Path] = set()
    for path in paths:
        if path.is_dir() and not io.is_store(path):
            visit(path, Path(), subfolders)
        elif path not in covered:  # A pattern such as *.tif names every file of a set.
            found.entries.append(Entry(path, frozenset(io.set_members(path))))
            covered |= found.entries[-1].files
    return found


def require_images(found: Found, paths: Sequence[Path]) -> None:
    if not found.entries and not found.failures:
        reasons = [f"\n  {path.name}: {reason}" for path, reason in found.skipped.items()]
        raise HushError(f"The folder {paths[0]} holds no image files.{''.join(reasons)}")


def open_entries(
    entries: Sequence[Entry], axes: str | None, series: int | None
) -> Iterator[tuple[Entry, Image | HushError]]:
    """Every series of every entry, or the reason why it cannot be read.

    If `axes` has a letter to spare, all are stacked along it into one image.
    """
    opened: list[tuple[Entry, Image]] = []
    for entry in entries:
        try:
            images = entry.open(series)
            is_joined = entry.path.is_dir() and images[0].size("T") > len(entry.files) > 1
            if is_joined and len(axes or "") > len(images[0].axes):
                # A letter to spare says that these movies of one scene are not one recording.
                images = [io.read(file) for file in images[0].sources[1:]]
            opened += [(entry, image) for image in images]
        except HushError as error:
            yield entry, error
    images = [image for _, image in opened]
    if len(images) > 1 and not gives_list(images, axes) and len({i.axes for i in images}) == 1:
        yield opened[0][0], as_images(images, axes)[0]
        return
    for entry, image in opened:
        try:
            yield entry, as_images(image, axes)[0]
        except HushError as error:
            yield entry, HushError(f"{image.name}: {error}")


def open_all(
    paths: Sequence[Path], axes: str | None, series: int | None, subfolders: bool
) -> tuple[list[tuple[Entry, Image]], Found]:
    """Every image of the inputs. Unlike in a run, one that cannot be read is an error."""
    found = find_inputs(paths, as_stacks=True, subfolders=subfolders)
    require_images(found, paths)
    for error in found.failures.values():
        raise error
    opened = []
    for entry, image in open_entries(found.entries, axes, series):
        if isinstance(image, HushError):
            raise image
        opened.append((entry, image))
    return opened, found


def provenance_of(path: Path) -> dict[str, Any]:
    try:
        return io.read_provenance(path) or {}
    except HushError:
        return {}


def _is_result(path: Path) -> bool:
    return RESULT_MARK in path.name and "job" in provenance_of(path)
