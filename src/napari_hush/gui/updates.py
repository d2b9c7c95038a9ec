"""What a task tells its panel. Each holds a whole state, so only the latest of a kind is shown."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Image as Layer

from napari_hush.data import Preset
from napari_hush.gui.results import Result
from napari_hush.gui.sources import LayerImage
from napari_hush.measuring import ChannelBudget

if TYPE_CHECKING:
    from napari_hush.checks import Report
    from napari_hush.model import Model

Points = list[tuple[float, float]]


@dataclass(frozen=True)
class StatusLine:
    text: str
    fraction: float | None = None
    """Of the stage that `text` names."""
    detail: str = ""


@dataclass(frozen=True)
class Checked:
    report: "Report"


@dataclass(frozen=True)
class Device:
    description: str
    advice: str | None


@dataclass(frozen=True)
class ChannelCurves:
    title: str
    lines: dict[str, Points]
    best: tuple[float, float] | None
    """The point whose weights or filter the model holds."""


@dataclass(frozen=True)
class Curves:
    channels: list[ChannelCurves]
    current: int
    """The channel that is being trained."""


@dataclass(frozen=True)
class Shown:
    """A result is new, or has a better model."""

    result: Result
    contrasts: list[tuple[float, float]] | None = None
    """For each layer of a map. A picture takes its source's."""
    replaces: Result | None = None
    """The result whose layers it takes over."""


@dataclass(frozen=True)
class Held:
    """A model to use in place of training, with the settings that go with it."""

    name: str
    model: "Model"
    preset: Preset


@dataclass(frozen=True)
class Assessed:
    result: Result


@dataclass(frozen=True)
class SameScene:
    """Files that are open beside the chosen one, and could be its repeats."""

    sources: list[LayerImage]


@dataclass(frozen=True)
class Readings:
    """The same window with the grain or the stripes kept, and with them removed."""

    topic: str
    kept: np.ndarray
    removed: np.ndarray


@dataclass(frozen=True)
class Budgeted:
    source: LayerImage
    channels: list[ChannelBudget]


@dataclass(frozen=True)
class Compared:
    layer: Layer
    note: str
    pictures: list[tuple[str | None, str, np.ndarray]]
    """The method (None for the input), a caption and the same window of one plane."""
