"""The OME-XML header of an OME-TIFF. tifffile's own cannot hold an objective."""

import json
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from napari_hush.data import Objective
from napari_hush.io.calibration import MICROMETRES, SECONDS
from napari_hush.io.header import ChannelInfo, channels_of, printable
from napari_hush.io.layout import Layout

_NAMESPACE = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
_IMMERSIONS = {"oil": "Oil", "wat": "Water", "air": "Air", "dry": "Air", "gly": "Glycerol"}
"""The schema's words, by the first letters of what makers call them."""


def describe(layout: Layout, dtype: np.dtype, provenance: dict[str, Any]) -> bytes:
    """The header for contiguous planes in stored order, with one OME image for each field."""
    fields, lens = layout.image.size("F"), layout.image.objective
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
    if lens:
        instrument = SubElement(root, "Instrument", ID="Instrument:0")
        SubElement(instrument, "Objective", _objective(lens), ID="Objective:0")
    for field in range(fields):
        name = layout.image.name + (f" field {field}" if fields > 1 else "")
        image = SubElement(root, "Image", ID=f"Image:{field}", Name=printable(name))
        SubElement(image, "Description").text = json.dumps(provenance)
        if lens:
            SubElement(image, "InstrumentRef", ID="Instrument:0")
            SubElement(image, "ObjectiveSettings", ID="Objective:0")
        pixels = SubElement(
            image, "Pixels", attributes, ID=f"Pixels:{field}", DimensionOrder="XYCZT"
        )
        for i, channel in enumerate(channels_of(layout.image)):
            SubElement(pixels, "Channel", _channel(channel), ID=f"Channel:{field}:{i}")
        SubElement(pixels, "TiffData", IFD=str(field * planes), PlaneCount=str(planes))
    # In UTF-8, because Bio-Formats drops a header that has a reference such as &#181; in it.
    return ('<?xml version="1.0" encoding="UTF-8"?>' + tostring(root, "unicode")).encode()


def _channel(channel: ChannelInfo) -> dict[str, str]:
    rgba = channel.color and int.from_bytes(bytes.fromhex(channel.color[1:] + "FF"), signed=True)
    return _attributes(
        Name=channel.name,
        SamplesPerPixel=1,
        Color=rgba,
        ExcitationWavelength=channel.excitation_nm,
        EmissionWavelength=channel.emission_nm,
    )


def _objective(lens: Objective) -> dict[str, str]:
    return _attributes(
        Model=lens.name,
        NominalMagnification=lens.magnification,
        LensNA=lens.numerical_aperture,
        Immersion=lens.immersion and _IMMERSIONS.get(lens.immersion[:3].lower(), "Other"),
    )


def _attributes(**values: Any) -> dict[str, str]:
    return {key: printable(str(value)) for key, value in values.items() if value}
