"""The command."""

from napari_hush.cli.arguments import main

__all__ = ["main"]
