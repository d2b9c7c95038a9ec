from .blind_spot import BlindSpot
from .classical import TRIAL_COUNT, ClassicalFilter, filter_trials
from .method import Method, TrainingData
from .table import METHODS, MethodInfo

__all__ = [
    "METHODS",
    "TRIAL_COUNT",
    "BlindSpot",
    "ClassicalFilter",
    "Method",
    "MethodInfo",
    "TrainingData",
    "filter_trials",
]
