from .api import check, denoise, train
from .assessment import Verdict
from .checks import Report
from .data import Image
from .errors import HushError
from .io import read, write
from .measuring import light_budget, measure
from .model import Model
from .noise import NoiseModel
from .pipeline import Training, load

__version__: str
__all__ = [
    "HushError",
    "Image",
    "Model",
    "NoiseModel",
    "Report",
    "Training",
    "Verdict",
    "check",
    "denoise",
    "light_budget",
    "load",
    "measure",
    "read",
    "train",
    "write",
]
