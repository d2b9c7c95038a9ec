from .curve import variance_at
from .data_sheet import NoiseModel
from .measurement import NoiseMeasurement, measure_noise
from .ripple import find_ripples, without_ripples
from .scaling import Normalisation, PiecewiseLinear
from .sensor import is_lone, is_noiseless, without_padding
from .spectra import CORNER, HIGH, LOW, MIDDLE, SIDE, Spectra, block_spectra
from .stripes import Stripes, find_stripes

__all__ = [
    "CORNER",
    "HIGH",
    "LOW",
    "MIDDLE",
    "SIDE",
    "NoiseMeasurement",
    "NoiseModel",
    "Normalisation",
    "PiecewiseLinear",
    "Spectra",
    "Stripes",
    "block_spectra",
    "find_ripples",
    "find_stripes",
    "is_lone",
    "is_noiseless",
    "measure_noise",
    "variance_at",
    "without_padding",
    "without_ripples",
]
