"""One file a method: how it makes a batch, and its loss."""

from napari_hush.methods.blind2unblind import Blind2Unblind
from napari_hush.methods.blind_spot import BlindSpot
from napari_hush.methods.method import Method
from napari_hush.methods.noise2noise import Noise2Noise
from napari_hush.methods.supervised import Supervised
from napari_hush.methods.synthetic import Synthetic
from napari_hush.methods.training_data import TrainingData

__all__ = ["TRAINED", "BlindSpot", "Method", "Noise2Noise", "TrainingData"]

TRAINED: dict[str, type[Method]] = {
    "noise2noise": Noise2Noise,
    "blind-spot": BlindSpot,
    "blind2unblind": Blind2Unblind,
    "supervised": Supervised,
    "synthetic": Synthetic,
}
