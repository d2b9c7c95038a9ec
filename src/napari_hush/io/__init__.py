"""Microscopy files to and from `Image`. Each format's library loads when a file needs it."""

from napari_hush.io.destination import Inputs, check_output, write_bytes, write_text
from napari_hush.io.folders import find_images
from napari_hush.io.formats import is_zarr
from napari_hush.io.reading import is_plane_folder, read, read_all, read_provenance
from napari_hush.io.writing import Sink, bands, create, write

__all__ = [
    "Inputs",
    "Sink",
    "bands",
    "check_output",
    "create",
    "find_images",
    "is_plane_folder",
    "is_zarr",
    "read",
    "read_all",
    "read_provenance",
    "write",
    "write_bytes",
    "write_text",
]
