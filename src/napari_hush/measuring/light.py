"""How little light would do: simulate dimmer exposures, denoise each, and count the features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from napari_hush.data import (
    Choice,
    Image,
    ImageLike,
    Noise,
    as_images,
    channel_name,
    has_run,
    window,
)
from napari_hush.errors import HushError
from napari_hush.measuring.dimming import Detector
from napari_hush.measuring.features import Features
from napari_hush.measuring.meter import Table
from napari_hush.measuring.noise import is_shared, raw_noise

LIGHTS = {
    1 / 2: "Half",
    1 / 4: "A quarter",
    1 / 8: "An eighth",
    1 / 16: "A sixteenth",
    1 / 32: "A thirty-second",
}
_PIXELS, _SIDE, _RUN = 2**21, 768, 128
"""At most: the pixels of a channel that are tried, their width, and their slices or frames."""
_COUNTED_PLANES = 4
_ENOUGH_FOUND, _FEW_INVENTED = 0.9, 0.1
"""The advice is the least light that meets both. The table is there for other demands."""
_FEWEST_FEATURES = 10
"""With fewer, one feature alone would decide whether those shares are met."""


@dataclass
class ChannelBudget:
    index: int
    name: str
    """Empty if the image has one channel."""
    detector: Detector
    features: int
    pictures: list[tuple[np.ndarray, np.ndarray]]
    """A raw and a denoised plane for all the light and each share, scaled up to all the light."""
    counts: list[tuple[int, int]] = field(default_factory=list)
    """For each share of the light: the features that are found, and those that are invented."""

    @property
    def shares(self) -> list[tuple[float, float]]:
        """Those found among the true features, and those invented among all that are seen."""
        if not self.features:
            return [(math.nan, math.nan)] * len(self.counts)
        return [(a / self.features, b / max(a + b, 1)) for a, b in self.counts]

    @property
    def captions(self) -> list[str]:
        """One for each pair of pictures."""
        return [f"All the light: {self.features} features"] + [
            f"1/{1 / light:.0f}"
            + f": {found:.0%} found, {invented:.0%} invented" * bool(self.features)
            for light, (found, invented) in zip(LIGHTS, self.shares, strict=True)
        ]

    @property
    def advice(self) -> str:
        is_enough = [a >= _ENOUGH_FOUND and b <= _FEW_INVENTED for a, b in self.shares]
        steps = [*is_enough, False].index(False)
        share, (found, invented) = list(zip(LIGHTS.values(), self.shares, strict=True))[
            max(steps - 1, 0)
        ]
        text = (
            f"{share} of the light keeps {found:.0%} of your {self.features} features, and "
            f"{invented:.0%} of what it shows is invented."
            + " Do not use less light."
            * (not steps)
        )
        if self.features < _FEWEST_FEATURES:
            text = f"Only {self.features} features stand clear of the noise. Judge by the pictures."
        if self.detector.needs_offset:
            text += (
                " The darkest part is noisy, so the camera's offset was estimated, at "
                f"{self.detector.offset:.4g}. To be sure, give the mean of a dark frame."
            )
        return f"{self.name}: " * bool(self.name) + text


class LightBudget:
    """After `run`, `channels` holds what became of each."""

    def __init__(self, image: Image, offset: float | None = None, device: str = "auto") -> None:
        self._image, self._offset, self._device = image, offset, device
        self.channels: list[ChannelBudget] = []
        self.failures: list[str] = []
        """Why channels were left out, such as one of transmitted light."""

    def run(self) -> Iterator[float]:
        """Yields the fraction done."""
        count = self._image.size("C")
        for channel in range(count):
            try:
                for step, _ in enumerate(self._try(channel), 1):
                    yield (channel + step / (1 + len(LIGHTS))) / count
            except HushError as error:
                self.failures.append(
                    f"{channel_name(self._image, channel)}: " * (count > 1) + str(error)
                )
        if not self.channels:
            raise HushError("\n".join(self.failures))

    @property
    def table(self) -> Table:
        rows = [
            (it.index, light, *shares, it.features, it.detector.offset, it.detector.needs_offset)
            for it in self.channels
            for light, shares in zip(LIGHTS, it.shares, strict=True)
        ]
        names = "C", "light", "found", "invented", "features", "offset", "needs_offset"
        table = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
        return {name: it for name, it in table.items() if name != "C" or "C" in self._image.axes}

    def _try(self, channel: int) -> Iterator[None]:
        image, (raw, axes) = self._image, _excerpt(self._image, channel)
        counted = np.unique(np.linspace(0, len(raw), 2 * _COUNTED_PLANES + 1)[1::2].astype(int))
        middle = len(counted) // 2

        (noise,) = raw_noise(Image(raw, axes))

        def denoised(pixels: np.ndarray) -> np.ndarray:
            return quickly_denoised(pixels, axes, noise, self._device)[counted]

        good = denoised(raw)
        detector, rng = (
            Detector.measured(raw[counted], good, noise, self._offset),
            np.random.default_rng(0),
        )
        assert noise
        features = Features.of(raw[counted], good, noise)
        name = channel_name(image, channel) if image.size("C") > 1 else ""
        pictures = [(raw[counted[middle]], good[middle])]
        budget = ChannelBudget(channel, name, detector, len(features.peaks), pictures)
        yield
        for light in LIGHTS:
            dim = detector.dimmed(raw, light, rng)
            before, after = (
                detector.offset + (it - detector.offset) / light
                for it in (dim[counted], denoised(dim))
            )
            budget.counts.append(features.compare(after))
            pictures.append((before[middle], after[middle]))
            yield
        self.channels.append(budget)


def light_budget(source: ImageLike, axes: str | None = None, offset: float | None = None) -> Table:
    """How many of the specimen's features a denoised image would show with less light.

    Parameters
    ----------
    source : array, Image or path
        One good, raw exposure. Of a large one, the middle is used.
    axes : str, optional
        As for `denoise`.
    offset : float, optional
        The mean of a dark frame. It is needed if no part of the image is dark.

    Returns
    -------
    dict of str to ndarray
        Columns, with a row for each share of the ``light`` from 1/2 to 1/32, in each channel ``C``
        whose noise grows with its light: the share of the ``features`` that are ``found``; the
        share of all that are seen which are ``invented``; the ``offset`` that was used; and
        ``needs_offset``, if that is in doubt.
    """
    image, *others = as_images(source, axes)
    if others:
        raise HushError("A light budget is of one image. Give each image of the list on its own.")
    budget = LightBudget(image, offset)
    for _ in budget.run():
        pass
    return budget.table


def quickly_denoised(
    pixels: np.ndarray, axes: str, noise: Noise | None, device: str = "auto"
) -> np.ndarray:
    """Without training. Grain that was dimmed as noise is removed as noise."""
    from napari_hush.api import denoise

    grain: Choice = "noise" if noise and is_shared(noise) else "auto"
    return np.asarray(denoise(pixels, axes, method="pretrained", grain=grain, device=device))


def _excerpt(image: Image, channel: int) -> tuple[np.ndarray, str]:
    """Planes from the middle, along time or depth, since their neighbours help to denoise them."""
    stacked = (axis for axis in "TZ" if has_run(image, axis))
    along = next(stacked, "")
    region: dict[str, int | slice] = {axis: image.size(axis) // 2 for axis in image.axes}
    side = min(_SIDE, math.isqrt(_PIXELS // min(image.size(along) if along else 1, _RUN)))
    for axis, length in {**dict.fromkeys(image.plane_axes, side), along: _RUN}.items():
        if axis:
            region[axis] = window(image.size(axis) // 2, length, image.size(axis))
    axes = (along or "F") + image.plane_axes
    return image.read(region | {"C": channel}, axes).astype(np.float32), axes
