import pytest
import torch

from napari_hush.checks import examine
from napari_hush.data.image import Image


@pytest.fixture
def lab(lab):
    """The common lab, which can also run the checks."""

    def check(pixels, axes="YX", *method, **options):
        return examine([Image(pixels, axes)], torch.device("cpu"), *method, **options)

    lab.check = check
    lab.codes = lambda report: {finding.code for finding in report.findings}
    return lab
