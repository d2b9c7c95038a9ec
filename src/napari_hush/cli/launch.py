"""What the bare `napari-hush` command does."""

from pathlib import Path

import napari

from napari_hush.runtime import load_cpp_runtime


def launch(paths: list[Path]) -> None:
    """Open napari with the panel docked, on these files or on a sample."""
    load_cpp_runtime()
    viewer = napari.Viewer()
    _, panel = viewer.window.add_plugin_dock_widget("napari-hush", "Denoise")
    if paths:
        panel.files.open(paths)
    else:
        viewer.open_sample("napari-hush", "cells")
    napari.run()
