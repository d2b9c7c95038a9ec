from .calibration import MICROMETRES, step
from .destination import Inputs, check_distinct, check_output
from .folders import find_images, list_folder, set_members
from .formats import (
    OUTPUT_FORMATS,
    READABLE_SUFFIXES,
    is_for_suite2p,
    is_store,
    is_zarr,
    output_suffix,
)
from .integers import int16_gain
from .layout import bands
from .raw_link import find_raw, is_linked, raw_link
from .reading import is_plane_folder, read, read_all, read_fields, read_provenance
from .staging import write_bytes, write_text
from .tables import as_csv, as_text
from .writing import ImageWriter, check_image_output, create, write

__all__ = [
    "MICROMETRES",
    "OUTPUT_FORMATS",
    "READABLE_SUFFIXES",
    "ImageWriter",
    "Inputs",
    "as_csv",
    "as_text",
    "bands",
    "check_distinct",
    "check_image_output",
    "check_output",
    "create",
    "find_images",
    "find_raw",
    "int16_gain",
    "is_for_suite2p",
    "is_linked",
    "is_plane_folder",
    "is_store",
    "is_zarr",
    "list_folder",
    "output_suffix",
    "raw_link",
    "read",
    "read_all",
    "read_fields",
    "read_provenance",
    "set_members",
    "step",
    "write",
    "write_bytes",
    "write_text",
]
