"""torch after Qt. These bite with a Qt that carries an old C++ library, as in .ci/wine."""

import subprocess
import sys

import pytest

from napari_hush.errors import HushError
from napari_hush.gui import loading


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has the fault")
def test_after_the_command_has_opened_qt_the_engine_loads():
    code = """
from unittest import mock
import napari
from napari_hush.cli import main
from napari_hush.gui.loading import load_engine

def open_qt():
    import qtpy.QtWidgets
    return mock.MagicMock(**{"window.add_plugin_dock_widget.return_value": (None, None)})

napari.Viewer, napari.run = open_qt, load_engine
raise SystemExit(main([]))
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)


def test_where_torch_cannot_start_the_panel_names_the_remedy(monkeypatch):
    def fail(name):
        error = OSError('A DLL initialization routine failed. Error loading "c10.dll"')
        error.winerror = 1114
        raise error

    monkeypatch.delitem(sys.modules, "napari_hush.pipeline.training", raising=False)
    monkeypatch.setattr(loading, "import_module", fail)
    with pytest.raises(HushError, match="start it with the command `napari-hush`"):
        loading.load_engine()
