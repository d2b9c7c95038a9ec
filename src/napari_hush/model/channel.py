"""What a model holds for each channel. Channels share nothing, so none can bleed into another."""

from dataclasses import dataclass, field

from napari_hush.noise import Precedent
from napari_hush.predict import NetworkLike
from napari_hush.training import History, Points


@dataclass
class Channel:
    method: str
    network: NetworkLike
    precedent: Precedent
    history: History = field(default_factory=History)
    trials: list[tuple[str, float, float]] = field(default_factory=list)
    """For `classical`: each filter's name, strength and held-out error."""
    reason: str = ""
    """Why the method was chosen."""

    def curves(self) -> dict[str, Points]:
        """Each filter's error against its strength; or else the gain, or the error, by step."""
        by_filter: dict[str, Points] = {}
        for name, strength, error in self.trials:
            by_filter.setdefault(name, []).append((strength, error))
        return by_filter or self.history.gains() or self.history.changes()
