"""How ScanImage's pages make channels, slices and time points."""

import re
from itertools import groupby
from typing import Any

import numpy as np
from tifffile import matlabstr2py

from napari_hush.errors import HushError
from napari_hush.io.calibration import Step, even_step, step
from napari_hush.io.header import positive
from napari_hush.io.readers.gaps import Recorded

# Each setting's names, from ScanImage 2020 back to 3, without the prefix "scanimage.SI.".
_NAMES = {
    "channels": "hChannels.channelSave channelsSave",
    "channel count": "state.acq.numberOfChannelsSave",
    "is stack": "hStackManager.enable",
    "slices": "hStackManager.actualNumSlices hStackManager.numSlices stackNumSlices "
    "state.acq.numberOfZSlices",
    "frames per slice": "hStackManager.framesPerSlice acqNumFrames state.acq.numberOfFrames",
    "averaged": "hScan2D.logAverageFactor acqNumAveragedFrames state.acq.numAvgFramesSave",
    "is fast": "hFastZ.enable fastZEnable",
    "frames per volume": "hStackManager.numFramesPerVolumeWithFlyback hFastZ.numFramesPerVolume",
    "flyback": "hFastZ.numDiscardFlybackFrames fastZNumDiscardFrames",
    "z step": "hStackManager.actualStackZStepSize hStackManager.stackZStepSize stackZStepSize "
    "state.acq.zStepSize",
    "depths": "hStackManager.zs",
    "has regions": "hRoiManager.mroiEnable",
    "micrometres per degree": "objectiveResolution",
    "frame rate": "hRoiManager.scanFrameRate scanFrameRate state.acq.frameRate",
    "volume rate": "hRoiManager.scanVolumeRate",
    "first frame": "frameNumberAcquisition",
}
_SETTING = re.compile(r"^(?:scanimage\.)?(?:SI\d?\.)?([\w.]+) ?= ?(.+)$", re.MULTILINE)


def settings_of(page: Any) -> dict[str, Any] | None:
    """The settings on a file's first page, by the keys of `_NAMES`; None if it has none."""
    text = f"{page.software}\n{page.description}".replace("\r", "\n")
    if not re.search(r"^(SI\.|scanimage\.SI|state\.)", text, re.MULTILINE):
        return None
    written = dict(_SETTING.findall(text))
    settings = {}
    for key, names in _NAMES.items():
        values = (matlabstr2py(written[name]) for name in names.split() if name in written)
        settings[key] = next((value for value in values if value != []), None)
    return settings


def channel_count(settings: dict[str, Any]) -> int:
    saved = settings["channels"]
    return np.size(saved) if saved else _count(settings, "channel count")


def first_frame(settings: dict[str, Any]) -> int:
    """How many frames of the acquisition lie in earlier files."""
    return (_count(settings, "first frame") - 1) // _count(settings, "averaged")


def volume(settings: dict[str, Any]) -> tuple[int, int, int]:
    """A volume's slices, the frames at each slice, and all its frames with those of the flyback."""
    slices = 1 if settings["is stack"] is False else _count(settings, "slices")
    if slices == 1:
        return 1, 1, 1
    repeats = max(_count(settings, "frames per slice") // _count(settings, "averaged"), 1)
    if not settings["is fast"]:
        return slices, repeats, slices * repeats
    stored = max(_count(settings, "frames per volume"), slices)
    repeats = repeats if slices * repeats <= stored else 1
    return (
        slices,
        repeats,
        stored + _count(settings, "flyback", 0) * (not settings["frames per volume"]),
    )


def arrange(settings: dict[str, Any], pages: int) -> tuple[Recorded, dict[str, Step]]:
    """Channels change fastest, then the frames at one depth, then depth, then the volume."""
    channels = channel_count(settings) if channel_count(settings) <= pages else 1
    frames = np.arange(pages - pages % channels).reshape(-1, channels)
    notes = [f"The last {pages % channels} page(s) lack their other channels, and are left out."]
    notes = notes if pages % channels else []
    averaged = _count(settings, "averaged")
    frame_time = _period(averaged, settings["frame rate"])
    slices, repeats, stored = volume(settings)
    if slices == 1:
        return Recorded(frames, "TC", tuple(notes)), {"T": frame_time}

    steps = {"Z": step(settings["z step"], "µm")}
    depths = [depth for depth, _ in groupby(np.ravel(settings["depths"]).tolist())]
    if len(depths) == slices:
        steps["Z"] = even_step(depths, "µm")
        if not steps["Z"].unit:
            listed = ", ".join(f"{depth:g}" for depth in depths)
            notes.append(f"Its slices are unevenly spaced, so Z has no step: {listed:.200} µm.")
    if settings["is fast"]:
        steps["T"] = _period(averaged, settings["volume rate"])
        if not steps["T"].unit:
            steps["T"] = _period(averaged * stored, settings["frame rate"])
        if stored > slices * repeats:
            notes.append(f"{stored - slices * repeats} flyback frame(s) a volume are left out.")
    if skipped := -first_frame(settings) % stored:
        if skipped >= len(frames):
            raise HushError("it only continues a volume. Open the file in which that begins.")
        frames = frames[skipped:]
        notes.append(f"The first {skipped} frame(s) belong to the last volume of the file before.")
    table, more_notes = _volumes(frames, slices, repeats, stored)
    volumes, _, repeats, _ = table.shape
    if repeats == 1:
        return Recorded(table[:, :, 0], "TZC", (*notes, *more_notes)), steps
    if volumes == 1:
        return Recorded(table[0], "ZTC", (*notes, *more_notes)), steps | {"T": frame_time}
    notes.append(
        f"It has {volumes} volumes with {repeats} frames at each slice. They are read as "
        f"{volumes * repeats} time points, which are not evenly spaced."
    )
    return Recorded(table, "TZTC", (*notes, *more_notes)), steps | {"T": Step()}


def _volumes(
    frames: np.ndarray, slices: int, repeats: int, stored: int
) -> tuple[np.ndarray, list[str]]:
    """The table of volumes, slices, repeats and channels. A volume takes `stored` frames."""
    notes = []
    if len(frames) < slices * repeats:
        repeats = min(repeats, len(frames))
        planned, slices = slices, len(frames) // repeats
        notes.append(f"The recording stopped early: {slices} of {planned} slices were recorded.")
    # The last volume is complete without its flyback frames.
    starts = np.arange(0, len(frames) - slices * repeats + 1, stored)
    kept = starts[-1] + (slices * repeats if notes else stored)
    if kept < len(frames):
        notes.append(
            f"The recording stopped after {len(starts)} whole volume(s). "
            f"The {len(frames) - kept} frame(s) that follow are left out."
        )
    table = frames[starts[:, None] + np.arange(slices * repeats)]
    return table.reshape(len(starts), slices, repeats, -1), notes


def _count(settings: dict[str, Any], key: str, default: int = 1) -> int:
    return int(positive(settings[key]) or 0) or default


def _period(frames: int, hertz: Any) -> Step:
    return step(frames / rate, "s") if (rate := positive(hertz)) else Step()
