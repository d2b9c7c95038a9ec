"""What the bare `napari-hush` command does."""

from pathlib import Path

import napari


def launch(paths: list[Path]) -> None:
    """Open napari with the panel docked, on these files or on a sample."""
    viewer = napari.Viewer()
    _, panel = viewer.window.add_plugin_dock_widget("napari-hush", "Denoise")
    if paths:
        panel.files.open(paths)
    else:
        viewer.open_sample("napari-hush", "cells")
    napari.run()
