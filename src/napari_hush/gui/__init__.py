"""The napari interface. No module here imports torch until a worker thread needs it."""
