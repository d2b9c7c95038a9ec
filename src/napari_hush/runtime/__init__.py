"""The machine: devices, memory and threads."""

import lazy_loader

# The names in __init__.pyi load on first use, so Windows can be prepared before torch loads.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
