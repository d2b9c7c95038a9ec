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
        As `Model.assess` gives it for the first image, with the findings of all the images.
    """
    return training.model.assess(training.data.images[0], report=training.report)
