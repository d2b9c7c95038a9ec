"""Tell a file's format: by content when reading, by name when writing."""

from pathlib import Path

from napari_hush.errors import HushError

PARTIAL_SUFFIX = ".partial"
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk")
IMAGE_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".nd2", ".czi", ".lif", ".zarr")
OUTPUT_FORMATS = {
    ".ome.tif": "ome-tiff",
    ".ome.tiff": "ome-tiff",
    ".tif": "imagej",
    ".tiff": "imagej",
    ".zarr": "ome-zarr",
}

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


def output_format(path: Path, format: str | None) -> str:
    if format is None:
        name = path.name.lower()
        format = next((kind for end, kind in OUTPUT_FORMATS.items() if name.endswith(end)), None)
    if format is None:
        raise HushError(
            "its name does not say which format to write. "
            "End it in .ome.tif (OME-TIFF), .tif (ImageJ TIFF) or .ome.zarr (OME-Zarr)."
        )
    if format not in OUTPUT_FORMATS.values():
        raise HushError(f"there is no format {format!r}. Use ome-tiff, imagej or ome-zarr.")
    return format


def stem(path: Path) -> str:
    """The name without a format's suffixes."""
    name = path.name
    for suffixes in (IMAGE_SUFFIXES, (".ome",), (".companion",)):
        if name.lower().endswith(suffixes):
            name = name.rpartition(".")[0]
    return name or path.name
