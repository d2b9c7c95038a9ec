import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def formats() -> Path:
    """The folder of files written by real instruments and programs."""
    folder = Path(os.environ.get("HUSH_DATA", "")) / "formats"
    if "HUSH_DATA" not in os.environ or not folder.is_dir():
        pytest.skip("HUSH_DATA does not name a folder with formats/")
    return folder


@pytest.fixture
def noise():
    def make(*shape, dtype=np.uint16):
        return np.random.default_rng(0).integers(1, 120, shape).astype(dtype)

    return make
