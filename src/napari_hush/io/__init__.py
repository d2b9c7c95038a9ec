"""Microscopy files to and from `Image`. Each format's library loads when a file needs it."""

from napari_hush.io.folders import find_images
from napari_hush.io.reading import is_plane_folder, read, read_all, read_provenance
from napari_hush.io.writing import Sink, create, write

__all__ = [
    "Sink",
    "create",
    "find_images",
    "is_plane_folder",
    "read",
    "read_all",
    "read_provenance",
    "write",
]
