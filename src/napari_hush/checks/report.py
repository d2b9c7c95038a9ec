"""What the checks found and decided."""

import json
from dataclasses import asdict, dataclass
from statistics import mode
from typing import Any

import numpy as np

from napari_hush.data.image import Image
from napari_hush.data.plan import Plan


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    channel: int | None = None


def channel_label(image: Image, channel: int) -> str:
    """What a message about one channel begins with."""
    if image.size("C") == 1:
        return ""
    name = f" ({image.channel_names[channel]})" if channel < len(image.channel_names) else ""
    return f"Channel {channel + 1}{name}: "


@dataclass(frozen=True, eq=False)
class NoiseMeasurement:
    """Variance = gain * (level - offset) + read_noise ** 2, in the image's units.

    An image cannot tell the camera's offset from background light, so `offset` is the darkest
    level seen and `read_noise` is all the noise there.
    """

    gain: float
    offset: float
    read_noise: float
    levels: np.ndarray
    variances: np.ndarray
    autocorrelation: np.ndarray
    """Square, with lag 0 in the middle."""

    def variance(self, level: np.ndarray | float) -> np.ndarray:
        return self.gain * np.maximum(level - self.offset, 0) + self.read_noise**2


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    plans: tuple[Plan, ...]
    """One per channel."""
    noise: tuple[NoiseMeasurement | None, ...]
    """One per channel; None where it is constant or too small to measure."""
    offered_repeat_axis: str | None = None
    """A T, Z or F axis whose planes measure as repeats of one scene."""

    @property
    def method(self) -> str:
        """The method of most channels."""
        return mode(plan.method for plan in self.plans)

    @property
    def reason(self) -> str:
        return next(plan.reason for plan in self.plans if plan.method == self.method)

    def as_dict(self) -> dict[str, Any]:
        """Plain data that is strict JSON."""
        fields = {"method": self.method, "reason": self.reason, **asdict(self)}
        text = json.dumps(fields, default=lambda array: array.tolist())
        return json.loads(text, parse_constant=lambda _: None)
