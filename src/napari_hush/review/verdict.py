"""The verdict on a training run."""

from napari_hush.assessment import Verdict
from napari_hush.pipeline import Training


def assess(training: Training) -> Verdict:
    """Whether the result of a run can be trusted.

    Parameters
    ----------
    training : Training
        It need not have finished.

    Returns
    -------
    Verdict
        As `Model.assess` gives it for the first image.
    """
    return training.on(training.data.images[0]).assess()
