"""Read Zeiss CZI: a series for each scene, with mosaics stitched as they are read."""

import struct
from collections import defaultdict
from functools import lru_cache, partial
from math import prod
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import czifile
import imagecodecs
import numpy as np
from tifffile import FileHandle

from napari_hush.data import Box, Image, Objective, lengths, paste
from napari_hush.errors import HushError
from napari_hush.io.calibration import Step, interval, step, step_in_metres
from napari_hush.io.failures import check_block, check_extent, check_size
from napari_hush.io.header import ChannelInfo, Header, channel_info, objective
from napari_hush.io.lazy import from_table
from napari_hush.io.readers.gaps import first_planes, recorded_part
from napari_hush.io.readers.series import Series, assemble

# The czifile for Python 3.11 dates from 2019. It has other names, and no Zstandard.
_OLD_CZIFILE = not hasattr(czifile, "CziSegment")
_LZW, _ZSTD0, _ZSTD1 = 2, 5, 6
_SAMPLES = "0"


class _Tile(NamedTuple):
    entry: Any
    scene: int
    spans: dict[str, range]


def open_series(path: Path) -> list[Series]:
    with czifile.CziFile(str(path)) as czi:
        check_extent(path, max(czi.header.directory_position, czi.header.metadata_position) + 32)
        entries = czi.subblock_directory
        if czi.header.file_part or any(entry.file_part for entry in entries):
            raise HushError("it is split over several files. Save it from ZEN as one file.")
        root = ElementTree.fromstring(czi.metadata() or "<none/>")
        times = _time_stamps(czi)
    scenes = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.mosaic_index or 0):
        if entry.stored_shape == entry.shape:  # The others are pyramid levels.
            tile = _tile(entry)
            scenes[tile.scene].append(tile)
    names = {scene.get("Index"): scene.get("Name", "") for scene in root.iterfind(".//S/*/Scene")}
    return [
        Series(names.get(str(scene), ""), partial(_load, path, scenes[scene], root, times))
        for scene in sorted(scenes)
    ]


def _tile(entry: Any) -> _Tile:
    axes = entry.axes if _OLD_CZIFILE else (*entry.dims[:-1], _SAMPLES)
    spans = {a: range(at, at + n) for a, at, n in zip(axes, entry.start, entry.shape, strict=True)}
    scene = spans.pop("S", range(1)).start if _OLD_CZIFILE else entry.scene_index
    return _Tile(entry, scene, spans)


def _load(path: Path, tiles: list[_Tile], root: Element, times: np.ndarray) -> Image:
    stack = [axis for axis in tiles[0].spans if axis not in ("Y", "X", _SAMPLES)]
    axes = [*stack, "Y", "X", _SAMPLES]
    spans = [[tile.spans.get(axis, range(1)) for axis in axes] for tile in tiles]
    starts = np.array([[span.start for span in row] for row in spans])
    sizes = np.array([[len(span) for span in row] for row in spans])
    starts -= starts.min(axis=0)
    shape = (starts + sizes).max(axis=0).tolist()
    dtype = np.result_type(*{np.dtype(tile.entry.dtype).base for tile in tiles})
    check_size(shape)
    check_block(max(map(prod, sizes.tolist())) * dtype.itemsize, path.stat().st_size)
    check_extent(path, max(tile.entry.file_position for tile in tiles) + 32)

    depth = len(stack)
    tiles_of_plane = defaultdict(list)
    for i, (start, size) in enumerate(zip(starts[:, :depth], sizes[:, :depth], strict=True)):
        for within in np.ndindex(*size):
            number = int(np.ravel_multi_index(start + within, shape[:depth])) if depth else 0
            tiles_of_plane[number].append((i, within))
    # Views, illuminations, phases, rotations and blocks are unrelated pictures to a denoiser.
    labels = "".join(axis if axis in "TZC" else "F" for axis in stack)
    table = first_planes(0, tuple(shape[:depth]))
    table.flat[list(tiles_of_plane)] = list(tiles_of_plane)
    part = recorded_part(table, labels)
    corners, ends = starts[:, depth:].tolist(), (starts + sizes)[:, depth:].tolist()
    modified = path.stat().st_mtime_ns

    def read_plane(number: int, window: Box) -> np.ndarray:
        out = np.zeros(lengths(window), dtype)  # A mosaic need not cover its rectangle.
        for i, within in tiles_of_plane[number]:
            edges = zip(window, corners[i], ends[i], strict=True)
            if all(span.start < end and start < span.stop for span, start, end in edges):
                pixels = _decode(path, modified, tiles[i].entry.file_position)
                paste(out, window, _in_order(pixels, tiles[i], axes)[within], corners[i])
        return out

    array = from_table(path, part.table, shape[depth:], dtype, read_plane)
    header = Header(_steps(root, times), _channels(root), _objective(root), part.notes)
    return assemble(array, part.labels + "YXC", header)


def _channels(root: Element) -> list[ChannelInfo]:
    shown = {it.get("Id"): it.findtext("Color") for it in root.iterfind(".//DisplaySetting/*/*")}
    return [
        channel_info(
            channel.get("Name"),
            shown.get(channel.get("Id")) or channel.findtext("Color"),
            channel.findtext("ExcitationWavelength"),
            channel.findtext("EmissionWavelength"),
        )
        for channel in root.iterfind(".//Information/Image/Dimensions/Channels/Channel")
    ]


def _objective(root: Element) -> Objective | None:
    if (lens := root.find(".//Information/Instrument/Objectives/Objective")) is None:
        return None
    name = lens.get("Name") or lens.findtext("Manufacturer/Model")
    return objective(name, *map(lens.findtext, ("NominalMagnification", "LensNA", "Immersion")))


def _in_order(pixels: np.ndarray, tile: _Tile, axes: list[str]) -> np.ndarray:
    padded = [*tile.spans, *(axis for axis in axes if axis not in tile.spans)]
    pixels = pixels.reshape([len(tile.spans.get(axis, range(1))) for axis in padded])
    return pixels.transpose([padded.index(axis) for axis in axes])


@lru_cache(maxsize=2)  # Neighbouring windows share a tile.
def _decode(path: Path, modified: int, position: int) -> np.ndarray:
    if not _OLD_CZIFILE:
        with czifile.CziFile(str(path)) as czi:
            block: Any = czifile.CziSegment(czi, position).data()
            return block.data()
    with FileHandle(path) as file:
        block = czifile.czifile.Segment(file, position).data()
        check_extent(path, block.data_offset + block.data_size)
        entry = block.directory_entry
        if entry.compression not in (_LZW, _ZSTD0, _ZSTD1):
            return block.data()
        data = block.data(raw=True)
    dtype = np.dtype(entry.dtype).base
    header = data[: data[0]] if entry.compression == _ZSTD1 else b""
    decompress = imagecodecs.lzw_decode if entry.compression == _LZW else imagecodecs.zstd_decode
    decoded = decompress(data[len(header) :], out=prod(entry.shape) * dtype.itemsize)
    unpacked = np.frombuffer(decoded, np.uint8)
    if header[1:3] == b"\x01\x01":  # All low bytes, then all high bytes.
        unpacked = unpacked.reshape(2, -1).T.ravel()
    pixels = unpacked.view(dtype).reshape(entry.shape)
    return pixels[..., [2, 1, 0, 3][: entry.shape[-1]]] if entry.shape[-1] > 1 else pixels


def _time_stamps(czi: Any) -> np.ndarray:
    for attachment in czi.attachments() if czi.header.attachment_directory_position else ():
        if attachment.attachment_entry.name == "TimeStamps":
            data = attachment.data(raw=True)
            return np.frombuffer(data, "<f8", struct.unpack_from("<i", data, 4)[0], offset=8)
    return np.empty(0)


def _steps(root: Element, times: np.ndarray) -> dict[str, Step]:
    steps = {
        axis: step_in_metres(root.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value"))
        for axis in "ZYX"
    }
    planned = root.findtext(".//Dimensions/T/Positions/Interval/Increment")
    measured = interval(times, "s")
    return steps | {"T": measured if measured.unit else step(planned, "s")}
