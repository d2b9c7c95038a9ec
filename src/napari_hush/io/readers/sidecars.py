"""Calibration that an instrument keeps in an XML file beside its TIFFs.

These files can list a million planes, so they are searched as text, and not parsed.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from napari_hush.data import Image
from napari_hush.io.calibration import Step, even_step, number, step, step_in_metres
from napari_hush.io.readers.numbering import instrument_of

Steps = dict[str, Step]


def calibrated(image: Image) -> Image:
    """`image`, with the steps that its own files lack."""
    file = image.sources[-1]
    sidecars = _SIDECARS.get(instrument_of(file), {})
    if prairie := re.match(r"(.+)[_-]Cycle\d+_", file.name):
        sidecars = {f"{prairie[1]}.xml": _prairie_picture if "Source" in file.name else _prairie}
    steps: Steps = {}
    for name, parse in sidecars.items():
        with suppress(OSError):
            steps = _parsed(file.with_name(name), file.with_name(name).stat().st_mtime_ns, parse)
    own = map(Step, image.scale, image.units)
    merged = [it if it.unit else steps.get(a, it) for a, it in zip(image.axes, own, strict=True)]
    scale, units = zip(*merged, strict=True)
    return replace(image, scale=scale, units=units)


@lru_cache(maxsize=1)  # Every well of a plate asks.
def _parsed(sidecar: Path, modified: int, parse: Callable[[str], Steps]) -> Steps:
    text = sidecar.read_text("utf-8", errors="replace")
    return {axis: size for axis, size in parse(text).items() if size.unit}


def _numbers(pattern: str, text: str) -> list[float]:
    return sorted(set(map(number, set(re.findall(pattern, text)))))


def _sole(pattern: str, text: str) -> float | None:
    """None if the file has several values, as it has where the zoom or the binning differs."""
    found = _numbers(pattern, text)
    return found[0] if len(found) == 1 else None


def _prairie(text: str) -> Steps:
    """A line scan's rows are time, and its columns follow a line that was drawn."""
    return {} if 'type="Linescan"' in text else _prairie_picture(text)


def _prairie_picture(text: str) -> Steps:
    shards = "".join(re.findall(r'(?s)key="micronsPerPixel">.*?</PVStateValue>', text))
    return {
        axis: step(
            _sole(rf'index="{axis}Axis" value="([^"]+)', shards)
            or _sole(rf'key="micronsPerPixel_{axis}Axis"[^>]*value="([^"]+)', text),  # Before 5.2.
            "µm",
        )
        for axis in "YX"
    }


def _cellvoyager(text: str) -> Steps:
    sides = {"Y": "Vertical", "X": "Horizontal"}
    return {a: step(_sole(rf'{it}PixelDimension="([^"]+)', text), "µm") for a, it in sides.items()}


def _opera(text: str) -> Steps:
    steps = {a: step_in_metres(_sole(rf'<ImageResolution{a} Unit="m">([^<]+)', text)) for a in "YX"}
    depths = _numbers(r'<PositionZ Unit="m">([^<]+)', text)
    return steps | {"Z": even_step((1e6 * metres for metres in depths), "µm")}


def _thorimage(text: str) -> Steps:
    """Its `pixelSizeUM` is not the size in the specimen in every version."""
    if re.search(r'primaryDetectorType="0"', text):  # A camera took it, and not the scanner.
        return {}
    scanner = dict(re.findall(r'(\w+)="([^"]*)"', "".join(re.findall(r"<LSM [^>]*>", text)[:1])))
    pixel = step(number(scanner.get("widthUM")) / (number(scanner.get("pixelX")) or 1), "µm")
    depth = step(_sole(r'<ZStage [^>]*stepSizeUM="([^"]+)', text), "µm")
    return {"Z": depth, "Y": pixel, "X": pixel}


_SIDECARS: dict[str, dict[str, Callable[[str], Steps]]] = {
    "CellVoyager": {"MeasurementDetail.mrf": _cellvoyager},
    "Opera": {"Index.idx.xml": _opera, "Index.xml": _opera},
    "ThorImage": {"Experiment.xml": _thorimage},
}
