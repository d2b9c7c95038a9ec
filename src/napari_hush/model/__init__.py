"""A trained model, and its file."""

from napari_hush.model.model import Model, load

__all__ = ["Model", "load"]
