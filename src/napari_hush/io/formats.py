"""Tell a file's format: by content when reading, by name when writing."""

from pathlib import Path
from typing import NamedTuple

from napari_hush.errors import HushError

PARTIAL_SUFFIX = ".partial"
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk")
READABLE_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".nd2", ".czi", ".lif", ".zarr")
"""The suffixes of the files and stores that `read` opens, in lower case."""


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
}
"""By the name that `format=` takes. The first is the default. The first suffix to match wins."""

_SIGNATURES = {
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "png": (b"\x89PNG",),
    "nikon": (b"\xda\xce\xbe\x0a", b"\0\0\0\x0cjP  "),
    "zeiss": (b"ZISRAWFILE",),
    "leica": (b"\x70\0\0\0",),
}


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def sniff(path: Path) -> str:
    if path.name.startswith(".") and path.suffix == PARTIAL_SUFFIX:
        raise HushError("it is what an interrupted run left behind. Run that again.")
    if path.is_dir():
        return "ome_zarr" if is_zarr(path) or path.suffix.lower() == ".zarr" else "planes"
    if path.stat().st_size == 0:
        raise HushError("the file is empty. Copy or export it again.")
    with path.open("rb") as file:
        head = file.read(4096)
    for name, signatures in _SIGNATURES.items():
        if head.startswith(signatures):
            return name
    if b"<OME" in head:
        return "companion"
    raise HushError(
        "its content is not in a supported format, whatever its name says. "
        "Use TIFF (ImageJ, OME, LSM), OME-Zarr, ND2, CZI, LIF or PNG."
    )


def output_suffix(path: Path) -> str | None:
    """The end of the name that chooses an output format, as it is spelled there."""
    suffixes = (suffix for format in OUTPUT_FORMATS.values() for suffix in format.suffixes)
    return next((path.name[-len(s) :] for s in suffixes if path.name.lower().endswith(s)), None)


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
    for suffixes in (READABLE_SUFFIXES, (".ome",), (".companion",)):
        if name.lower().endswith(suffixes):
            name = name.rpartition(".")[0]
    return name or path.name
