"""Where the tissue lies in each frame, so that regions can follow it.

Regions move by whole pixels. Interpolating would mix the raw pixels, and change their noise.
"""

import numpy as np

from napari_hush.data import Image
from napari_hush.measuring.meter import Place, Table


class Shifts:
    def __init__(self, motion: Table) -> None:
        """From the columns of `Model.motion`."""
        self._axes = [axis for axis in "FRTZ" if axis in motion]
        places = zip(*(motion[axis].tolist() for axis in self._axes), strict=True)
        pixels = np.transpose([motion["y"], motion["x"]]).round().astype(int)
        self._pixels = dict(zip(places, pixels, strict=True))

    def at(self, place: Place, since: int | None = None) -> np.ndarray:
        """In rows and columns: from the still picture, or from the frame `since`."""
        shift = self._pixels[tuple(place.get(axis, 0) for axis in self._axes)]
        return shift if since is None else shift - self.at({**place, "T": since})


def motion_of(image: Image) -> Table:
    """For an image that has no model."""
    from napari_hush.pipeline import Training

    training = Training(image, method="pretrained")
    return training.on(training.data.images[0]).motion()
