"""The verdict on a training run."""

from napari_hush.assessment import Verdict
from napari_hush.data import Preset
from napari_hush.pipeline import Training


def assess(training: Training, preset: Preset | None = None) -> Verdict:
    """Whether the result of a run can be trusted.

    Parameters
    ----------
    training : Training
        It need not have finished.
    preset : Preset, optional
        How the result is made, if not by default.

    Returns
    -------
    Verdict
        As `Model.assess` gives it for the first image.
    """
    return training.on(training.data.images[0]).assess(preset or Preset())
