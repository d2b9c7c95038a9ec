"""OME-XML: which files make a set, what its images measure, and the header that we write."""

import json
import re
from itertools import pairwise
from math import prod
from pathlib import Path
from statistics import median
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from napari_hush.errors import HushError
from napari_hush.io.calibration import MICROMETRES, SECONDS, Step, step
from napari_hush.io.failures import absurd
from napari_hush.io.layout import Layout

_NAMESPACE = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SMALLEST_PAGE_BYTES = 64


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
    if max(counts) > stored_bytes // _SMALLEST_PAGE_BYTES:
        raise absurd(f"{max(counts):,} planes in {stored_bytes:,} bytes; it may be truncated")


def missing_member(name: str) -> HushError:
    return HushError(
        f"it is part of a set of files, and {name} is missing. "
        "Keep the whole set in one folder, under its original names."
    )


def stored_pixels(root: Element) -> list[Element]:
    return root.findall("{*}Image/{*}Pixels[{*}TiffData]")


def steps(pixels: Element) -> dict[str, Step]:
    found = {
        axis: step(pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "ZYX"
    }
    interval = step(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    return found | {"T": interval if interval.unit else _interval_from_time_stamps(pixels)}


def channel_names(pixels: Element) -> list[str]:
    return [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]


def _interval_from_time_stamps(pixels: Element) -> Step:
    planes = pixels.findall("{*}Plane[@TheZ='0'][@TheC='0'][@DeltaT]")
    try:
        times = sorted(float(plane.attrib["DeltaT"]) for plane in planes)
        return step(median(b - a for a, b in pairwise(times)), planes[0].get("DeltaTUnit", "s"))
    except ValueError:
        return Step()


def describe(layout: Layout, dtype: np.dtype, provenance: dict[str, Any]) -> str:
    """The header for contiguous planes in stored order, with one OME image for each field."""
    fields = layout.image.size("F")
    frames, slices, channels, height, width = layout.shape
    planes = frames // fields * slices * channels
    sizes = {"X": width, "Y": height, "C": channels, "Z": slices, "T": frames // fields}
    attributes = {f"Size{axis}": str(size) for axis, size in sizes.items()}
    attributes["Type"] = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    for axis in "XYZ":
        if size := layout.step(axis).to(MICROMETRES):
            attributes |= {f"PhysicalSize{axis}": str(size), f"PhysicalSize{axis}Unit": "µm"}
    if interval := layout.step("T").to(SECONDS):
        attributes |= {"TimeIncrement": str(interval), "TimeIncrementUnit": "s"}

    root = Element("OME", xmlns=_NAMESPACE, Creator="napari-hush")
    for field in range(fields):
        name = layout.image.name + (f" field {field}" if fields > 1 else "")
        image = SubElement(root, "Image", ID=f"Image:{field}", Name=_NOT_XML.sub(" ", name))
        SubElement(image, "Description").text = json.dumps(provenance)
        pixels = SubElement(
            image, "Pixels", attributes, ID=f"Pixels:{field}", DimensionOrder="XYCZT"
        )
        for i, label in enumerate(layout.channel_names() or [""] * channels):
            named = {"Name": _NOT_XML.sub(" ", label)} if label else {}
            SubElement(pixels, "Channel", named, ID=f"Channel:{field}:{i}", SamplesPerPixel="1")
        SubElement(pixels, "TiffData", IFD=str(field * planes), PlaneCount=str(planes))
    # TIFF text is ASCII, so other characters become references such as &#181;.
    body = ElementTree.tostring(root, encoding="us-ascii").decode()
    return '<?xml version="1.0" encoding="UTF-8"?>' + body
