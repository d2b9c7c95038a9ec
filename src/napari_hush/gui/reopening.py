"""A result that was saved earlier, joined again to its raw image and its record. No Qt."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from napari.layers import Image as Layer

from napari_hush import io
from napari_hush.data import Image, Preset, has_run
from napari_hush.errors import HushError
from napari_hush.gui.cache import ChunkCache
from napari_hush.gui.loading import load_engine
from napari_hush.gui.opening import layer_data
from napari_hush.gui.results import DENOISED, MERGED, Result
from napari_hush.gui.sources import Choice, LayerImage


@dataclass(eq=False)
class SavedResult(Result):
    """Its pixels are read from its file, where the strength is mixed in already."""

    stored: dict[str, Any] = field(default_factory=dict)

    @property
    def record(self) -> dict[str, Any]:
        return self.stored

    @property
    def preset(self) -> Preset:
        return Preset.of(self.stored)

    def assess(self) -> None:
        """Its verdict is in its record."""


@dataclass(frozen=True)
class Reopened:
    result: SavedResult
    replaced: Sequence[Layer]
    """The plain layers that showed its file."""


def reopen(
    path: Path, others: Sequence[Choice] = (), replaced: Sequence[Layer] = ()
) -> Iterator[Reopened]:
    """The raw image is one of `others`, or is opened. If it cannot be found, there is no result."""
    record, saved = io.read_provenance(path) or {}, io.read(path)
    if "raw" not in record or "verdict" not in record:
        return
    source = _among(others, record["raw"]) or _from_file(record["raw"], path)
    if source is None:
        return
    noisy, preset = source.image, Preset.of(record)
    if preset.merge:
        load_engine()
        from napari_hush.api import train

        noisy = train(noisy, method="pretrained").on(noisy).merged().image
    if any(noisy.size(axis) != saved.size(axis) for axis in noisy.axes + saved.axes):
        return  # The file holds some of the channels.
    pixels = ChunkCache(
        noisy, lambda at: saved.read(dict(zip(noisy.axes, at, strict=True)), noisy.axes)
    )
    noisy = replace(noisy, sources=(*noisy.sources, path))  # Saving must not replace either.
    kind = MERGED if preset.merge else DENOISED
    result = SavedResult(kind, source, noisy, pixels=pixels, is_final=True, stored=record)
    result.stabilise = preset.stabilise and has_run(noisy, "T")
    yield Reopened(result, replaced)


def _among(choices: Sequence[Choice], link: dict[str, Any]) -> LayerImage | None:
    for choice in choices:
        with suppress(HushError):
            if io.is_linked(link, (source := choice.open()).image):
                return source
    return None


def _from_file(link: dict[str, Any], path: Path) -> LayerImage | None:
    raw: Image | None = io.find_raw(link, path)
    if raw is None:
        return None
    layers = tuple(Layer(data, **keywords) for data, keywords, _ in layer_data(raw))
    return Choice(layers[:1], channels=layers).open()
