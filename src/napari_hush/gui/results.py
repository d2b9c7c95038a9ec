"""A result, with its own record: the model, the findings and the verdict behind it."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Image as Layer

from napari_hush import io
from napari_hush.data import Image, Noise, Preset, Purpose, has_run, lengths, resolve, slices
from napari_hush.gui import arrays
from napari_hush.gui.cache import ChunkCache
from napari_hush.gui.sources import LayerImage
from napari_hush.gui.worker import in_words
from napari_hush.measuring import Table, motion_of, raw_noise

if TYPE_CHECKING:
    from napari_hush.checks import Report
    from napari_hush.model import Model, Run
    from napari_hush.pipeline import Training
    from napari_hush.predict import Quantity
    from napari_hush.review import Verdict

RESULTS: "WeakKeyDictionary[Layer, Result]" = WeakKeyDictionary()
"""Shared by all panels, so that none takes another's output for data."""
PLACES: WeakKeyDictionary[Layer, int] = WeakKeyDictionary()
"""Which of its result's channels or repeats a layer holds."""

DENOISED, MERGED = "denoised", "merged"
REMOVED, UNCERTAINTY, NOISE_LEVEL = "removed noise", "uncertainty", "noise level"
_DRAFT_CHUNKS = 128
"""A few seconds of a movie, so that stepping back needs no new work."""
_QUANTITIES: dict[str, "Quantity"] = {UNCERTAINTY: "uncertainty", NOISE_LEVEL: "noise"}


@dataclass(eq=False)
class Result:
    """An array of the finished pixels, which are worked out when they are read."""

    kind: str
    source: LayerImage
    noisy: Image
    """What the model is given: the source, or the mean of its repeats."""
    parent: "Result | None" = None
    """For a map, the picture that it describes."""
    model: "Model | None" = None
    """A copy of its own, which further training does not change."""
    run: "Run | None" = None
    """That model at work on `noisy`."""
    fitted: "Model | None" = None
    """That model as it is really applied, which on another image may be no more than pretrained."""
    pixels: ChunkCache | None = None
    """At full strength. None until there is a model."""
    draft: ChunkCache | None = None
    """For a long movie: what to draw while scrolling, since its finished frames take longer."""
    undenoised: ChunkCache | None = None
    """The pixels at no strength, where they are not the source's: merged or stabilised ones."""
    strength: float = 1.0
    purpose: Purpose = "measuring"
    stabilise: bool = False
    is_final: bool = False
    training: "Training | None" = None
    """What made the model, for as long as it has not trained on."""
    trained_on: "Report | None" = None
    """The checks of what the model was trained on, unless it was applied to this image."""
    part: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The span of each axis that training was limited to."""
    verdict: "Verdict | None" = None
    failure: str = ""
    """Why it could not be given a verdict."""
    finished: tuple[float, np.ndarray] | None = None
    """A strength, and all the pixels at that strength."""
    known_motion: Table | None = None
    _noise: list[Noise | None] | None = None
    _lock: Any = field(default_factory=RLock)

    dtype = np.dtype(np.float32)

    @classmethod
    def awaited(cls, source: LayerImage, preset: Preset) -> "Result":
        """A result that has no model yet. The first repeat stands in for their mean till then."""
        is_merged = preset.merge and source.image.size("R") > 1
        noisy = arrays.part(source.image, "R", 0) if is_merged else source.image
        result = cls(MERGED if is_merged else DENOISED, source, noisy, strength=preset.strength)
        result.purpose, result.stabilise = preset.purpose, preset.stabilise and has_run(noisy, "T")
        return result

    @property
    def preset(self) -> Preset:
        as_read = self.source.axes_as_read
        renamed = as_read, self.source.layer_axes if as_read else ""
        is_merged = self.picture.kind == MERGED
        return Preset(self.strength, is_merged, False, renamed, self.purpose, self.stabilise)

    @property
    def name(self) -> str:
        return f"{self.source.image.name} {self.title}"

    @property
    def title(self) -> str:
        if self.parent and self.parent.kind == MERGED:
            return f"{MERGED} {self.kind}"
        return self.kind if self.is_final else "preview"

    @property
    def is_picture(self) -> bool:
        """Whether it shows the specimen, as opposed to a map of the noise."""
        return self.parent is None

    @property
    def picture(self) -> "Result":
        return self.parent or self

    @property
    def quantity(self) -> "Quantity":
        return _QUANTITIES.get(self.kind, "denoised")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.noisy.shape

    @property
    def image(self) -> Image:
        return replace(self.noisy, data=self, name=self.name)

    def __getitem__(self, index: Any) -> np.ndarray:
        box, finish = resolve(index, self.shape)
        if self.pixels is None or not all(box):
            return np.full(lengths(box), np.nan, self.dtype)[finish]
        if self.strength == 1:
            return self.pixels[index]
        return mixed(self._before(slices(box)), self.pixels[slices(box)], self.strength)[finish]

    def _before(self, index: tuple[slice, ...]) -> np.ndarray:
        return (self.undenoised or self.noisy.data)[index]

    def use(self, model: "Model") -> None:
        """Take on a model, or a better one."""
        from napari_hush.model import Prediction
        from napari_hush.runtime import heavy_work

        with heavy_work():
            run = self.run.using(model) if self.run else model.on(self.source.image)
            if self.kind == MERGED and run.exposures == 1:
                run = run.merged(self._cached)
            full, none = (replace(self.preset, strength=it) for it in (1, 0))
            prediction = Prediction(run, partial(run.predictor, full, self.quantity))
            has_draft = self.is_picture and not self.stabilise and run.draft_predictor()
            quick = Prediction(run, run.draft_predictor) if has_draft else None
            if self.stabilise and self.is_picture:
                moved = Prediction(run, partial(run.predictor, none))
                self.undenoised = ChunkCache(self.noisy, moved)
        pixels = ChunkCache(self.noisy, prediction)
        pixels.succeed(self.pixels)
        draft = ChunkCache(self.noisy, quick) if quick else None
        if draft:
            draft.capacity = min(draft.capacity, _DRAFT_CHUNKS)
            draft.succeed(self.draft)
        self.model, self.run, self.fitted = model, run, run.fitted
        self.draft, self.pixels = draft, pixels

    def _cached(self, mean: Image) -> Image:
        self.undenoised = ChunkCache(mean, mean.data.__getitem__)
        self.noisy = replace(mean, data=self.undenoised)
        return self.noisy

    def remade(self, purpose: Purpose, stabilise: bool) -> "Result":
        """The same model's result for another purpose, or with the frames held still."""
        assert self.model
        made = replace(self, purpose=purpose, stabilise=stabilise, _lock=RLock())
        made.verdict, made.failure, made.finished = None, "", None
        made.undenoised = self.noisy.data if self.kind == MERGED else None
        made.use(self.model)
        return made

    def map(self, kind: str) -> "Result":
        """A map that goes with this picture at full strength."""
        pixels = self.pixels
        assert pixels
        made = Result(kind, self.source, self.noisy, parent=self, model=self.model, is_final=True)
        made.purpose, made.stabilise = self.purpose, self.stabilise
        if kind == REMOVED:
            made.pixels = ChunkCache(self.noisy, lambda at: removed(self._before(at), pixels[at]))
        else:
            assert self.model
            made.run = self.run
            made.use(self.model)
        return made

    def finish(self) -> None:
        """Put all the pixels in one array. They must fit in memory."""
        assert self.pixels
        strength, whole = self.strength, self.pixels.whole()
        self.finished = strength, whole if strength == 1 else self[...]

    @property
    def whole(self) -> np.ndarray | None:
        """All the pixels, if they are ready."""
        finished = self.finished
        return finished[1] if finished and finished[0] == self.strength else None

    def noise(self) -> list[Noise | None]:
        """That of the pixels which are measured, by the user's reading of grain and stripes."""
        if self._noise is None:
            # A model from elsewhere brings the choices that were made for another image.
            settings = {} if self.model and not self.trained_on else self.record
            choices = (settings.get(topic, "auto") for topic in ("grain", "stripes"))
            self._noise = raw_noise(self.noisy, *choices)
        return self._noise

    def motion(self) -> Table | None:
        """The shifts of a movie's frames."""
        if self.known_motion is None and has_run(self.noisy, "T"):
            self.known_motion = self.run.motion() if self.run else motion_of(self.noisy)
        return self.known_motion

    def checks(self) -> "Report | None":
        """What was found in its source. For a merged image, that is in the repeats."""
        if self.trained_on and not self.part:
            return self.trained_on
        return self.verdict.report if self.verdict else None

    def assess(self) -> None:
        """A failure is kept in words, since it must not keep the result from being saved."""
        assert self.run
        with self._lock:
            if self.verdict is None and not self.failure:
                try:
                    verdict = self.run.assess(replace(self.preset, strength=1))
                    # Its probes hold planes on the device, and nothing here plants more spots.
                    self.verdict = replace(verdict, probes=())
                except Exception as error:
                    self.failure = in_words(error)

    @property
    def record(self) -> dict[str, Any]:
        """How it was made, for its layer and its file. `assess` completes it."""
        picture = self.picture
        if picture is not self:
            return {**picture.record, "result": self.title}
        record: dict[str, Any] = {"source": self.source.image.name, "result": self.title}
        if self.fitted:
            from napari_hush.review import result_record

            repeats = self.source.image.size("R")
            record |= result_record(self.fitted, self.preset, self.checks(), self.verdict, repeats)
        if self.part:
            record["trained_on"] = {axis: list(span) for axis, span in self.part.items()}
        return record

    def record_for(self, path: Path) -> dict[str, Any]:
        """The whole record, for a file there. A picture's leads back to the raw image."""
        self.picture.assess()
        link = {"raw": io.raw_link(self.source.image, path)} if self.is_picture else {}
        return {name: it for name, it in self.record.items() if name != "raw"} | link


def removed(noisy: Any, denoised: np.ndarray) -> np.ndarray:
    noisy = np.asarray(noisy, np.float32)
    return np.subtract(noisy, denoised, out=np.zeros_like(noisy), where=np.isfinite(noisy))


def mixed(noisy: Any, denoised: np.ndarray, strength: float) -> np.ndarray:
    return denoised + np.float32(1 - strength) * removed(noisy, denoised)
