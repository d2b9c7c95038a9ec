from .curve import variance_at
from .data_sheet import NoiseModel
from .measurement import NoiseMeasurement, measure_noise
from .precedent import Precedent
from .ripple import find_ripples, without_ripples
from .scaling import Normalisation, PiecewiseLinear
from .sensor import is_lone, is_noiseless, without_padding
from .stripes import Stripes, find_stripes
from .upper_limit import RawNoise, grain_as_noise

__all__ = [
    "NoiseMeasurement",
    "NoiseModel",
    "Normalisation",
    "PiecewiseLinear",
    "Precedent",
    "RawNoise",
    "Stripes",
    "find_ripples",
    "find_stripes",
    "grain_as_noise",
    "is_lone",
    "is_noiseless",
    "measure_noise",
    "variance_at",
    "without_padding",
    "without_ripples",
]
