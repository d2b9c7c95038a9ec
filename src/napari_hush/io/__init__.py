"""Microscopy files to and from `Image`. Each format's library loads when a file needs it."""

from napari_hush.io.destination import Inputs, check_output, write_bytes, write_text
from napari_hush.io.folders import find_images
from napari_hush.io.formats import OUTPUT_FORMATS, READABLE_SUFFIXES, is_zarr, output_suffix
from napari_hush.io.reading import is_plane_folder, read, read_all, read_provenance
from napari_hush.io.writing import ImageWriter, bands, create, write

__all__ = [
    "OUTPUT_FORMATS",
    "READABLE_SUFFIXES",
    "ImageWriter",
    "Inputs",
    "bands",
    "check_output",
    "create",
    "find_images",
    "is_plane_folder",
    "is_zarr",
    "output_suffix",
    "read",
    "read_all",
    "read_provenance",
    "write",
    "write_bytes",
    "write_text",
]
