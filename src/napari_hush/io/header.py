"""What a file says about its pixels: calibration, channels and objective."""

import math
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from napari_hush.data import CHANNEL_FIELDS, Image, Objective
from napari_hush.io.calibration import Step, number

_NAMED_COLORS = {
    "red": "#FF0000",
    "green": "#00FF00",
    "blue": "#0000FF",
    "cyan": "#00FFFF",
    "magenta": "#FF00FF",
    "yellow": "#FFFF00",
    "gray": "#FFFFFF",
    "grey": "#FFFFFF",
}


class ChannelInfo(NamedTuple):
    name: str = ""
    color: str | None = None
    excitation_nm: float | None = None
    emission_nm: float | None = None


class Header(NamedTuple):
    steps: Mapping[str, Step] = MappingProxyType({})
    """By axis letter."""
    channels: Sequence[ChannelInfo] = ()
    objective: Objective | None = None
    notes: Sequence[str] = ()

    def with_notes(self, notes: Sequence[str]) -> "Header":
        return self._replace(notes=(*self.notes, *notes))


RGB = tuple(ChannelInfo(color=_NAMED_COLORS[name]) for name in ("red", "green", "blue"))
LOSSY = "It was saved with lossy compression, which alters noise. Use the original if you have it."


def channel_info(
    name: Any = "", color: Any = None, excitation_nm: Any = None, emission_nm: Any = None
) -> ChannelInfo:
    """A channel from whatever a header holds. What makes no sense is left out.

    `color` is a name, hexadecimal digits that end in RRGGBB, or red, green and blue up to 255.
    """
    if isinstance(color, list | tuple):
        color = "".join(f"{min(max(round(part), 0), 255):02X}" for part in color[:3])
    text = _NAMED_COLORS.get(str(color).lower(), str(color)).upper()
    digits = re.fullmatch("#?(?:[0-9A-F]{2})?([0-9A-F]{6})", text)
    # Black is what an unset colour looks like, and it would hide the channel.
    color = f"#{digits[1]}" if digits and int(digits[1], 16) else None
    return ChannelInfo(str(name or ""), color, positive(excitation_nm), positive(emission_nm))


def objective(
    name: Any = "", magnification: Any = None, aperture: Any = None, immersion: Any = ""
) -> Objective | None:
    """A lens from whatever a header holds; None if it holds nothing."""
    name, immersion = (" ".join(str(text or "").split()) for text in (name, immersion))
    lens = Objective(name, positive(magnification), positive(aperture), immersion)
    return None if lens == Objective() else lens


def positive(value: Any) -> float | None:
    return number(value) if 0 < number(value) < math.inf else None


def channel_fields(channels: Sequence[ChannelInfo], count: int) -> dict[str, Any]:
    """The fields of an `Image` that has `count` channels."""
    if count == 3 * len(channels):
        channels = [
            channel._replace(name=channel.name and f"{channel.name} {letter}", color=sample.color)
            for channel in channels
            for letter, sample in zip("RGB", RGB, strict=True)
        ]
    if count != len(channels):
        return {}
    names, *columns = zip(*channels, strict=True)
    fields = dict(zip(CHANNEL_FIELDS[1:], columns, strict=True))
    if any(names):
        fields["channel_names"] = tuple(
            name or f"Channel {position}" for position, name in enumerate(names, 1)
        )
    return {field: values for field, values in fields.items() if any(values)}


def channels_of(image: Image) -> list[ChannelInfo]:
    """One for each channel. A field of another length was meant for other axes."""
    count = image.size("C")
    fields = (getattr(image, name) for name in CHANNEL_FIELDS)
    columns = [field if len(field) == count else (None,) * count for field in fields]
    return [channel_info(*row) for row in zip(*columns, strict=True)]


def header_of(image: Image) -> Header:
    steps = dict(zip(image.axes, map(Step, image.scale, image.units), strict=True))
    return Header(steps, channels_of(image), image.objective, image.notes)


def printable(text: str) -> str:
    """Text that XML can hold without character references, which Bio-Formats rejects."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)
