from .channel import Channel
from .file import encode, require_replaceable
from .lazy import Prediction
from .model import Model, load
from .precedent import normalisation_of, precedent_of
from .run import Run

__all__ = [
    "Channel",
    "Model",
    "Prediction",
    "Run",
    "encode",
    "load",
    "normalisation_of",
    "precedent_of",
    "require_replaceable",
]
