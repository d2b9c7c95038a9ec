"""Measuring the noise, and its model."""

import lazy_loader

# The names in __init__.pyi load on first use, so `NoiseModel` costs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
