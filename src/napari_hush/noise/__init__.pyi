from .additive import adds_to_the_light
from .curve import variance_at
from .data_sheet import NoiseModel
from .measurement import NoiseMeasurement, measure_noise
from .precedent import Precedent
from .ripple import find_ripples, without_ripples
from .scaling import Normalisation, PiecewiseLinear
from .sensor import is_lone, is_noiseless, without_padding
from .spectra import FINEST, MIDDLE, SHARES, Origin, Spectra, block_spectra
from .spikes import Spikes
from .stripes import Stripes, find_stripes

__all__ = [
    "FINEST",
    "MIDDLE",
    "SHARES",
    "NoiseMeasurement",
    "NoiseModel",
    "Normalisation",
    "Origin",
    "PiecewiseLinear",
    "Precedent",
    "Spectra",
    "Spikes",
    "Stripes",
    "adds_to_the_light",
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
