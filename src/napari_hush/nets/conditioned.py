"""The network for planes and short stacks. It is given the noise's variance and its spectrum."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_hush.data import LAGS
from napari_hush.nets.bands import Bands
from napari_hush.nets.guided import GuidedNetwork
from napari_hush.nets.network import in_deviations


class ConditionedNetwork(GuidedNetwork):
    """The guided network, whose features the noise's correlation scales and shifts.

    That is feature-wise linear modulation (FiLM, Perez et al. 2018, arXiv:1709.07871).
    """

    name = "conditioned"

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Conv2d((LAGS + 1) ** 2 + 1, 48, 1)
        self.modulation = nn.Conv2d(48, 2 * (16 + 48), 1, bias=False)
        self.stripe_stem = nn.Conv2d(6, 16, 3, padding=1, bias=False)

    def _stem(
        self, inputs: list[Tensor], hint: Tensor, bands: Bands, scale: Tensor
    ) -> tuple[Tensor, Tensor]:
        features, hint = super()._stem(inputs, hint, bands, scale)
        if self.correlation is None:
            return features, hint
        autocorrelation, stripes = self.correlation
        lags = autocorrelation[..., LAGS:, LAGS:].flatten(1)[..., None, None]
        described = torch.cat([3 * lags, 1.0 * (stripes.sum(1, keepdim=True) > 0)], 1)
        modulation = self.modulation(F.gelu(self.embedding(described)))
        gain, bias, hint_gain, hint_bias = modulation.split([16, 16, 48, 48], 1)
        features = features + self.stripe_stem(self._packed(self._stripe_inputs(bands, stripes)))
        return torch.addcmul(bias, features, 1 + gain), torch.addcmul(
            hint_bias, hint, 1 + hint_gain
        )

    def _stripe_inputs(self, bands: Bands, stripes: Tensor) -> list[Tensor]:
        """For rows and columns: the stripes' strength, and two bands averaged along them."""
        scale = self.variance(bands.with_still(bands.local_mean)).sqrt()
        details = in_deviations(torch.cat(bands.details[:2], 1), scale)
        # Pixels with little noise and little specimen show a line's offset best.
        weight = 1 / (1 + F.avg_pool2d(details.square().sum(1, keepdim=True), 3, 1, 1)) / scale
        weighted = torch.cat([details, 1 / scale], 1) * weight
        inputs = []
        for axis, variance in zip((3, 2), stripes.split(1, 1), strict=True):
            sums = _moving_sum(weighted, axis)
            strength = (variance.sqrt() / scale).clamp_max(1.5)
            offsets = sums[:, :2] / (sums[:, 2:] * scale + 1e-12)
            inputs += [2 * strength, 3 * offsets * torch.tanh(6 * strength)]
        return inputs


def _moving_sum(values: Tensor, axis: int) -> Tensor:
    """Over 49 pixels, as sums of 7 sums of 7. Any more would reach beyond the halo."""
    for step in 1, 7:
        wide = F.pad(values, (0, 0) * (3 - axis) + (3 * step, 3 * step))
        length = values.shape[axis]
        values = torch.stack([wide.narrow(axis, it * step, length) for it in range(7)]).sum(0)
    return values
