"""Microscopy files to and from `Image`. Each format's library loads when a file needs it."""

import lazy_loader

# The names in __init__.pyi load on first use, so the command can list the formats without numpy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
