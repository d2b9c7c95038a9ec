"""One file a method: how it makes a batch, and its loss. `table` lists them, and needs no torch."""

import lazy_loader

# The names in __init__.pyi load on first use, so `METHODS` costs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
