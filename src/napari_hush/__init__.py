"""Denoise microscopy without clean data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from napari_hush.errors import HushError
from napari_hush.runtime.threads import wait_briefly

if TYPE_CHECKING:
    from napari_hush.api import check, denoise, train
    from napari_hush.data.image import Image
    from napari_hush.io import read, write
    from napari_hush.measuring import measure
    from napari_hush.model import Model, load
    from napari_hush.noise.data_sheet import NoiseModel
    from napari_hush.pipeline.training import Training

__version__ = "0.2.0.dev0"
__all__ = [
    "HushError",
    "Image",
    "Model",
    "NoiseModel",
    "Training",
    "check",
    "denoise",
    "load",
    "measure",
    "read",
    "train",
    "write",
]

# Loaded on first use, so that importing the package costs neither torch nor numpy.
_HOMES = {
    "Image": "data.image",
    "Model": "model",
    "NoiseModel": "noise.data_sheet",
    "Training": "pipeline.training",
    "check": "api",
    "denoise": "api",
    "load": "model",
    "measure": "measuring",
    "read": "io",
    "train": "api",
    "write": "io",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    wait_briefly()
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
