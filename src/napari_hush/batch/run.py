"""Denoise many files with one model. A bad file is reported, and the rest go on."""

import math
import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import Any, Literal

import numpy as np

from napari_hush import io
from napari_hush.batch import summary
from napari_hush.batch.inputs import (
    Entry,
    Found,
    find_inputs,
    open_entries,
    provenance_of,
    require_images,
)
from napari_hush.batch.jobs import Job, OutputNames, digest
from napari_hush.batch.models import model_file
from napari_hush.batch.outcome import Outcome, own_record
from napari_hush.batch.watching import QUIET_SECONDS, Watcher
from napari_hush.checks import Report
from napari_hush.data.image import Image
from napari_hush.errors import HushError
from napari_hush.model import Model
from napari_hush.pipeline.training import Training
from napari_hush.predict.quantities import DenoisedValue

_LOOKS_PER_QUIET_TIME = 5
_IDLE_SHARE = 0.9
"""Of the time, while a large folder is watched. Looking must not slow the microscope's disk."""
_RECIPE_DIGITS = 6


@dataclass(frozen=True)
class BatchProgress:
    stage: Literal["Planned", "Training", "Denoising", "Watching"]
    """At "Planned", every refusal is among the outcomes, and no work has been done yet."""
    name: str
    fraction: float
    """Of this stage."""


@dataclass
class _Group:
    """The images with one number of channels, which share a model."""

    model: Model | None
    file: Path | None = None
    jobs: list[Job] = field(default_factory=list)
    reports: dict[Job, Report] = field(default_factory=dict)
    """What the checks found in an image that was trained on alone."""


class BatchRun:
    """Run it again after an interruption, and it goes on with the same model where it left off.

    Parameters
    ----------
    inputs : sequence of Path
        Files, stores and folders.
    output : Path
        A file or a folder. A folder also gets the model, and a table of the results.
    model : Model, optional
        Without one, a model is trained on a sample of all the images.
    axes, series, strength
        As for `napari_hush.denoise` and `io.read`.
    merge : bool
        Write one image from all repeats.
    source_type : bool
        Write the input's type in place of float32.
    suffix : str
        Chooses the format of the outputs in a folder.
    overwrite : bool
        Train anew, and replace earlier results.
    scheduler : str, optional
        The address of a dask cluster to predict on.
    subfolders : bool
        Search folders to any depth.
    watch : bool
        Go on until stopped, and denoise each file once it has been unchanged for `quiet_seconds`.
    also_reads, also_writes : sequence of Path
        The caller's own inputs and outputs, which are checked together with the run's.
    **options
        Those of `Training`.
    """

    def __init__(
        self,
        inputs: Sequence[Path],
        output: Path,
        *,
        model: Model | None = None,
        axes: str | None = None,
        series: int | None = None,
        strength: float = 1.0,
        merge: bool = False,
        source_type: bool = False,
        suffix: str = ".ome.tif",
        overwrite: bool = False,
        scheduler: str | None = None,
        subfolders: bool = False,
        watch: bool = False,
        quiet_seconds: float = QUIET_SECONDS,
        also_reads: Sequence[Path] = (),
        also_writes: Sequence[Path] = (),
        **options: Any,
    ) -> None:
        self._inputs, self._output = list(inputs), output
        self._names = OutputNames(output, suffix)
        if watch and not self._names.is_folder:
            raise HushError("Watching gives a result for each file, so its output is a folder.")
        self._given, self._options = model, options
        self._axes, self._series, self._subfolders = axes, series, subfolders
        self._merge, self._source_type, self._overwrite = merge, source_type, overwrite
        self._strength = DenoisedValue(strength).strength  # It refuses one that is out of range.
        self._scheduler, self._quiet_seconds = scheduler, quiet_seconds
        self._watcher = Watcher(quiet_seconds) if watch else None
        self._also_reads, self._also_writes = also_reads, also_writes
        self._device = options.get("device", "auto")
        self._client: Any = None
        self._protected = io.Inputs(())
        self._groups: dict[int, _Group] = {}
        self._latest: dict[tuple[Path, str], Outcome] = {}
        self._own_outputs: set[Path] = set()
        self.log: list[Outcome] = []
        """Every outcome in turn. A file that is watched may have several."""
        self.conflicts: list[Path] = []
        """The outputs that exist and were made otherwise, which `overwrite` would replace."""
        self.models: list[Model] = []
        self.model_files: list[Path] = []
        self.trainings: list[Training] = []
        self.warnings: list[str] = []

    @property
    def outcomes(self) -> list[Outcome]:
        """The latest of each image."""
        return list(self._latest.values())

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.state == "failed"]

    @property
    def summaries(self) -> list[Path]:
        """The tables of a folder's results."""
        suffixes = (".csv", ".html") if self._names.is_folder else ()
        return [self._beside_results(f"summary{suffix}") for suffix in suffixes]

    def run(self, stop: Event | None = None) -> Generator[BatchProgress, None, None]:
        stop = stop or Event()
        found = self._find()
        if not self._watcher or not all(path.exists() for path in self._inputs):
            require_images(found, self._inputs)
        with ExitStack() as resources:
            if self._scheduler:
                from napari_hush.batch.cluster import connect

                self._client = resources.enter_context(connect(self._scheduler))
            yield from self._round(found, [] if self._watcher else found.entries, stop)
            while self._watcher and not stop.is_set():
                began = time.monotonic()
                found = self._find()
                ready = self._watcher.finished(found.entries)
                pause = (time.monotonic() - began) * _IDLE_SHARE / (1 - _IDLE_SHARE)
                if ready:
                    yield from self._round(found, ready, stop)
                yield BatchProgress("Watching", "", 0)
                stop.wait(max(pause, self._quiet_seconds / _LOOKS_PER_QUIET_TIME))

    def _find(self) -> Found:
        is_folder = self._names.is_folder
        return find_inputs(
            self._inputs, as_stacks=not is_folder, subfolders=self._subfolders, output=self._output
        )

    def _round(self, found: Found, entries: list[Entry], stop: Event) -> Iterator[BatchProgress]:
        """Check everything that will be read and written, then train, then denoise."""
        groups = self._plan(found, entries)
        yield BatchProgress("Planned", "", 0)
        try:
            for group in groups:
                if group.model is None:
                    yield from self._train(group, stop, is_alone=len(groups) == 1)
                if group.model is not None and not stop.is_set():
                    yield from self._write_all(group, stop)
        finally:
            if any(outcome.output for outcome in self.outcomes):
                self._write_summaries()

    def _plan(self, found: Found, entries: list[Entry]) -> list[_Group]:
        for path, reason in found.skipped.items():
            if path not in (*self.summaries, *self.model_files) and path not in self._own_outputs:
                self._note(Outcome(path.name, "skipped", reason, path))
        for path, error in found.failures.items():
            self._note(Outcome(path.name, "failed", str(error), path))
        jobs = self._names.jobs(list(self._open(entries)))
        sources = [path for job in jobs for path in job.image.sources]
        self._protected = io.Inputs([*found.protected(), *sources, *self._also_reads])
        io.check_distinct([*self._also_writes, *self.summaries, *(job.output for job in jobs)])
        if not self._groups:
            for path in self._also_writes:
                io.check_output(path, self._overwrite, protect=self._protected)
            for path in self.summaries:
                self._check_summary(path)

        by_channels = defaultdict(list)
        for job in jobs:
            by_channels[job.image.size("C")].append(job)
        groups = []
        for channels, members in sorted(by_channels.items(), key=lambda item: -len(item[1])):
            group = self._group(channels, members)
            made_by = group.model.fingerprint() if group.model else None
            group.jobs = [job for job in members if self._can_write(job, made_by)]
            groups += [group] if group.jobs else []
        return groups

    def _open(self, entries: list[Entry]) -> Iterator[tuple[Entry, Image]]:
        for entry, opened in open_entries(entries, self._axes, self._series):
            name = (entry.subfolder / entry.path.name).as_posix()
            if isinstance(opened, Image):
                self._latest.pop((entry.path, ""), None)
                yield entry, opened
                continue
            self._note(Outcome(name, "failed", str(opened), entry.path))
            if self._watcher:
                self._watcher.try_again(entry)

    def _group(self, channels: int, jobs: list[Job]) -> _Group:
        """It has a model if one was given, or was trained on these images before."""
        if channels not in self._groups:
            group = self._groups[channels] = _Group(self._given)
            if self._given and self._names.is_folder:
                name = f"model_{self._given.fingerprint()[:_RECIPE_DIGITS]}.safetensors"
                group.file = self._beside_results(name)
            elif self._names.is_folder:
                options = {name: it for name, it in self._options.items() if name != "device"}
                paths = [path.resolve() for path in self._inputs]
                recipe = digest([options, paths, self._axes, self._series, channels])
                stem = self._beside_results(f"model_{recipe[:_RECIPE_DIGITS]}")
                group.file, earlier = model_file(stem, jobs, self._device)
                group.model = None if self._overwrite else earlier
            self._adopt(group)
        return self._groups[channels]

    def _adopt(self, group: _Group) -> None:
        if group.model:
            self.models.append(group.model)
            if group.file and group.file not in self.model_files:
                self.model_files.append(group.file)

    def _can_write(self, job: Job, made_by: str | None) -> bool:
        if made_by and self._is_done(job, made_by):
            return True
        try:
            # Everything else is tried first, so that a conflict is the only obstacle.
            io.check_image_output(job.output, job.image, self._dtype(job), True, self._protected)
            if job.output.exists() and not self._may_replace(job):
                self.conflicts.append(job.output)
                io.check_output(job.output, overwrite=False)
        except HushError as error:
            self._fail(job, error)
            return False
        return True

    def _train(self, group: _Group, stop: Event, is_alone: bool) -> Iterator[BatchProgress]:
        """Jobs that turn out to be unreadable are reported, and removed from the group."""
        while group.jobs and not stop.is_set():
            try:
                training = Training([self._as_trained(job) for job in group.jobs], **self._options)
                if self._merge:
                    training.model.averaged(self._as_trained(group.jobs[0]))  # Refuses early.
                for progress in training.run(stop):
                    yield BatchProgress("Training", training.report.method, progress.fraction)
            except HushError as error:
                if self._drop_unreadable(group.jobs):
                    continue
                if is_alone and not self._watcher:
                    raise
                for job in group.jobs:
                    self._fail(job, error)
                return
            if stop.is_set():
                return
            training.model.settings["inputs"] = [job.fingerprint for job in group.jobs]
            if group.file:
                training.model.save(group.file)
            group.model = training.model
            if len(group.jobs) == 1 and not self._merge:
                group.reports = {group.jobs[0]: training.report}
            self.trainings.append(training)
            self._adopt(group)
            yield BatchProgress("Training", training.report.method, 1)
            return

    def _as_trained(self, job: Job) -> Image:
        """`Training` takes a list for the repeats of Noise2Noise, but these are separate images.

        So each movie's own frames are its repeats, as they are for a single one. Stacks of
        slices are repeats of each other only if they were named one by one.
        """
        image = job.image
        if self._options.get("method") != "noise2noise" or self._options.get("target"):
            return image
        kinds = "T" if job.entry.path in self._inputs else "TZF"
        stacked = [it for it in kinds if it not in image.plane_axes and image.size(it) > 1]
        is_one_of_several = len(self._groups[image.size("C")].jobs) > 1
        if stacked and is_one_of_several and "R" not in image.axes:
            return replace(image, axes=image.axes.replace(stacked[0], "R"))
        return image

    def _drop_unreadable(self, jobs: list[Job]) -> bool:
        count = len(jobs)
        for job in list(jobs):
            try:
                for _ in io.bands(job.image):
                    pass
            except HushError as error:
                jobs.remove(job)
                self._fail(job, error)
        return len(jobs) < count

    def _write_all(self, group: _Group, stop: Event) -> Iterator[BatchProgress]:
        assert group.model
        if group.file and not group.file.exists():  # One that was given is kept here too.
            group.model.save(group.file)
        sizes = [math.prod(job.image.shape) for job in group.jobs]
        done, total, made_by = 0, sum(sizes), group.model.fingerprint()
        for job, size in zip(group.jobs, sizes, strict=True):
            try:
                if self._is_done(job, made_by):
                    self._succeed(job, "already done")
                else:
                    with closing(self._write(group, made_by, job)) as fractions:
                        for fraction in fractions:
                            if stop.is_set():
                                return
                            share = (done + size * fraction) / total
                            yield BatchProgress("Denoising", job.name, share)
                    self._succeed(job, "written")
            except HushError as error:
                self._fail(job, error)
            done += size
            yield BatchProgress("Denoising", job.name, done / total)

    def _write(self, group: _Group, made_by: str, job: Job) -> Generator[float, None, None]:
        model = group.model
        assert model
        image = model.averaged(self._as_trained(job)) if self._merge else job.image
        provenance = {
            **own_record(model, image, group.reports.get(job)),
            "source": job.image.name,
            "strength": self._strength,
            "job": self._identity(job, made_by),
            "model": group.file.name if group.file else "",
        }
        with io.create(
            job.output,
            image,
            dtype=self._dtype(job),
            provenance=provenance,
            overwrite=self._may_replace(job),
            protect=self._protected,
        ) as writer:
            if self._client:
                from napari_hush.batch.cluster import write_on_cluster

                yield from write_on_cluster(
                    self._client, model, image, writer, self._device, self._strength
                )
            else:
                yield from model.write(image, writer, strength=self._strength)

    def _identity(self, job: Job, made_by: str) -> str:
        return digest([made_by, job.fingerprint, self._merge, self._source_type, self._strength])

    def _is_done(self, job: Job, made_by: str) -> bool:
        if self._overwrite or not self._names.is_folder:
            return False
        return provenance_of(job.output).get("job") == self._identity(job, made_by)

    def _may_replace(self, job: Job) -> bool:
        """A watched file that has grown replaces the result that this run made of it."""
        return self._overwrite or job.output in self._own_outputs

    def _dtype(self, job: Job) -> np.dtype:
        return np.dtype(job.image.data.dtype if self._source_type else np.float32)

    def _beside_results(self, ending: str) -> Path:
        first = self._inputs[0].resolve()
        is_one = len(self._inputs) == 1
        return self._output / f"{(first.stem if is_one else first.parent.name)}_{ending}"

    def _check_summary(self, path: Path) -> None:
        io.check_output(path, self._overwrite or summary.is_summary(path), protect=self._protected)

    def _write_summaries(self) -> None:
        for path in self.summaries:
            try:
                self._check_summary(path)
                summary.write(path, self.outcomes)
            except HushError as error:  # A spreadsheet has it open. The results matter more.
                self.warnings += [] if str(error) in self.warnings else [str(error)]

    def _succeed(self, job: Job, state: Literal["written", "already done"]) -> None:
        self._own_outputs.add(job.output)
        pictures = summary.thumbnails(job.image, io.read(job.output)) if self.summaries else ()
        record = provenance_of(job.output)
        path = job.entry.path
        self._note(Outcome(job.name, state, str(job.output), path, job.image, record, pictures))

    def _fail(self, job: Job, error: HushError) -> None:
        self._note(Outcome(job.name, "failed", str(error), job.entry.path, job.image))

    def _note(self, outcome: Outcome) -> None:
        key = outcome.source, outcome.name if outcome.image else ""
        earlier = self._latest.get(key)
        if outcome.output or not earlier or earlier.detail != outcome.detail:
            self._latest[key] = outcome
            self.log.append(outcome)
