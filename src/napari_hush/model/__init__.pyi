from .channel import Channel
from .file import encode, require_replaceable
from .fitting import mark_as_fitted, untrained_denoiser
from .lazy import Prediction
from .model import Model, load, make_predictor

__all__ = [
    "Channel",
    "Model",
    "Prediction",
    "encode",
    "load",
    "make_predictor",
    "mark_as_fitted",
    "require_replaceable",
    "untrained_denoiser",
]
