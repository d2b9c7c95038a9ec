"""The images of a run that are of one kind, and the model that they share."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from napari_hush import io
from napari_hush.batch.jobs import Job, digest
from napari_hush.data import Image, Preset
from napari_hush.errors import HushError
from napari_hush.model import Model, Run
from napari_hush.pipeline import Training, load

_NAME_DIGITS = 6
"""Of the digest that tells apart the models in one folder."""


@dataclass
class Group:
    options: dict[str, Any]
    """Those of `Training`."""
    named: list[Path]
    """The inputs as the user gave them."""
    model: Model | None
    file: Path | None = None
    """Where the model is kept beside a folder's results, so that a second run goes on with it."""
    jobs: list[Job] = field(default_factory=list)
    runs: dict[Job, Run] = field(default_factory=dict)
    """That of an image that was trained on alone, until it is written."""

    @cached_property
    def fingerprint(self) -> str:
        assert self.model
        return self.model.fingerprint()

    def find_file(
        self, prefix: Path, jobs: list[Job], reading: list[Any], preset: Preset, reuse: bool
    ) -> None:
        """Take the file of a model that was trained on some of these images, or else a free name.

        The name depends on the options, and on how the inputs are read (`reading`). Models of
        other images are left alone, since results in the folder may have come from them.
        """
        if self.model:
            name = digest([self.fingerprint, preset])[:_NAME_DIGITS]
            self.file = Path(f"{prefix}model_{name}.safetensors")
            return
        options = {name: it for name, it in self.options.items() if name != "device"}
        paths = [path.resolve() for path in self.named]
        recipe = digest([options, paths, *reading])[:_NAME_DIGITS]
        fingerprints = {job.fingerprint for job in jobs}
        for number in count(1):
            self.file = Path(f"{prefix}model_{recipe}{f'_{number}' * (number > 1)}.safetensors")
            if not self.file.exists():
                return
            model = load(self.file, self.options.get("device", "auto"))
            if fingerprints & set(model.settings.get("inputs", ())):
                self.model = model if reuse else None
                return

    def go_on_with(self, file: Path) -> None:
        """Take the model that made the results which are there already."""
        self.model, self.file = load(file, self.options.get("device", "auto")), file
        vars(self).pop("fingerprint", None)

    def training(self, merge: bool) -> Training:
        training = Training([self.as_trained(job) for job in self.jobs], **self.options)
        if merge:  # Without repeats this raises, and it should do so before the training.
            training.on(training.data.images[0]).merged()
        return training

    def adopt(self, training: Training) -> None:
        self.model = training.model
        self.model.settings["inputs"] = [job.fingerprint for job in self.jobs]
        self.runs = {it: training.on(it.image) for it in self.jobs if len(self.jobs) == 1}

    def keep_model(self, preset: Preset) -> None:
        """Trained or given, it is kept beside the results, with the preset that makes them."""
        assert self.model
        kept, self.model.settings["preset"] = self.model.settings.get("preset"), asdict(preset)
        if self.file and not (kept and Preset.of(kept) == preset and self.file.exists()):
            self.model.save(self.file)

    def as_trained(self, job: Job) -> Image:
        """`Training` takes a list for the repeats of Noise2Noise, but these are separate images.

        So each movie's own frames are its repeats, as they are for a single one. Stacks of slices
        are repeats of each other only if they were named one by one.
        """
        image = job.image
        if self.options.get("method") != "noise2noise" or self.options.get("target"):
            return image
        kinds = "T" if job.entry.path in self.named else "TZF"
        stacked = [it for it in kinds if it not in image.plane_axes and image.size(it) > 1]
        if stacked and "R" not in image.axes and len(self.jobs) > 1:
            return replace(image, axes=image.axes.replace(stacked[0], "R"))
        return image

    def unreadable(self) -> dict[Job, HushError]:
        """The jobs with damage in their pixels, which only reading them all shows."""
        failures = {}
        for job in self.jobs:
            try:
                for _ in io.bands(job.image):
                    pass
            except HushError as error:
                failures[job] = error
        return failures
