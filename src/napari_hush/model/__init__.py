"""A trained model, and its file."""

import lazy_loader

# The names in __init__.pyi load on first use, so only a lazy result costs the import of dask.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
