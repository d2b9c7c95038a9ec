from .channel import Channel
from .file import encode, require_replaceable
from .fitting import untrained_denoiser
from .lazy import Prediction, draft_prediction
from .model import Model, load

__all__ = [
    "Channel",
    "Model",
    "Prediction",
    "draft_prediction",
    "encode",
    "load",
    "require_replaceable",
    "untrained_denoiser",
]
