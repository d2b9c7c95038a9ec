"""What became of each file of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from napari_hush import io
from napari_hush.data import Image


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    state: Literal["written", "already done", "failed", "skipped"]
    detail: str
    """The output's path, or why there is none."""
    source: Path
    image: Image | None = None
    """The input, if it could be opened."""
    record: Mapping[str, Any] = field(default_factory=dict)
    """The result's provenance."""
    thumbnails: tuple[bytes, ...] = ()
    """Raw and denoised, as PNG."""

    @property
    def output(self) -> Path | None:
        return Path(self.detail) if self.state in ("written", "already done") else None

    @property
    def file(self) -> str:
        """The input's path within the folder that was given; for a well of a plate, its name."""
        if self.image and self.source.is_dir() and not io.is_store(self.source):
            return self.name
        return (Path(self.name).parent / self.source.name).as_posix()

    @property
    def verdict(self) -> str:
        """In a sentence or two; for a file without a result, the reason."""
        return self.record.get("verdict", "") if self.output else self.detail

    @property
    def rating(self) -> str:
        """The verdict in a word or two."""
        if not self.output:
            return self.state
        return "passed" if self.record.get("is_trusted") else "use with care"

    @property
    def findings(self) -> list[str]:
        """What the checks found in this image, and what its reader left out or guessed."""
        if self.image is None:
            return []
        guess = f"The file does not name its axes, so {self.image.axes} was guessed."
        is_guess = self.image.axes_guessed and len(self.image.axes) > 2
        return [*self.image.notes, *[guess] * is_guess, *self.record.get("finding_messages", ())]


class Outcomes:
    """Those of one run. A file that is watched may have several, one after another."""

    def __init__(self) -> None:
        self.log: list[Outcome] = []
        self._latest: dict[tuple[Path, str] | Path, Outcome] = {}

    @property
    def latest(self) -> list[Outcome]:
        return list(self._latest.values())

    def add(self, outcome: Outcome) -> None:
        """A failure or a skip is noted once, however often a watcher meets it."""
        key = outcome.source, outcome.name if outcome.image else ""
        earlier = self._latest.get(key)
        if outcome.output:  # A name that was reused has several results.
            self._latest.pop(key, None)
        if outcome.output or not earlier or earlier.detail != outcome.detail:
            self._latest[outcome.output or key] = outcome
            self.log.append(outcome)

    def mark_readable(self, path: Path) -> None:
        """Withdraw the failure of a file that could not be opened before."""
        self._latest.pop((path, ""), None)
