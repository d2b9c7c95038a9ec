from .channel import Channel
from .file import encode, read_model, require_replaceable
from .lazy import Prediction
from .model import Model
from .precedent import normalisation_of, precedent_of
from .run import Run

__all__ = [
    "Channel",
    "Model",
    "Prediction",
    "Run",
    "encode",
    "normalisation_of",
    "precedent_of",
    "read_model",
    "require_replaceable",
]
