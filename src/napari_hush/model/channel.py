"""What a model holds for each channel. Channels share nothing, so none can bleed into another."""

from dataclasses import dataclass, field

from torch import Tensor

from napari_hush.nets import Network, build, weights_of
from napari_hush.noise import Precedent
from napari_hush.predict import NetworkLike
from napari_hush.runtime import CPU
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
    spare: tuple[int, dict[str, Tensor]] | None = field(default=None, repr=False)
    """A step, and its weights in the computer's memory. A GPU that has failed gives none back."""

    def back_up(self) -> None:
        network, step = self.network, self.history.kept_step
        is_current = self.spare and self.spare[0] == step
        if isinstance(network, Network) and network.device != CPU and not is_current:
            self.spare = step, weights_of(network)

    def move_to_cpu(self) -> None:
        if isinstance(network := self.network, Network) and network.device != CPU:
            step = self.history.kept_step
            self.history.kept_step, weights = self.spare or (step, weights_of(network))
            self.network, self.spare = build(weights, CPU, network.name), None

    def curves(self) -> dict[str, Points]:
        """Each filter's error against its strength; or else the gain, or the error, by step."""
        by_filter: dict[str, Points] = {}
        for name, strength, error in self.trials:
            by_filter.setdefault(name, []).append((strength, error))
        return by_filter or self.history.gains() or self.history.changes()
