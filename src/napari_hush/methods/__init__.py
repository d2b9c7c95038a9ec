"""One file a method: how it makes a batch, and its loss. `table` lists them, and needs no torch."""

from napari_hush.methods.table import METHODS, MethodInfo

__all__ = ["METHODS", "MethodInfo"]
