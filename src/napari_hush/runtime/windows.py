"""Getting torch to load on Windows beside Qt.

PyQt5, and PyQt6 up to 6.10, carry an old copy of Microsoft's C++ library. A process keeps the
first copy that it loads, and torch 2.9 and later cannot start with that one (pytorch#166628).
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from napari_hush.errors import HushError

_DLL_CRASHED = 1114, 998
"""The error's number when a library crashes as it starts: on Windows, and under Wine."""


def load_cpp_runtime() -> None:
    """Call before Qt is imported, so that the system's copy is the one that is kept."""
    if sys.platform == "win32":
        with suppress(FileNotFoundError):  # Then torch says how to install it.
            ctypes.WinDLL("msvcp140.dll")


@contextmanager
def explaining_dll_failure() -> Iterator[None]:
    """Around the import of torch: name the remedy where Qt was loaded first."""
    try:
        yield
    except OSError as error:
        if getattr(error, "winerror", None) not in _DLL_CRASHED:
            raise
        raise HushError(
            "PyTorch cannot start, because an old copy of Microsoft's C++ library was loaded "
            "before it, most likely by Qt. Close napari, and start it with the command "
            "`napari-hush`. If that fails too, install the latest Visual C++ Redistributable "
            "from Microsoft."
        ) from error
