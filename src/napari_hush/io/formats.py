"""Tell a file's format: by content when reading, by name when writing."""

import re
from pathlib import Path
from typing import NamedTuple

from napari_hush.errors import HushError

PARTIAL_SUFFIX = ".partial"
NDTIFF_FOLDER = "Full resolution"
"""Where Micro-Manager keeps the pixels of an NDTiff pyramid."""


class InputFormat(NamedTuple):
    label: str
    suffixes: tuple[str, ...]
    signature: bytes
    """A regular expression that matches the start of a file."""


READERS = {
    "tiff": InputFormat(
        "TIFF",
        (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk", ".svs"),
        rb"II[*+]\0|MM\0[*+]",
    ),
    "ome_zarr": InputFormat("OME-Zarr", (".zarr",), rb"(?!)"),  # It is a folder.
    "nikon": InputFormat("ND2", (".nd2",), rb"\xda\xce\xbe\x0a|\0\0\0\x0cjP  "),
    "zeiss": InputFormat("CZI", (".czi",), rb"ZISRAWFILE"),
    "leica": InputFormat("LIF", (".lif",), rb"\x70\0\0\0.{4}\x2a"),
    "hdf5": InputFormat("HDF5, NWB, Imaris", (".h5", ".hdf5", ".hdf", ".nwb", ".ims"), rb"\x89HDF"),
    "metamorph": InputFormat("MetaMorph", (".nd",), rb'(\xef\xbb\xbf)?"NDInfoFile"'),
    "video": InputFormat(
        "AVI, MP4", (".avi", ".mp4", ".mov", ".mkv"), rb"RIFF.{4}AVI |.{4}ftyp|\x1a\x45\xdf\xa3"
    ),
    "png": InputFormat("PNG", (".png",), rb"\x89PNG"),
    "jpeg": InputFormat("JPEG", (".jpg", ".jpeg"), rb"\xff\xd8\xff"),
    "npy": InputFormat("NumPy", (".npy",), rb"\x93NUMPY"),
    "mrc": InputFormat("MRC", (".mrc", ".mrcs", ".st", ".rec", ".ali"), rb".{208}MAP[ \0]"),
    "deltavision": InputFormat("DeltaVision", (".dv", ".r3d"), rb".{96}(\xa0\xc0|\xc0\xa0)"),
}
"""By their module in `readers`. Signatures that lie further into a file come last."""

READABLE_SUFFIXES = tuple(suffix for format in READERS.values() for suffix in format.suffixes)
"""The suffixes of the files and stores that `read` opens, in lower case."""

_WITH_FIJI = "In Fiji, open it with Plugins > Bio-Formats > Importer, and save it as TIFF."
_NOT_READ = [
    ("Olympus / Evident", ".oir .oib .oif .vsi .ets", _WITH_FIJI),
    ("N5", ".n5", "In Fiji, open it with File > Import > HDF5/N5/Zarr, and save it as TIFF."),
    ("DAX", ".dax", "Convert it to TIFF, as with dax_to_tiff.py of storm-analysis."),
    ("Opera Flex", ".flex", _WITH_FIJI),
    ("Camera raw", ".dng .nef .cr2 .arw", "Develop it to a linear 16-bit TIFF."),
    ("Zeiss AxioVision", ".zvi", _WITH_FIJI),
    ("Leica", ".lof .xlef .lei", "Save it from LAS X as .lif."),
    ("3i SlideBook", ".sld .sldy", "Export it from SlideBook as OME-TIFF."),
    ("Volocity", ".mvd2", _WITH_FIJI),
    ("Gatan DigitalMicrograph", ".dm3 .dm4", _WITH_FIJI),
    ("Image Cytometry Standard", ".ics .ids", _WITH_FIJI),
    ("Hamamatsu", ".dcimg .cxd .his", _WITH_FIJI),
    ("Andor", ".sif", _WITH_FIJI),
    ("Princeton Instruments", ".spe", _WITH_FIJI),
    ("Becker & Hickl", ".sdt", _WITH_FIJI),
    ("DICOM", ".dcm", _WITH_FIJI),
    ("NIfTI", ".nii", _WITH_FIJI),
    ("PicoQuant", ".ptu", "Export its intensity image from SymPhoTime as TIFF."),
    ("Inscopix", ".isxd", "Export it from Inscopix's software as TIFF or NWB."),
    ("Scanbox", ".sbx", "Convert it to TIFF or HDF5 with Scanbox's tools."),
    ("MATLAB", ".mat", "Save the array from MATLAB with imwrite or h5write."),
    ("NumPy archive", ".npz", "Save the array on its own with numpy.save."),
    ("picture", ".bmp .gif", "Open it in Fiji, and save it as TIFF."),
    ("headerless", ".raw", "In Fiji, open it with File > Import > Raw, and save it as TIFF."),
]
BIGDATAVIEWER = (
    "BigDataViewer files are not read. In Fiji, open the XML file with "
    "File > Import > BigDataViewer, and save it as TIFF."
)
_SNIFFED_BYTES = 4096


class OutputFormat(NamedTuple):
    label: str
    suffixes: tuple[str, ...]
    """The first is the usual one."""
    dtypes: tuple[str, ...]
    writer: str
    """Its module in `writers`."""


_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")
_OME_TYPES = (*_IMAGEJ_TYPES, "int8", "uint32", "int32", "float64")
_ALL_TYPES = (*_OME_TYPES, "uint64", "int64", "float16")
OUTPUT_FORMATS = {
    "ome-tiff": OutputFormat("OME-TIFF", (".ome.tif", ".ome.tiff"), _OME_TYPES, "tiff"),
    "imagej": OutputFormat("ImageJ TIFF", (".tif", ".tiff"), _IMAGEJ_TYPES, "tiff"),
    "ome-zarr": OutputFormat("OME-Zarr", (".ome.zarr", ".zarr"), _ALL_TYPES, "ome_zarr"),
    "suite2p": OutputFormat("HDF5 for suite2p", (".suite2p.h5",), ("int16",), "hdf5"),
    "hdf5": OutputFormat("HDF5", (".h5", ".hdf5"), _ALL_TYPES, "hdf5"),
    "mrc": OutputFormat("MRC", (".mrc",), ("int8", "int16", "uint16", "float32"), "mrc"),
}
"""By the name that `format=` takes. The first is the default. The first suffix to match wins."""


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def is_store(folder: Path) -> bool:
    """Whether a folder is one dataset, whose files mean nothing on their own."""
    return (
        folder.suffix.lower() == ".zarr"
        or is_zarr(folder)
        or _is_n5(folder)
        or (folder / NDTIFF_FOLDER / "NDTiff.index").is_file()
    )


def _is_n5(folder: Path) -> bool:
    description = folder / "attributes.json"
    return folder.suffix.lower() == ".n5" or (
        description.is_file() and bool(re.search(rb'"(n5|blockSize)"', description.read_bytes()))
    )


def sniff(path: Path) -> str:
    """The module in `readers` that reads `path`, or "companion" for a file of OME-XML."""
    if path.name.startswith(".") and path.suffix == PARTIAL_SUFFIX:
        raise HushError("it is what an interrupted run left behind. Run that again.")
    if path.is_dir():
        if _is_n5(path):
            raise HushError(conversion_advice(path.with_suffix(".n5")))
        return "ome_zarr" if is_zarr(path) or path.suffix.lower() == ".zarr" else "planes"
    if path.stat().st_size == 0:
        raise HushError("the file is empty. Copy or export it again.")
    with path.open("rb") as file:
        head = file.read(_SNIFFED_BYTES)
    found = (name for name, it in READERS.items() if re.match(it.signature, head, re.DOTALL))
    name, advice = next(found, None), conversion_advice(path)
    # Several makers' formats begin as a TIFF that holds only a preview, or pixels to be rescaled.
    if advice and name in (None, "tiff"):
        raise HushError(advice)
    if name:
        return name
    if b"<SpimData" in head:
        raise HushError(BIGDATAVIEWER)
    if b"<OME" in head:
        return "companion"
    if path.suffix.lower() in READERS["mrc"].suffixes:  # Older MRC files have no signature.
        return "mrc"
    labels = ", ".join(format.label for format in READERS.values())
    raise HushError(
        f"its content is not in a supported format, whatever its name says. "
        f"These are read: {labels}. To convert another: {_WITH_FIJI}"
    )


def conversion_advice(path: Path) -> str | None:
    """What to do with an image format that is known, but not read."""
    for label, suffixes, advice in _NOT_READ:
        if (suffix := path.suffix.lower()) in suffixes.split():
            return f"{label} files ({suffix}) are not read. {advice}"
    return None


def output_suffix(path: Path) -> str | None:
    """The end of the name that chooses an output format, as it is spelled there."""
    suffixes = (suffix for format in OUTPUT_FORMATS.values() for suffix in format.suffixes)
    return next((path.name[-len(s) :] for s in suffixes if path.name.lower().endswith(s)), None)


def is_for_suite2p(path: Path) -> bool:
    return path.name.lower().endswith(OUTPUT_FORMATS["suite2p"].suffixes)


def output_format(path: Path, format: str | None) -> str:
    """The key in `OUTPUT_FORMATS` that `format` gives, or else the name's suffix."""
    if format is None:
        for name, known in OUTPUT_FORMATS.items():
            if path.name.lower().endswith(known.suffixes):
                return name
        choices = ", ".join(f"{it.suffixes[0]} ({it.label})" for it in OUTPUT_FORMATS.values())
        raise HushError(f"its name does not say which format to write. End it in {choices}.")
    if format not in OUTPUT_FORMATS:
        raise HushError(f"there is no format {format!r}. Use {', '.join(OUTPUT_FORMATS)}.")
    return format


def stem(path: Path) -> str:
    """The name without a format's suffixes."""
    name = path.name
    for suffixes in (READABLE_SUFFIXES, (".ome", ".suite2p"), (".companion",)):
        if name.lower().endswith(suffixes):
            name = name.rpartition(".")[0]
    return name or path.name
