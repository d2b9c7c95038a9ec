"""Denoise many files with one model. A bad file is reported, and the rest go on."""

import math
import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any, Literal

from napari_hush import io
from napari_hush.batch.groups import Group
from napari_hush.batch.inputs import Entry, Found, find_inputs, open_entries, require_images
from napari_hush.batch.jobs import Job, OutputNames, digest, shared_prefix
from napari_hush.batch.outcome import Outcome, Outcomes
from napari_hush.batch.results import Results
from napari_hush.batch.summary import Tables
from napari_hush.batch.watching import QUIET_SECONDS, Watcher
from napari_hush.data import Image, Preset
from napari_hush.errors import HushError
from napari_hush.model import Model
from napari_hush.pipeline import Training, kind_of


@dataclass(frozen=True)
class BatchProgress:
    stage: Literal["Planned", "Training", "Denoising", "Watching"]
    """At "Planned", every refusal is among the outcomes, and no work has been done yet."""
    name: str
    fraction: float
    """Of this stage."""


def preset_of(model: Model | None) -> Preset:
    return Preset.of(model.settings.get("preset", {}) if model else {})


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
    axes, series
        As for `napari_hush.denoise` and `io.read`.
    preset : Preset, optional
        How the results are made. By default, as the model's file says.
    as_before : bool
        If some results are there already, make the rest with their model and preset.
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
        preset: Preset | None = None,
        as_before: bool = False,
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
        self._names = OutputNames(output, suffix, names_are_reused=watch)
        if watch and not self._names.is_folder:
            raise HushError("Watching gives a result for each file, so its output is a folder.")
        if watch and (missing := [path for path in inputs if not path.is_dir()]):
            raise HushError(f"Cannot watch {missing[0]}: it is not a folder. Check the path.")
        self._results = Results(preset or preset_of(model), overwrite, self._names.is_folder)
        recipe = [model and model.fingerprint(), options | {"device": None}, axes, series]
        self._results.recipe = digest([*recipe, self._results.preset])
        self._as_before = as_before
        if model:  # A copy, whose file will hold this run's preset.
            model = replace(
                model, settings=model.settings | {"preset": asdict(self._results.preset)}
            )
        self._given, self._options, self._scheduler = model, options, scheduler
        self._axes, self._series, self._subfolders = axes, series, subfolders
        self._watcher = Watcher(quiet_seconds) if watch else None
        self._also_reads, self._also_writes = also_reads, also_writes
        self._groups: dict[tuple[int, str], Group] = {}
        self._outcomes = Outcomes()
        self.log = self._outcomes.log
        """Every outcome in turn. A file that is watched may have several."""
        self.trainings: list[Training] = []
        self._prefix = shared_prefix(self._inputs, output) if self._names.is_folder else None
        self._tables = Tables(self._prefix, overwrite)
        self.summaries, self.warnings = self._tables.paths, self._tables.warnings

    @property
    def outcomes(self) -> list[Outcome]:
        """The latest of each image."""
        return self._outcomes.latest

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.state == "failed"]

    @property
    def conflicts(self) -> list[Path]:
        """The outputs that exist and were made otherwise, which `overwrite` would replace."""
        return self._results.conflicts

    @property
    def models(self) -> list[Model]:
        """That of the most images comes first."""
        return [group.model for group in self._groups.values() if group.model]

    @property
    def model_files(self) -> list[Path]:
        return list({it.file: 0 for it in self._groups.values() if it.model and it.file})

    def run(self, stop: Event | None = None) -> Generator[BatchProgress, None, None]:
        """Do the work, yielding its progress, until it is done or `stop` is set."""
        stop = stop or Event()
        found = self._find()
        if not self._watcher:
            require_images(found, self._inputs)
        with ExitStack() as resources:
            if self._scheduler:
                from napari_hush.batch.cluster import connect

                client = resources.enter_context(connect(self._scheduler))
                self._results.cluster = client, self._options.get("device", "auto")
            yield from self._round(found, [] if self._watcher else found.entries, stop)
            while self._watcher and not stop.is_set():
                began = time.monotonic()
                found = self._find()
                ready = self._watcher.finished(found.entries)
                pause = self._watcher.pause_after(time.monotonic() - began)
                if ready:
                    yield from self._round(found, ready, stop)
                yield BatchProgress("Watching", "", 0)
                stop.wait(pause)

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
                self._tables.write(self.outcomes, self._results.protected)

    def _plan(self, found: Found, entries: list[Entry]) -> list[Group]:
        ours = {*self.summaries, *self.model_files, *self._results.made}
        for path, reason in found.skipped.items():
            if path not in ours:
                self._outcomes.add(Outcome(path.name, "skipped", reason, path))
        for path, error in found.failures.items():
            self._outcomes.add(Outcome(path.name, "failed", str(error), path))
        jobs = self._names.jobs(list(self._open(entries)))
        sources = [path for job in jobs for path in job.image.sources]
        self._results.protected = io.Inputs([*found.protected(), *sources, *self._also_reads])
        io.check_distinct([*self._also_writes, *self.summaries, *(job.output for job in jobs)])
        if self._results.gain is None and jobs and io.is_for_suite2p(jobs[0].output):
            self._results.gain = io.int16_gain([job.image for job in jobs])
        if not self._groups:
            for path in self._also_writes:
                io.check_output(path, self._results.overwrite, protect=self._results.protected)
            self._tables.check(self._results.protected)

        by_kind = defaultdict(list)
        for job in jobs:
            by_kind[job.image.size("C"), kind_of(job.image)].append(job)
        groups = []
        for kind, members in sorted(by_kind.items(), key=lambda item: -len(item[1])):
            if kind not in self._groups:
                self._groups[kind] = group = Group(self._options, self._inputs, self._given)
                if self._prefix:
                    reading, results = [self._axes, self._series, *kind], self._results
                    group.find_file(
                        self._prefix, members, reading, results.preset, not results.overwrite
                    )
            group = self._groups[kind]
            group.jobs = [job for job in self._alike(members, group) if self._can_write(job, group)]
            groups += [group] if group.jobs else []
        return groups

    def _open(self, entries: list[Entry]) -> Iterator[tuple[Entry, Image]]:
        for entry, opened in open_entries(entries, self._axes, self._series):
            if isinstance(opened, Image):
                self._outcomes.mark_readable(entry.path)
                yield entry, opened if self._axes else self._results.preset.corrected(opened)
                continue
            name = (entry.subfolder / entry.path.name).as_posix()
            self._outcomes.add(Outcome(name, "failed", str(opened), entry.path))
            if self._watcher:
                self._watcher.try_again(entry)

    def _alike(self, jobs: list[Job], group: Group) -> list[Job]:
        """None, if finishing the folder would treat its files unequally."""
        earlier = self._results.made_otherwise(jobs, group)
        if not earlier:
            return jobs
        path, record = next(iter(earlier.items()))
        if self._as_before:
            group.go_on_with(self._output / record["model"])
            self._results.preset = Preset.of(record)
            return jobs
        self.conflicts.extend(earlier)
        error = HushError(
            f"{path.name} already exists, and was made with other settings, so the results could "
            f"not be compared. To go on as before, give {record.get('model')} from that folder as "
            "the model. Or overwrite them all, or choose another folder."
        )
        for job in jobs:
            self._fail(job, error)
        return []

    def _can_write(self, job: Job, group: Group) -> bool:
        try:
            self._results.check(job, group)
        except HushError as error:
            self._fail(job, error)
            return False
        return True

    def _train(self, group: Group, stop: Event, is_alone: bool) -> Iterator[BatchProgress]:
        """Jobs that turn out to be unreadable are reported, and training starts again."""
        while group.jobs and not stop.is_set():
            try:
                training = group.training(self._results.preset.merge)
                for progress in training.run(stop):
                    yield BatchProgress("Training", training.report.method, progress.fraction)
            except HushError as error:
                failures = group.unreadable()
                if not failures and is_alone and not self._watcher:
                    raise
                for job, cause in (failures or dict.fromkeys(group.jobs, error)).items():
                    group.jobs.remove(job)
                    self._fail(job, cause)
                continue
            if not stop.is_set():
                group.adopt(training)
                group.keep_model(self._results.preset)
                self.trainings.append(training)
                yield BatchProgress("Training", training.report.method, 1)
            return

    def _write_all(self, group: Group, stop: Event) -> Iterator[BatchProgress]:
        group.keep_model(self._results.preset)
        sizes = [math.prod(job.image.shape) for job in group.jobs]
        done, total = 0, sum(sizes)
        for job, size in zip(group.jobs, sizes, strict=True):
            try:
                if is_new := not self._results.is_done(job, group):
                    with closing(self._results.write(job, group)) as fractions:
                        for fraction in fractions:
                            if stop.is_set():
                                return
                            share = (done + size * fraction) / total
                            yield BatchProgress("Denoising", job.name, share)
                self._outcomes.add(
                    self._results.outcome(job, "written" if is_new else "already done")
                )
            except HushError as error:
                self._fail(job, error)
            done += size
            yield BatchProgress("Denoising", job.name, done / total)

    def _fail(self, job: Job, error: HushError) -> None:
        self._outcomes.add(Outcome(job.name, "failed", str(error), job.entry.path, job.image))
