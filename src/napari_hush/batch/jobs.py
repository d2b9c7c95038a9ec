"""Which images a list of paths holds, and where the result of each goes."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from napari_hush import io
from napari_hush.data.image import Image
from napari_hush.data.inputs import as_images, gives_list
from napari_hush.errors import HushError

SUFFIXES = ".ome.tif", ".ome.tiff", ".ome.zarr", ".tif", ".tiff", ".zarr"
_NOT_WRITTEN = ".png", ".jpg", ".jpeg", ".nd2", ".czi", ".lif", ".lsm", ".npy", ".h5"


@dataclass(frozen=True)
class Job:
    image: Image
    output: Path

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the input does."""
        stamps = [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in self.image.sources]
        return digest([self.image.name, self.image.axes, self.image.shape, stamps])


def digest(plain_data: Any) -> str:
    return hashlib.sha256(json.dumps(plain_data, sort_keys=True).encode()).hexdigest()[:16]


def image_suffix(path: Path) -> str | None:
    """The suffix that makes `path` an output file; None for a folder of outputs."""
    if path.suffix.lower() in _NOT_WRITTEN:
        raise HushError(f"Cannot write {path.name}. Use .ome.tif, .tif, .ome.zarr or a folder.")
    matches = (path.name[-len(s) :] for s in SUFFIXES if path.name.lower().endswith(s))
    return next(matches, None)


def open_images(
    inputs: Sequence[Path], axes: str | None, series: int | None, as_stacks: bool
) -> Iterator[Image | tuple[Path, HushError]]:
    """Every series of every input, or a path with the reason why it cannot be read.

    A folder stands for its files; with `as_stacks`, one of numbered planes is one image.
    """
    opened: list[Image] = []
    for given in inputs:
        try:
            paths = _members(given, as_stacks)
        except HushError as error:
            paths = []
            yield given, error
        for path in paths:
            try:
                opened += io.read_all(path) if series is None else [io.read(path, series)]
            except HushError as error:
                yield path, error
    if len(opened) > 1 and not gives_list(opened, axes) and len({i.axes for i in opened}) == 1:
        yield from as_images(opened, axes)
        return
    for image in opened:
        try:
            yield as_images(image, axes)[0]
        except HushError as error:
            yield image.sources[0], HushError(f"{image.name}: {error}")


def assign_outputs(images: Sequence[Image], output: Path, suffix: str) -> list[Job]:
    """`output` is a folder, or a file name, to which several images add their own names."""
    if own_suffix := image_suffix(output):
        if len(images) == 1:
            return [Job(images[0], output)]
        folder, suffix, pattern = (
            output.parent,
            own_suffix,
            (output.name.removesuffix(own_suffix) + "_", ""),
        )
    else:
        folder, pattern = output, ("", "_denoised")
    jobs, taken = [], set()
    for image in images:
        name, number = image.name, 1
        while name.casefold() in taken:
            number += 1
            name = f"{image.name}_{number}"
        taken.add(name.casefold())
        jobs.append(Job(image, folder / (name.join(pattern) + suffix)))
    return jobs


def _members(path: Path, as_stacks: bool) -> list[Path]:
    if not path.is_dir() or io.is_zarr(path) or (as_stacks and io.is_plane_folder(path)):
        return [path]
    found = io.find_images(path)
    # Results that an earlier run left among its inputs are not denoised again.
    fresh = [member for member in found if not _is_result(member)]
    if not found:
        raise HushError(f"The folder {path} holds no image files.")
    return fresh or found


def _is_result(path: Path) -> bool:
    return "_denoised" in path.name and "job" in provenance_of(path)


def provenance_of(path: Path) -> dict[str, Any]:
    try:
        return io.read_provenance(path) or {}
    except HushError:
        return {}
