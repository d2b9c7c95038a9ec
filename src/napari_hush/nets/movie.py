"""The network for long movies. It studies the recording once, so each frame costs little."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_hush.nets.activity import STATISTICS, as_inputs
from napari_hush.nets.bands import Bands, split_by_scale
from napari_hush.nets.context import BIN, FAR, GROUPS, Context
from napari_hush.nets.network import Estimate, Network, as_level, gentle, in_deviations
from napari_hush.nets.unet import UNet, activate

_FOOTPRINTS = 8
_WIDTHS = 32, 64, 96
_SOME_FAR = slice(3, None, 5)


class MovieNetwork(Network):
    """It needs a `Context` with a still picture, footprints from `describe`, and far frames.

    The describer turns the movie's statistics into a few maps of which pixels change together.
    Those gate a small U-Net at half size, which says how each frame differs from the still picture.
    """

    name = "movie"
    is_told = True

    def __init__(self) -> None:
        super().__init__()
        self.describer = nn.ModuleDict(
            {
                "stem": nn.Conv2d(STATISTICS + 6, 32, 3, padding=1),
                "body": UNet((32, 48, 64), down=(1, 2, 2), up=(2, 1)),
                "head": nn.Conv2d(32, _FOOTPRINTS, 1),
            }
        )
        half, quarter, _ = _WIDTHS
        self.gates = nn.Conv2d(_FOOTPRINTS, 3 * half, 2, stride=2)
        self.stem = nn.Conv2d(8 + GROUPS, half, 2, stride=2)
        self.far_stem = nn.Conv2d(2 * FAR + 8, quarter, 1)
        self.far_body = nn.Conv2d(quarter, quarter, 1)
        self.body = UNet(_WIDTHS, down=(1, 1, 2), up=(1, 1))
        self.head = nn.Conv2d(half, 3 * 4, 1)
        for weight in self.head.parameters():
            weight.data *= 0.02

    def prepare_to_adapt(self, learns_noise: bool) -> None:
        self.describer.requires_grad_(False)

    def describe(self, still: Tensor, statistics: Tensor) -> Tensor:
        """Pretraining turns and mirrors these maps with the frames, so adaptation may too."""
        scale = self.variance(still).sqrt()
        outlines = split_by_scale(still)[0]
        inputs = [*as_inputs(statistics, scale), as_level(still), gentle(scale.log())]
        inputs += [2 * torch.tanh(band / scale) for band in outlines]
        inputs += [as_level(20 * outlines[0] / scale)]
        with self._mixed_precision():
            features = activate(self.describer["stem"](self._packed(inputs)))
            return self.describer["head"](self.describer["body"](features)).float()

    def forward(
        self, image: Tensor, hidden: Tensor | None = None, context: Context | None = None
    ) -> Estimate:
        assert context is not None and context.footprints is not None and context.far is not None
        bands = Bands.of(image, hidden, context)
        # A dark pixel beside a cell that is dimmer than usual must not seem free of noise.
        scale = self.variance(bands.with_still(bands.local_mean.clamp_min(0))).sqrt()
        log_scale = scale.log()
        departure = in_deviations(bands.image, scale)
        inputs = [departure, *(in_deviations(band, scale) for band in bands.details[:2])]
        inputs += [torch.tanh(bands.local_mean / scale) * 4, log_scale.clamp(-4, 4), bands.holes]
        inputs += [*bands.sides, in_deviations(bands.changes[0], scale)]
        far = _far_inputs(bands, context.far, scale)
        with self._mixed_precision():
            gain, bias, last_gain = self.gates(self._packed([context.footprints])).chunk(3, 1)
            features = torch.addcmul(bias, self.stem(self._packed(inputs)), 0.5 + gain)
            hint = self.far_body(activate(self.far_stem(self._packed(far))))
            outputs = self.head(self.body(features, hint) * (1 + last_gain))
        correction, pull, log_interval = F.pixel_shuffle(outputs, 2).float().split(1, 1)
        # A full pull gives the still picture, and none the frame: neither needs noise cancelled.
        result = bands.with_still(bands.image * torch.sigmoid(-2 - 4 * pull) + scale * correction)
        log_deviation = self.variance(result.detach()).log() / 2
        return Estimate(result, log_deviation, log_scale + log_interval - 1.5)


def _far_inputs(bands: Bands, far: Tensor, scale: Tensor) -> list[Tensor]:
    """How the far frames differ from this one, and this one from the still picture."""
    assert bands.still is not None
    departure, still, scale = (F.avg_pool2d(it, BIN) for it in (bands.image, bands.still, scale))
    changes = in_deviations(far - (departure + still), scale / 2).nan_to_num_()
    # A few of the frames are enough to say where the movie ends.
    known = (~far[:, _SOME_FAR].isnan()).float()
    return [changes, 2 * in_deviations(departure, scale / 2), gentle(scale.log()), known]
