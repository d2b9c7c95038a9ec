"""OME-XML: which files make a set, and what it says of their images."""

import re
from math import prod
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from napari_hush.data import Objective
from napari_hush.errors import HushError
from napari_hush.io.calibration import MICROMETRES, Step, interval, step
from napari_hush.io.failures import absurd
from napari_hush.io.header import ChannelInfo, Header, channel_info, objective

_SMALLEST_PAGE_BYTES = 64
_PLAUSIBLE_PLAN = 2**20
"""A recording that was stopped early may have planned this many planes, however small it is."""


def parse(text: str | bytes | None) -> Element | None:
    try:
        return ElementTree.fromstring(text or "")
    except ElementTree.ParseError:
        return None


def metadata_file(root: Element) -> str | None:
    """The file that holds the set's header, if this one only points to it."""
    pointer = root.find("{*}BinaryOnly")
    return None if pointer is None else pointer.get("MetadataFile")


def member_files(root: Element, holder: Path) -> list[Path]:
    """The files with the pixels. A file knows itself by its UUID, so it may have been renamed."""
    links = root.findall(".//{*}TiffData/{*}UUID")
    uuids = {link.text for link in links}
    if len(uuids) == 1 and "UUID" not in root.attrib and holder.suffix.lower() != ".ome":
        root.set("UUID", uuids.pop() or "")
    return list(dict.fromkeys(linked_file(root, holder, link) for link in links)) or [holder]


def linked_file(root: Element, holder: Path, link: Element | None) -> Path:
    if link is None or link.text == root.get("UUID"):
        return holder
    return holder.parent / link.get("FileName", holder.name)


def check_set(root: Element, members: list[Path]) -> None:
    """Refuse what tifffile would fill with zeros, or allocate without bound."""
    if missing := [member.name for member in members if not member.is_file()]:
        raise missing_member(missing[0])
    counts = [
        sum(
            prod(abs(int(part.attrib[f"Size{axis}"])) for axis in "ZCT")
            for part in stored_pixels(root)
        )
    ]
    for element in root.iter():
        if element.tag.endswith("TiffData"):
            counts += [int(element.get(key, 0)) for key in ("PlaneCount", "NumPlanes")]
        elif "ModuloAlong" in element.tag and "End" in element.attrib:
            span = float(element.attrib["End"]) - float(element.get("Start", 0))
            counts.append(int(span / float(element.get("Step", 1))))
    stored_bytes = sum(member.stat().st_size for member in members)
    if max(counts) > max(stored_bytes // _SMALLEST_PAGE_BYTES, _PLAUSIBLE_PLAN):
        raise absurd(f"{max(counts):,} planes in {stored_bytes:,} bytes; it may be truncated")


def missing_member(name: str) -> HushError:
    return HushError(
        f"it is part of a set of files, and {name} is missing. "
        "Keep the whole set in one folder, under its original names."
    )


def stored_pixels(root: Element) -> list[Element]:
    return root.findall("{*}Image/{*}Pixels[{*}TiffData]")


def headers(root: Element) -> list[Header]:
    """One for each of `stored_pixels`."""
    lenses = root.findall("{*}Instrument/{*}Objective")
    return [
        Header(_steps(pixels), _channels(pixels), _objective(image, lenses))
        for image in root.iterfind("{*}Image")
        for pixels in image.iterfind("{*}Pixels[{*}TiffData]")
    ]


def _channels(pixels: Element) -> list[ChannelInfo]:
    return [
        channel_info(
            channel.get("Name"),
            _color(channel.get("Color", "")),
            *(_nanometres(channel, f"{kind}Wavelength") for kind in ("Excitation", "Emission")),
        )
        for channel in pixels.findall("{*}Channel")
    ]


def _steps(pixels: Element) -> dict[str, Step]:
    found = {
        axis: step(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    }
    planned = step(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    return found | {"T": planned if planned.unit else _interval_from_time_stamps(pixels)}


def _color(rgba: str) -> str | None:
    """OME packs red, green, blue and alpha into a signed integer."""
    return f"{int(rgba) >> 8 & 0xFFFFFF:06X}" if re.fullmatch(r"-?\d{1,10}", rgba) else None


def _nanometres(channel: Element, key: str) -> float | None:
    micrometres = step(channel.get(key), channel.get(f"{key}Unit", "nm")).to(MICROMETRES)
    return micrometres and round(1000 * micrometres, 6)


def _objective(image: Element, lenses: list[Element]) -> Objective | None:
    used = {settings.get("ID") for settings in image.iterfind("{*}ObjectiveSettings")}
    lenses = [lens for lens in lenses if lens.get("ID") in used or len(lenses) == 1]
    keys = "Model", "NominalMagnification", "LensNA", "Immersion"
    return objective(*map(lenses[0].get, keys)) if lenses else None


def _interval_from_time_stamps(pixels: Element) -> Step:
    planes = pixels.findall("{*}Plane[@TheZ='0'][@TheC='0'][@DeltaT]")
    try:
        times = sorted(float(plane.attrib["DeltaT"]) for plane in planes)
        return interval(times, planes[0].get("DeltaTUnit", "s"))
    except (ValueError, IndexError):
        return Step()
