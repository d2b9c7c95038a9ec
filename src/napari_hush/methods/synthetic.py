"""CBDNet's training (Guo et al. 2019): clean images, with noise like the user's added to them."""

import math

import torch
from torch import Tensor

from napari_hush.engine import calibration
from napari_hush.engine.batch import Batch
from napari_hush.engine.context import Context
from napari_hush.engine.network import Network
from napari_hush.engine.patches import Part, PatchSource
from napari_hush.engine.weights import pretrained
from napari_hush.methods.method import Material, Method
from napari_hush.methods.noise2noise import mean_of_others
from napari_hush.simulate.calibrated import CalibratedNoise
from napari_hush.simulate.dice import Dice
from napari_hush.simulate.specimens import specimens

_CALIBRATION_PIXELS = 2**18
OWN = 0.5
POOL = 256


class Synthetic(Method):
    trains_estimator = True

    def __init__(self, material: Material) -> None:
        super().__init__(material)
        self.noise = self._calibrate()
        dice = Dice(0, self.source.device)
        with torch.no_grad():
            own = pretrained(material.denoiser.device)(
                self.source.draw(dice, POOL, Part.TRAINING).image
            ).image
        sim = specimens(dice, POOL, 1, self.source.size)
        std, mean = torch.std_mean(sim, (1, 2, 3), keepdim=True)
        s2, m2 = torch.std_mean(own, (1, 2, 3), keepdim=True)
        sim = (sim - mean) / std * s2 + m2
        sim = sim + (
            own.amin((1, 2, 3), keepdim=True) - sim.amin((1, 2, 3), keepdim=True)
        ).clamp_min(0)
        self.pool = torch.where(dice.chance(POOL, OWN), own, sim)

    def _calibrate(self) -> CalibratedNoise:
        material, dice = self.material, Dice(0, self.source.device)
        count = _CALIBRATION_PIXELS // self.source.size**2
        network = pretrained(material.denoiser.device)
        if len(material.stacks[0]) > 1:
            src = PatchSource(
                material.stacks, material.denoiser, [mean_of_others(s) for s in material.stacks]
            )
            p = src.draw(dice, count, Part.TRAINING)
            R = len(material.stacks[0])
            with torch.no_grad():
                return calibration.from_noise(
                    network((p.image + (R - 1) * p.partner) / R).image,
                    (p.image - p.partner) * math.sqrt((R - 1) / R),
                )
        return calibration.from_single_images(
            dice, network, self.source.draw(dice, count, Part.TRAINING).image
        )

    def batch(self, dice: Dice, count: int, part: Part, progress: float = 0) -> Batch:
        clean = self.pool[dice.below(POOL, count)]
        clean = torch.where(dice.chance(count, 0.5), clean.flip(-1), clean)
        clean = torch.where(dice.chance(count, 0.5), clean.mT, clean)
        return Batch(
            clean + self.noise.draw(dice, clean),
            clean,
            torch.ones_like(clean, dtype=torch.bool),
            deviation=self.noise.variance(clean).sqrt(),
        )

    def loss(self, network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
        estimate = network(batch.image, batch.hidden, batch.context)
        error = batch.mean((estimate.image - batch.target).square())
        miss = estimate.log_deviation - batch.deviation.log()
        return error.log() + 0.5 * (torch.where(miss < 0, 0.7, 0.3) * miss.square()).mean(), error
