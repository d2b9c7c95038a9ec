"""Importing the engine in a worker thread without freezing the GUI."""

import ctypes
import gc
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from threading import Lock

from napari_hush.runtime import explaining_dll_failure

_LOCK = Lock()


def load_engine() -> None:
    with _LOCK:
        if "napari_hush.pipeline.training" in sys.modules:
            return
        if sys.platform == "linux" and "torch" not in sys.modules:
            _preload_libraries()
        # Torch's objects set off several full collections, and each holds the GIL for 0.2 s.
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            with explaining_dll_failure():
                import_module("napari_hush.pipeline.training")
        finally:
            gc.freeze()  # With `unfreeze`, this files them as old without scanning them.
            gc.unfreeze()
            if was_enabled:
                gc.enable()


def _preload_libraries() -> None:
    """An import holds the GIL while it links; a foreign call does not. Failing here is harmless."""
    spec, dlopen = find_spec("torch"), getattr(ctypes.CDLL(None), "dlopen", None)
    if spec and spec.origin and dlopen:
        dlopen.restype = ctypes.c_void_p
        folder = Path(spec.origin).with_name("lib")
        if dlopen(bytes(folder / "libtorch_global_deps.so"), os.RTLD_NOW | os.RTLD_GLOBAL):
            dlopen(bytes(folder / "libtorch.so"), os.RTLD_NOW)
