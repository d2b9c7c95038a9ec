"""Noise2Void (Krull et al. 2019): predict hidden pixels from their surroundings.

Where noise is correlated, the hole also covers the pixels that share a target's noise
(Broaddus et al. 2020).
"""

from napari_hush.engine.batch import Batch
from napari_hush.engine.masks import with_holes
from napari_hush.engine.patches import Part
from napari_hush.methods.method import Method
from napari_hush.simulate.dice import Dice


class BlindSpot(Method):
    def batch(self, dice: Dice, count: int, part: Part, progress: float = 0) -> Batch:
        return with_holes(dice, super().batch(dice, count, part), self.plan.hole)
