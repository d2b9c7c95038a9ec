"""Read AVI, MP4 and Matroska, as miniscopes and cameras record them."""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from napari_hush.data import Box, slices
from napari_hush.errors import HushError
from napari_hush.io.calibration import Step, interval, step
from napari_hush.io.failures import truncated
from napari_hush.io.header import LOSSY, RGB, Header
from napari_hush.io.lazy import from_planes
from napari_hush.io.readers.series import Series, assemble

_CONTAINERS = "avi,mov,matroska"
"""FFmpeg would also follow playlists to other files and addresses."""
_RUN_BYTES = 2**26
"""Frames that depend on one another are decoded in runs of this size, and the last two kept."""
_GREY_TOLERANCE = 3
"""Grey that was stored as colour comes back with red, green and blue this far apart at most."""
_EDITED_TIME_STAMPS = (
    "timeStamps.csv is not as the Miniscope software writes it, so the frame interval is unknown."
)


class _KeyFrame(NamedTuple):
    number: int
    time: int
    position: int


@dataclass(frozen=True, eq=False)
class _Video:
    path: Path
    count: int
    keys: list[_KeyFrame]
    pixel_format: str
    run_length: int

    def frame(self, number: int) -> np.ndarray:
        after = bisect_right(self.keys, number, key=lambda key: key.number)
        key = self.keys[after - 1]
        end = self.keys[after].number if after < len(self.keys) else self.count
        start = number - (number - key.number) % self.run_length
        return _decode(self, key, start, min(start + self.run_length, end))[number - start]


def open_series(path: Path) -> list[Series]:
    with _open(path) as container:
        if not container.streams.video:
            return []
        stream = container.streams.video[0]
        context, planned, rate = stream.codec_context, stream.frames, stream.average_rate
        if context is None or context.format is None:
            raise HushError("its codec is not read. Convert it to FFV1 or TIFF with ffmpeg.")
        pixel_format, size = _pixel_format(context.format), 6 * context.height * context.width
        notes = [LOSSY] if context.codec.lossy else []
        count, keys, last = _index(path, container, stream)
        if not planned and rate and count:  # Matroska lists a duration in place of the frames.
            planned = count + _frames_after(last, container, stream)
    if not count:
        raise truncated("it has no frames")
    if count < planned:
        notes.append(f"It holds {count:,} of the {planned:,} frames that its header lists.")
    video = _Video(path, count, keys, pixel_format, max(_RUN_BYTES // size, 1))
    probes = [video.frame(key.number) for key in (keys[0], keys[len(keys) // 2], keys[-1])]
    is_grey = all(np.ptp(frame, axis=-1).max() <= _GREY_TOLERANCE for frame in probes)
    samples = slice(probes[0].shape[-1] // 2, probes[0].shape[-1] // 2 + 1) if is_grey else slice(3)

    def read_plane(number: int, window: Box) -> np.ndarray:
        return video.frame(number)[..., samples][slices(window)].copy()

    array = from_planes(path, (count,), probes[0][..., samples].shape, probes[0].dtype, read_plane)
    frame_time = step(1 / rate, "s") if rate else Step()
    # The Miniscope software writes a fixed rate into the video, and the true times beside it.
    if (table := path.with_name("timeStamps.csv")).is_file():
        frame_time = _miniscope_interval(table)
        notes += [] if frame_time.unit else [_EDITED_TIME_STAMPS]
    header = Header({"T": frame_time}, RGB, notes=notes)
    return [Series("", partial(assemble, array, "TYXC", header), may_alternate=True)]


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    options = {"format_whitelist": _CONTAINERS}
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=options) as container:
            yield container
    except av.FFmpegError as error:  # Some pose as errors of the disk.
        raise truncated(f"FFmpeg says: {error.strerror}") from error


def _pixel_format(stored: Any) -> str:
    """Grey is taken as it is stored. Anything else is converted to red, green and blue."""
    if stored.name.startswith("gray"):
        return stored.name
    return "rgb48le" if stored.components[0].bits > 8 else "rgb24"


def _index(path: Path, container: Any, stream: Any) -> tuple[int, list[_KeyFrame], int]:
    """The number of frames, those at which decoding can start, and the last time stamp."""
    stamps, starts = [], []
    for packet in container.demux(stream):
        if packet.size and not packet.is_discard and not packet.is_corrupt:
            stamps.append(packet.dts if packet.pts is None else packet.pts)
            if packet.is_keyframe:
                time = stamps[-1] if packet.dts is None else packet.dts
                starts.append((stamps[-1], time, packet.pos))
    shown = sorted(stamps)  # Packets come in the order of decoding.
    if stream.codec_context.has_b_frames and shown == stamps:
        with _open(path) as again:  # AVI keeps no order of display, so only decoding tells it.
            shown = [frame.pts for frame in again.decode(video=0)]
    numbers = {stamp: number for number, stamp in enumerate(shown)}
    keys = [_KeyFrame(numbers[stamp], *place) for stamp, *place in starts if numbers.get(stamp)]
    return len(shown), [_KeyFrame(0, 0, 0), *keys], max(stamps, default=0)


def _frames_after(stamp: int, container: Any, stream: Any) -> int:
    """How many more the header's duration calls for. A sound track may last longer than they do."""
    seconds = (container.duration or 0) / av.time_base * (len(container.streams) == 1)
    if tag := re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", "")):
        seconds = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
    return max(round((seconds - stamp * stream.time_base) * stream.average_rate) - 1, 0)


@lru_cache(maxsize=2)
def _decode(video: _Video, key: _KeyFrame, start: int, stop: int) -> list[np.ndarray]:
    with _open(video.path) as container:
        stream = container.streams.video[0]
        if key.number:
            container.seek(key.time, stream=stream)
        # Seeking may land on an earlier key frame.
        packets = dropwhile(lambda it: it.size and it.pos < key.position, container.demux(stream))
        frames: Iterator[Any] = (frame for packet in packets for frame in packet.decode())
        if key.number:
            frames = dropwhile(lambda frame: not frame.key_frame, frames)
        wanted = islice(frames, start - key.number, stop - key.number)
        run = [np.atleast_3d(frame.to_ndarray(format=video.pixel_format)) for frame in wanted]
    if len(run) < stop - start:
        raise truncated(f"frame {start + len(run)} does not decode")
    return run


def _miniscope_interval(table: Path) -> Step:
    with suppress(KeyError, TypeError, ValueError, csv.Error):
        rows = csv.DictReader(table.read_text("utf-8-sig").splitlines())
        return interval((float(row["Time Stamp (ms)"]) for row in rows), "ms")
    return Step()
