"""Denoise microscopy without clean data."""

import lazy_loader

from napari_hush.runtime import wait_briefly

__version__ = "0.2.0.dev0"

# The names in __init__.pyi load on first use, so importing costs neither torch nor numpy.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    wait_briefly()
    return _load(name)
