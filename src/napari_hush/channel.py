"""What a model holds for each channel. Channels share nothing, so none can bleed into another."""

from dataclasses import dataclass, field

from napari_hush.engine.adaptation import History
from napari_hush.engine.denoiser import Denoiser


@dataclass
class Channel:
    denoiser: Denoiser
    history: History = field(default_factory=History)
    trials: list[tuple[str, float, float]] = field(default_factory=list)
    """For `classical`: each filter's name, strength and held-out error."""
