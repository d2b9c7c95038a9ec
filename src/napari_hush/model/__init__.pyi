from .channel import Channel
from .file import encode, require_replaceable
from .fitting import untrained_denoiser
from .lazy import Prediction
from .model import Model, load, make_predictor

__all__ = [
    "Channel",
    "Model",
    "Prediction",
    "encode",
    "load",
    "make_predictor",
    "require_replaceable",
    "untrained_denoiser",
]
