"""Images, the samples taken of them, and the plan for each channel. No torch."""

import lazy_loader

# The names in __init__.pyi load on first use, so the command lists its choices without numpy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
