"""Denoise microscopy without clean data."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so importing costs neither torch nor numpy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
