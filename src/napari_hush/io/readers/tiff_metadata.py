"""Axes, calibration and channels in the dialects of TIFF other than OME."""

import re
from typing import Any

import numpy as np

from napari_hush.io.calibration import MICROMETRES, Step, number, step, step_in_metres
from napari_hush.io.header import RGB, ChannelInfo, Header, channel_info, objective
from napari_hush.io.readers import imagej
from napari_hush.io.readers.series import UNKNOWN

# tifffile's codes: S samples, E wavelength, H lifetime, R position, M mosaic tile, J and K the
# column and row of a tile.
_LABELS = dict(zip("TZYXCSEHFRMJK", "TZYXCCCCFFFFF", strict=True))
_MICROMETRES_PER_RESOLUTION_UNIT = {2: 25400.0, 3: 1e4, 4: 1e3, 5: 1.0}
_COARSEST_PIXEL = 20.0
"""In micrometres. Anything coarser is a screen's or printer's resolution, such as 72 dpi."""
_COLOR_PHOTOMETRICS = (2, 6)
"""RGB and YCbCr."""


def labels(series: Any) -> str:
    codes = series.axes.replace("P", "R") if series.kind == "lsm" else series.axes
    return "".join(_LABELS.get(code, UNKNOWN) for code in codes.upper())


def header(tif: Any, series: Any, channels: int) -> Header:
    page = series.keyframe
    if series.kind == "lsm":
        return _lsm(tif.lsm_metadata)
    if series.kind in ("mmstack", "ndtiff"):
        return _micro_manager(tif.micromanager_metadata.get("Summary", {}), page)
    if page.software.startswith("Prairie View"):  # Its MetaMorph tags always say 99 µm.
        return Header()
    if series.kind == "stk" and (stk := tif.stk_metadata).get("SpatialCalibration"):
        unit = stk.get("CalibrationUnits", "")
        steps = {axis: step(stk.get(f"{axis}Calibration"), unit) for axis in "YX"}
        return Header(steps | {"Z": step(np.ravel(stk.get("ZDistance", 0))[0], unit)})
    if tif.is_metaseries:
        return _metaseries(tif.metaseries_metadata.get("PlaneInfo", {}))
    if tif.is_imagej:
        return imagej_header(tif.imagej_metadata, page, channels)
    return Header(resolution(page) | _vendor_steps(tif), _rgb(page, channels))


def imagej_header(metadata: dict[str, Any], page: Any, channels: int) -> Header:
    steps = resolution(page) | imagej.steps(metadata, _pixel_size(page))
    return Header(steps, _rgb(page, channels) or imagej.channels(metadata, page, channels))


def resolution(page: Any) -> dict[str, Step]:
    factor = _MICROMETRES_PER_RESOLUTION_UNIT.get(page.tags.valueof("ResolutionUnit"), 0.0)
    found = {axis: step(size * factor, "µm") for axis, size in _pixel_size(page).items()}
    return {
        a: size for a, size in found.items() if 0 < (size.to(MICROMETRES) or 0) < _COARSEST_PIXEL
    }


def _pixel_size(page: Any) -> dict[str, float]:
    fractions = {axis: page.tags.valueof(f"{axis}Resolution") for axis in "YX"}
    return {
        axis: fraction[1] / fraction[0]
        for axis, fraction in fractions.items()
        if isinstance(fraction, tuple) and fraction[0]
    }


def _rgb(page: Any, channels: int) -> tuple[ChannelInfo, ...]:
    return RGB if page.photometric in _COLOR_PHOTOMETRICS and channels == len(RGB) else ()


def _lsm(lsm: dict[str, Any]) -> Header:
    steps = {axis: step_in_metres(lsm.get(f"VoxelSize{axis}")) for axis in "ZYX"}
    display = lsm.get("ChannelColors", {})
    return Header(
        steps | {"T": step(lsm.get("TimeIntervall"), "s")},
        _channels(display.get("ColorNames"), display.get("Colors")),
        objective(lsm.get("ScanInformation", {}).get("Objective")),
    )


def _micro_manager(summary: dict[str, Any], page: Any) -> Header:
    pixel = step(summary.get("PixelSize_um"), "µm")
    found = dict.fromkeys("YX", pixel) if pixel.unit else resolution(page)
    # Without a calibration, Micro-Manager writes 1 µm.
    steps = {axis: size for axis, size in found.items() if size.size != 1} | {
        "Z": step(summary.get("z-step_um"), "µm"),
        "T": step(summary.get("Interval_ms"), "ms"),
    }
    colors = [f"{argb & 0xFFFFFF:06X}" for argb in summary.get("ChColors") or ()]
    return Header(steps, _channels(summary.get("ChNames"), colors))


def _channels(names: Any, colors: Any) -> list[ChannelInfo]:
    if not isinstance(names, list):
        return []
    colors = colors if colors and len(colors) >= len(names) else [None] * len(names)
    return list(map(channel_info, names, colors))


def _metaseries(plane: dict[str, Any]) -> Header:
    """MetaMorph and ImageXpress."""
    unit = plane.get("spatial-calibration-units") if plane.get("spatial-calibration-state") else ""
    return Header(
        {axis: step(plane.get(f"spatial-calibration-{axis.lower()}"), unit) for axis in "YX"},
        [channel_info(plane.get("_IllumSetting_"), emission_nm=plane.get("wavelength"))],
        objective(plane.get("_MagSetting_"), aperture=plane.get("_MagNA_")),
    )


def _vendor_steps(tif: Any) -> dict[str, Step]:
    """Pixel sizes that are kept in a maker's own tag."""
    if tif.is_fei:
        scan = tif.fei_metadata.get("Scan", {})
        metres = scan.get("PixelHeight"), scan.get("PixelWidth")
        return dict(zip("YX", map(step_in_metres, metres), strict=True))
    if tif.is_sem:
        return dict.fromkeys("YX", _zeiss_sem_pixel(tif.sem_metadata, tif.pages.first.imagewidth))
    if tif.pages.first.is_svs:
        found = re.search(r"\|\s*MPP\s*=([^|]+)", tif.pages.first.description)
        return dict.fromkeys("YX", step(found[1], "µm")) if found else {}
    if tif.is_fluoview:  # Also Andor's. Each dimension has a name, size, origin, step and unit.
        return {
            name[0].upper(): step(size, unit)
            for name, _, _, size, unit in tif.fluoview_metadata["Dimensions"]
            if name.upper() in ("X", "Y", "Z", "T", "TIME")
        }
    if tif.is_sis:
        metres = tif.sis_metadata.get("pixelsizey"), tif.sis_metadata.get("pixelsizex")
        # Olympus writes 1 m where there is no calibration.
        return {a: step_in_metres(m) for a, m in zip("YX", metres, strict=True) if m and m != 1}
    return {}


def _zeiss_sem_pixel(tag: dict[str, Any], width: int) -> Step:
    """Each named entry has a label, a size and a unit. Older files lack the first choices."""

    def named(key: str, pixels: int = 1) -> Step:
        size, *unit = " ".join(map(str, tag.get(key, ())[1:])).split() or [""]
        return step(number(size) / pixels, "".join(unit))

    # The fourth unnamed entry is the pixel size in metres, were the picture 1024 pixels wide.
    unnamed = step_in_metres(number(next(iter(tag[""][3:]), None)) * 1024 / width)
    choices = (
        named("ap_image_pixel_size"),
        named("ap_width", width),
        unnamed,
        named("ap_pixel_size"),
    )
    return next((choice for choice in choices if choice.unit), Step())
