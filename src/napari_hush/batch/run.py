"""Denoise many files with one model. A bad file is reported, and the rest go on."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any, Literal

import numpy as np

from napari_hush import io
from napari_hush.batch.jobs import (
    Job,
    assign_outputs,
    digest,
    image_suffix,
    open_images,
    provenance_of,
)
from napari_hush.data.image import Image
from napari_hush.errors import HushError
from napari_hush.model import Model, load
from napari_hush.pipeline.training import Training


@dataclass(frozen=True)
class Outcome:
    name: str
    state: Literal["written", "already done", "failed"]
    detail: str
    """The output's path, or what went wrong."""


@dataclass(frozen=True)
class BatchProgress:
    stage: Literal["Training", "Denoising"]
    name: str
    fraction: float
    """Of this stage."""


class BatchRun:
    """Run it again after an interruption, and it goes on with the same model where it left off."""

    def __init__(
        self,
        inputs: Sequence[Path],
        output: Path,
        *,
        model: Model | None = None,
        axes: str | None = None,
        series: int | None = None,
        merge: bool = False,
        source_type: bool = False,
        suffix: str = ".ome.tif",
        overwrite: bool = False,
        scheduler: str | None = None,
        **options: Any,
    ) -> None:
        """`output` is a file or a folder. Without a `model`, the options are `Training`'s."""
        self._inputs, self._output = list(inputs), output
        self._given, self._options = model, options
        self._axes, self._series, self._suffix = axes, series, suffix
        self._merge, self._source_type, self._overwrite = merge, source_type, overwrite
        self._scheduler = scheduler
        self._client: Any = None
        self._protected = io.Inputs(())
        self.jobs: list[Job] = []
        self.outcomes: list[Outcome] = []
        self.models: list[Model] = []
        self.trainings: list[Training] = []

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.state == "failed"]

    def run(self, stop: Event | None = None) -> Iterator[BatchProgress]:
        stop = stop or Event()
        self.outcomes, self.models, self.trainings = [], [], []
        by_channels = defaultdict(list)
        for job in self._find_jobs():
            by_channels[job.image.size("C")].append(job)
        with ExitStack() as resources:
            if self._scheduler:
                from napari_hush.batch.cluster import connect

                self._client = resources.enter_context(connect(self._scheduler))
            for jobs in sorted(by_channels.values(), key=len, reverse=True):
                model = self._given or self._remembered(jobs)
                if model is None:
                    model = yield from self._train(jobs, stop)
                if stop.is_set():
                    return
                if model is not None:
                    self.models.append(model)
                    yield from self._write_all(model, jobs, stop)

    def _find_jobs(self) -> list[Job]:
        images = []
        paths: list[Path] = []
        is_one_file = image_suffix(self._output) is not None
        for found in open_images(self._inputs, self._axes, self._series, as_stacks=is_one_file):
            if isinstance(found, Image):
                images.append(found)
                paths += found.sources
            else:
                paths.append(found[0])
                self._fail(found[0].name, found[1])
        self._protected = io.Inputs(paths)
        self.jobs = assign_outputs(images, self._output, self._suffix)
        ready = []
        for job in self.jobs:
            is_resumable = not is_one_file and "job" in provenance_of(job.output)
            try:
                io.check_output(
                    job.output, self._overwrite or is_resumable, job.image.sources, self._protected
                )
                ready.append(job)
            except HushError as error:
                self._fail(job.image.name, error)
        return ready

    def _train(self, jobs: list[Job], stop: Event) -> Generator[BatchProgress, None, Model | None]:
        """Jobs whose pixels turn out to be unreadable are reported, and removed from `jobs`."""
        while jobs:
            try:
                training = Training([job.image for job in jobs], **self._options)
                for progress in training.run(stop):
                    yield BatchProgress("Training", training.report.method, progress.fraction)
            except HushError:
                if not self._drop_unreadable(jobs):
                    raise
                continue
            self.trainings.append(training)
            training.model.settings["inputs"] = [job.fingerprint for job in jobs]
            if not stop.is_set() and (path := self._memory(jobs)):
                training.model.save(path)
            return training.model
        return None

    def _drop_unreadable(self, jobs: list[Job]) -> bool:
        count = len(jobs)
        for job in list(jobs):
            try:
                for _ in io.bands(job.image):
                    pass
            except HushError as error:
                jobs.remove(job)
                self._fail(job.image.name, error)
        return len(jobs) < count

    def _memory(self, jobs: list[Job]) -> Path | None:
        """Where the model of a folder's run is kept, so that a second run can resume with it."""
        if image_suffix(self._output):
            return None
        options = {name: _plain(value) for name, value in self._options.items() if name != "device"}
        paths = [str(path.resolve()) for path in self._inputs]
        recipe = digest([options, paths, self._axes, self._series, jobs[0].image.size("C")])
        return self._output / f".model-{recipe}.safetensors"

    def _remembered(self, jobs: list[Job]) -> Model | None:
        path = self._memory(jobs)
        if path is None or self._overwrite or not path.exists():
            return None
        model = load(path, self._options.get("device", "auto"))
        is_same_data = set(model.settings["inputs"]) & {job.fingerprint for job in jobs}
        return model if is_same_data else None

    def _write_all(self, model: Model, jobs: list[Job], stop: Event) -> Iterator[BatchProgress]:
        sizes = [math.prod(job.image.shape) for job in jobs]
        done, total, made_by = 0, sum(sizes), model.fingerprint()
        for job, size in zip(jobs, sizes, strict=True):
            try:
                with closing(self._write(model, made_by, job)) as fractions:
                    for fraction in fractions:
                        if stop.is_set():
                            return
                        yield BatchProgress(
                            "Denoising", job.image.name, (done + size * fraction) / total
                        )
            except HushError as error:
                self._fail(job.image.name, error)
            done += size
            yield BatchProgress("Denoising", job.image.name, done / total)

    def _write(self, model: Model, made_by: str, job: Job) -> Generator[float, None, None]:
        identity = digest([made_by, job.fingerprint, self._merge, self._source_type])
        if not self._overwrite and provenance_of(job.output).get("job") == identity:
            self.outcomes.append(Outcome(job.image.name, "already done", str(job.output)))
            return
        image = model.averaged(job.image) if self._merge else job.image
        with io.create(
            job.output,
            image,
            dtype=job.image.data.dtype if self._source_type else np.float32,
            provenance={**model.provenance, "source": job.image.name, "job": identity},
            overwrite=self._overwrite,
            protect=self._protected,
        ) as sink:
            if self._client:
                from napari_hush.batch.cluster import write_on_cluster

                device = self._options.get("device", "auto")
                yield from write_on_cluster(self._client, model, image, sink, device)
            else:
                yield from model.write(image, sink)
        self.outcomes.append(Outcome(job.image.name, "written", str(job.output)))

    def _fail(self, name: str, error: HushError) -> None:
        self.outcomes.append(Outcome(name, "failed", str(error)))


def _plain(option: Any) -> Any:
    return [str(item) for item in option] if isinstance(option, list | tuple) else str(option)
