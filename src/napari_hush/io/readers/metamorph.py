"""Read a MetaMorph .nd file, which lists a TIFF or STK for each position, time and channel."""

from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from napari_hush.data import Box, slices
from napari_hush.errors import HushError
from napari_hush.io.calibration import step
from napari_hush.io.header import Header, header_of
from napari_hush.io.lazy import ABSENT, from_table
from napari_hush.io.readers import open_member
from napari_hush.io.readers.gaps import first_planes, recorded_part
from napari_hush.io.readers.series import Series, assemble

_SUFFIXES = ".tif", ".tiff", ".stk"


def open_series(path: Path) -> list[Series]:
    settings = _settings(path)
    table, files = _files(path, settings)
    if not files:
        raise HushError("none of the files that it lists is in its folder, under its own name.")
    # A channel may be taken at every few time points, so its first file may be anywhere.
    firsts = [column[column != ABSENT][:1] for column in table.reshape(-1, table.shape[-1]).T]
    examples = [open_member(files[first[0] if len(first) else 0]) for first in firsts]
    depths = [example.shape[0] if len(example.shape) > 2 else 1 for example in examples]
    deepest = examples[int(np.argmax(depths))]
    slice_count, plane_shape = max(depths), deepest.shape[-2:]

    # Plane numbers count through the files, each of which has room for every slice.
    planes = np.full((*table.shape, slice_count), ABSENT)
    for channel, depth in enumerate(depths):
        start = (slice_count - depth) // 2  # A channel without a stack is taken at the middle.
        numbers = table[..., channel, None]
        planes[..., channel, start : start + depth] = np.where(
            numbers == ABSENT, ABSENT, numbers * slice_count + np.arange(depth)
        )
    member = lru_cache(maxsize=4)(open_member)

    def read_plane(number: int, window: Box) -> np.ndarray:
        file, depth = files[number // slice_count], number % slice_count
        data = member(file).data
        if data.shape[-2:] != plane_shape:
            raise HushError(f"{file.name} differs in size from the others. Denoise it on its own.")
        return data[(depth,) * (data.ndim - 2) + slices(window)]

    part = recorded_part(planes, "FTCZ")
    dtype = np.result_type(*(example.data.dtype for example in examples))
    array = from_table(path, part.table, plane_shape, dtype, read_plane)
    steps = {**header_of(deepest).steps, "Z": step(settings.get("ZStepSize"), "µm")}
    channels = [
        header_of(example).channels[0]._replace(name=settings.get(f"WaveName{number}", ""))
        for number, example in enumerate(examples, 1)
    ]
    header = Header(steps, channels, deepest.objective, part.notes)
    return [Series("", partial(assemble, array, part.labels + "YX", header, files))]


def set_members(path: Path) -> list[Path]:
    return [path, *_files(path, _settings(path))[1]]


def _settings(path: Path) -> dict[str, str]:
    lines = path.read_text("cp1252", errors="replace").splitlines()
    # Only the first comma divides a line: the rest may be in a name, or be a decimal comma.
    rows = (line.partition(",") for line in lines)
    return {key.strip('" '): value.strip().strip('"') for key, _, value in rows}


def _files(path: Path, settings: dict[str, str]) -> tuple[np.ndarray, list[Path]]:
    """The files that exist, and the number of each by position, time and channel."""
    loops = {"Stage": "NStagePositions", "Timelapse": "NTimePoints", "Wave": "NWavelengths"}
    is_on = [settings.get(f"Do{loop}") == "TRUE" for loop in loops]
    counts = (
        int(settings[key]) if on else 1 for key, on in zip(loops.values(), is_on, strict=True)
    )
    table = first_planes(0, tuple(counts))
    files: list[Path] = []
    present = {
        file.stem.casefold(): file
        for file in path.parent.iterdir()
        if file.suffix.lower() in _SUFFIXES
    }
    for position, time, channel in np.ndindex(table.shape):
        wave = settings.get(f"WaveName{channel + 1}", "")
        # MetaMorph replaces these characters when it names a file.
        wave = wave.translate(str.maketrans("_/\\()", "-----"))
        suffixes = [f"_s{position + 1}" * is_on[0], f"_t{time + 1}" * is_on[1]]
        for label in wave, settings.get(f"WaveName{channel + 1}", ""), "":
            name = path.stem + f"_w{channel + 1}{label}" * is_on[2] + "".join(suffixes)
            if file := present.get(name.casefold()):
                table[position, time, channel] = len(files)
                files.append(file)
                break
    return table, files
