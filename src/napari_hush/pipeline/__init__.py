"""One run, from the user's images to a trained model."""

from napari_hush.pipeline.dataset import Dataset, kind_of
from napari_hush.pipeline.self_test import choose_device, load
from napari_hush.pipeline.training import Training

__all__ = ["Dataset", "Training", "choose_device", "kind_of", "load"]
