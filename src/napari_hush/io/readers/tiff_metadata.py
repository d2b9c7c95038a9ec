"""Axes, calibration and channel names in the dialects of TIFF other than OME."""

from math import prod
from typing import Any

import numpy as np

from napari_hush.io.calibration import MICROMETRES, Step, step, step_in_metres
from napari_hush.io.readers.series import UNKNOWN

# tifffile's codes: S samples, E wavelength, H lifetime, R position, M mosaic tile.
_LABELS = dict(zip("TZYXCSEHFRM", "TZYXCCCCFFF", strict=True))
_MICROMETRES_PER_RESOLUTION_UNIT = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}
_COARSEST_PIXEL = 20.0
"""In micrometres. Anything coarser is a screen's or printer's resolution, such as 72 dpi."""


def dimensions(tif: Any, series: Any) -> tuple[str, tuple[int, ...]]:
    if series.kind == "scanimage":
        stack = _scanimage_stack(_scanimage_settings(tif), len(series))
        return "".join(stack) + "YX", (*stack.values(), *series.keyframe.shape)
    codes = series.axes.replace("P", "R") if series.kind == "lsm" else series.axes
    return "".join(_LABELS.get(code, UNKNOWN) for code in codes.upper()), series.shape


def steps(tif: Any, series: Any) -> dict[str, Step]:
    page = series.keyframe
    if series.kind == "lsm":
        lsm = tif.lsm_metadata
        found = {axis: step_in_metres(lsm.get(f"VoxelSize{axis}")) for axis in "ZYX"}
        return found | {"T": step(lsm.get("TimeIntervall"), "s")}
    if series.kind == "scanimage":
        return _scanimage_steps(_scanimage_settings(tif), page)
    if series.kind in ("mmstack", "ndtiff"):
        summary = tif.micromanager_metadata.get("Summary", {})
        pixel = step(summary.get("PixelSize_um"), "µm")
        found = dict.fromkeys("YX", pixel) if pixel.unit else _resolution(page)
        # Without a calibration, Micro-Manager writes 1 µm.
        return {axis: size for axis, size in found.items() if size.size != 1} | {
            "Z": step(summary.get("z-step_um"), "µm"),
            "T": step(summary.get("Interval_ms"), "ms"),
        }
    if series.kind == "stk" and (stk := tif.stk_metadata).get("SpatialCalibration"):
        unit = stk.get("CalibrationUnits", "")
        found = {axis: step(stk.get(f"{axis}Calibration"), unit) for axis in "YX"}
        return found | {"Z": step(np.ravel(stk.get("ZDistance", 0))[0], unit)}
    if tif.is_imagej:
        return _resolution(page) | imagej_steps(tif.imagej_metadata, _pixel_size(page))
    return _resolution(page)


def channel_names(tif: Any, series: Any, channels: int) -> list[str]:
    names: Any = []
    if series.kind == "lsm":
        names = tif.lsm_metadata.get("ChannelColors", {}).get("ColorNames")
    elif series.kind in ("mmstack", "ndtiff"):
        names = tif.micromanager_metadata.get("Summary", {}).get("ChNames")
    elif tif.is_imagej:
        # ImageJ labels planes. Labels name the channels only if they repeat with them.
        labels = tif.imagej_metadata.get("Labels")
        if isinstance(labels, list) and len(set(labels)) <= channels:
            names = labels[:channels]
    return [str(name) for name in names] if isinstance(names, list) else []


def imagej_steps(header: dict[str, Any], pixel_size: dict[str, float]) -> dict[str, Step]:
    unit = header.get("unit", "")
    found = {
        axis: step(size, header.get(f"{axis.lower()}unit", unit))
        for axis, size in (pixel_size | {"Z": header.get("spacing", 1)}).items()
    }
    found["T"] = step(header.get("finterval"), header.get("tunit", "s"))
    return {axis: size for axis, size in found.items() if size.unit}


def _pixel_size(page: Any) -> dict[str, float]:
    fractions = {axis: page.tags.valueof(f"{axis}Resolution") for axis in "YX"}
    return {
        axis: fraction[1] / fraction[0]
        for axis, fraction in fractions.items()
        if isinstance(fraction, tuple) and fraction[0]
    }


def _resolution(page: Any) -> dict[str, Step]:
    factor = _MICROMETRES_PER_RESOLUTION_UNIT.get(page.tags.valueof("ResolutionUnit"), 0.0)
    found = {axis: step(size * factor, "µm") for axis, size in _pixel_size(page).items()}
    return {
        a: size for a, size in found.items() if 0 < (size.to(MICROMETRES) or 0) < _COARSEST_PIXEL
    }


def _scanimage_settings(tif: Any) -> dict[str, Any]:
    from tifffile import matlabstr2py

    if settings := (tif.scanimage_metadata or {}).get("FrameData"):
        return settings
    try:  # Before 2016 the settings are the first page's description.
        settings = matlabstr2py(tif.pages.first.description.replace("\r", "\n"))
    except ValueError:
        return {}
    return settings if isinstance(settings, dict) else {}


def _scanimage_stack(settings: dict[str, Any], pages: int) -> dict[str, int]:
    """ScanImage interleaves channels. Where its settings do not fit the pages, time is guessed."""

    def count(*keys: str) -> int:
        values = (settings.get(key) for key in keys)
        return next((value for value in values if isinstance(value, int) and value > 0), 1)

    saved = settings.get("SI.hChannels.channelSave")
    channels = len(saved) if isinstance(saved, list) else count("state.acq.numberOfChannelsSave")
    if not channels or pages % channels:
        return {UNKNOWN: pages}
    frames = pages // channels
    slices = count(
        "SI.hStackManager.actualNumSlices",
        "SI.hStackManager.numSlices",
        "state.acq.numberOfZSlices",
    )
    if slices == 1 or settings.get("SI.hStackManager.enable") is False:
        return {"T": frames, "C": channels}
    if settings.get("SI.hFastZ.enable"):
        with_flyback = count(
            "SI.hStackManager.numFramesPerVolumeWithFlyback", "SI.hFastZ.numFramesPerVolume"
        )
        slices = max(slices, with_flyback)
        stack = {"T": frames // slices, "Z": slices, "C": channels}
    else:
        stack = {"Z": slices, "T": frames // slices, "C": channels}
    return stack if prod(stack.values()) == pages else {UNKNOWN: frames, "C": channels}


def _scanimage_steps(settings: dict[str, Any], page: Any) -> dict[str, Step]:
    rate = "scanVolumeRate" if settings.get("SI.hFastZ.enable") else "scanFrameRate"
    hertz = settings.get(f"SI.hRoiManager.{rate}")
    averaged = settings.get("SI.hScan2D.logAverageFactor", 1)
    return _resolution(page) | {
        "Z": step(settings.get("SI.hStackManager.stackZStepSize"), "µm"),
        "T": step(averaged / hertz if hertz else None, "s"),
    }
