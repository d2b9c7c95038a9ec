"""Sensor pixels that are too bright in every plane."""

from dataclasses import dataclass

import numpy as np
import torch

from napari_hush.data import Correction, Finding, Masked, Window


@dataclass(frozen=True)
class HotPixels(Correction):
    """They are hidden from the network, which fills them in."""

    places: tuple[tuple[int, int], ...]
    """Row and column of each."""
    sensor: tuple[int, int]
    """The shape of the planes that they were found in."""
    remark: str = ""
    """What the search left out."""

    def findings(self) -> list[Finding]:
        count = len(self.places)
        subject = "1 pixel of the sensor is" if count == 1 else f"{count} pixels of the sensor are"
        message = (
            f"{subject} hot: far too bright, with no optical blur. They are filled in from their "
            f"surroundings. {self.remark}"
        )
        return [Finding("hot-pixels", message.strip())]

    def before(self, planes: Masked, where: Window) -> Masked:
        places = np.array(self.places) - [span.start for span in where]
        is_hot = np.zeros(planes.usable.shape[1:], bool)
        is_hot[*places[((places >= 0) & (places < is_hot.shape)).all(1)].T] = True
        mask = torch.from_numpy(is_hot).to(planes.usable.device)
        return planes._replace(usable=planes.usable.masked_fill(mask, torch.nan))
