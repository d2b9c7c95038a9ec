"""Read the movies of a Neurodata Without Borders file."""

from functools import partial
from pathlib import Path
from typing import Any

import h5py

from napari_hush.errors import HushError
from napari_hush.io.calibration import MICROMETRES, Step, interval, step
from napari_hush.io.header import Header, channel_info, positive
from napari_hush.io.readers.hdf5_pixels import dataset_array, text
from napari_hush.io.readers.series import Series, assemble

_MOVIE_TYPES = "TwoPhotonSeries", "OnePhotonSeries", "ImageSeries"
_TIME_STAMPS_READ = 1000


def open_series(path: Path, file: h5py.File) -> list[Series]:
    movies: list[h5py.Group] = []
    file.visititems(lambda _, node: movies.append(node) if _is_movie(node) else None)
    stored = [it for it in movies if "data" in it and it["data"].ndim in (3, 4) and it["data"].size]
    if linked := [it["external_file"] for it in movies if "external_file" in it and not stored]:
        raise HushError(f"it only points to its movie. Open {text(linked[0][0])} itself.")
    return [_series(path, movie) for movie in stored]


def _is_movie(node: Any) -> bool:
    return text(node.attrs.get("neurodata_type")) in _MOVIE_TYPES


def _series(path: Path, movie: h5py.Group) -> Series:
    """Writers differ in whether x or y comes first. The picture is kept as it is stored."""
    data, plane = movie["data"], movie.get("imaging_plane", {})
    is_colour = text(movie.attrs["neurodata_type"]) == "ImageSeries" and data.shape[-1] == 3
    labels = ("TYXC" if is_colour else "TYXZ")[: data.ndim]
    steps = {"T": _interval(movie)}
    if "grid_spacing" in plane:
        unit = text(plane["grid_spacing"].attrs.get("unit", "m"))
        for axis, size in zip("YXZ", plane["grid_spacing"][()], strict=False):
            steps[axis] = step(step(size, unit).to(MICROMETRES), "µm")
    excitation = plane["excitation_lambda"][()] if "excitation_lambda" in plane else None
    channels = [
        channel_info(name, None, excitation, group["emission_lambda"][()])
        for name, group in plane.items()
        if isinstance(group, h5py.Group) and "emission_lambda" in group
    ]
    load = partial(assemble, dataset_array(path, data), labels, Header(steps, channels))
    return Series(movie.name.removeprefix("/acquisition/"), load)


def _interval(movie: h5py.Group) -> Step:
    if "timestamps" in movie:
        return interval(movie["timestamps"][:_TIME_STAMPS_READ], "s")
    rate = positive(movie["starting_time"].attrs.get("rate")) if "starting_time" in movie else None
    return step(1 / rate, "s") if rate else Step()
