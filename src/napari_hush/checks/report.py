"""What the checks found and decided."""

import json
from dataclasses import asdict, dataclass
from statistics import mode
from typing import Any

from napari_hush.data import Choices, Finding, Image, Plan
from napari_hush.noise import NoiseMeasurement


def channel_label(image: Image, channel: int) -> str:
    """What a message about one channel begins with."""
    if image.size("C") == 1:
        return ""
    name = f" ({image.channel_names[channel]})" if channel < len(image.channel_names) else ""
    return f"Channel {channel + 1}{name}: "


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
    def undecided(self) -> tuple[str, ...]:
        """Which of "grain" and "stripes" were kept because they could be specimen or noise."""
        codes = {finding.code for finding in self.findings}
        return tuple(name for name in Choices._fields if f"undecided-{name}" in codes)

    @property
    def method(self) -> str:
        """The method of most channels."""
        return mode(plan.method for plan in self.plans)

    @property
    def reason(self) -> str:
        return next(plan.reason for plan in self.plans if plan.method == self.method)

    def as_dict(self) -> dict[str, Any]:
        """Plain data that is strict JSON."""
        fields = {
            "method": self.method,
            "reason": self.reason,
            "undecided": self.undecided,
            **asdict(self),
        }
        text = json.dumps(fields, default=lambda array: array.tolist())
        return json.loads(text, parse_constant=lambda _: None)
