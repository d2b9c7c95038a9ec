"""One image's result: whether it may be written, writing it, and its record."""

from collections.abc import Generator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_hush import io
from napari_hush.batch.groups import Group
from napari_hush.batch.identity import has_grown, identity
from napari_hush.batch.inputs import provenance_of
from napari_hush.batch.jobs import Job, digest
from napari_hush.batch.outcome import Outcome
from napari_hush.batch.summary import thumbnails
from napari_hush.data import Preset
from napari_hush.model import Run
from napari_hush.review import result_record


class Results:
    """The settings that a run's results share. `BatchRun` describes them."""

    def __init__(self, preset: Preset, overwrite: bool, in_folder: bool) -> None:
        self.preset, self.overwrite, self._in_folder = preset, overwrite, in_folder
        self.protected = io.Inputs(())
        self.cluster: tuple[Any, str] | None = None
        """A dask client, and the device that its workers use."""
        self.recipe = ""
        """A digest of the run's options, and of the model that it was given."""
        self.gain: float | None = None
        """That of all results for suite2p, which joins the files of a folder."""
        self.conflicts: list[Path] = []
        self.made: set[Path] = set()
        """This run's own results. A watched file that has grown may replace its one."""

    def check(self, job: Job, group: Group) -> None:
        """Refuse an output that could not be written, or that something else is in the way of."""
        if self.is_done(job, group):
            return
        # Everything else is tried first, so that overwriting is all that a conflict needs.
        io.check_image_output(job.output, job.image, self._dtype(job), True, self.protected)
        if job.output.exists() and not self._may_replace(job):
            self.conflicts.append(job.output)
            io.check_output(job.output, overwrite=False)

    def made_otherwise(self, jobs: list[Job], group: Group) -> dict[Path, dict[str, Any]]:
        """The records of these jobs' earlier results that had another model or preset."""
        kept = (job.output for job in jobs if self._in_folder and not self._may_replace(job))
        now = group.model and group.fingerprint, self.preset
        return {
            path: record
            for path in kept
            if "job" in (record := provenance_of(path))
            and (record.get("weights", ""), Preset.of(record)) != now
        }

    def is_done(self, job: Job, group: Group) -> bool:
        if self.overwrite or not self._in_folder or group.model is None:
            return False
        return provenance_of(job.output).get("job") == self._identity(job, group)

    def write(self, job: Job, group: Group) -> Generator[float, None, None]:
        model, preset = group.model, self.preset
        assert model
        image = group.as_trained(job) if preset.merge else job.image
        run = group.runs.pop(job, None) or model.on(image)
        run = run.merged() if preset.merge else run
        provenance = own_record(run, preset) | {
            "source": job.image.name,
            "raw": io.raw_link(image, job.output),
            "job": self._identity(job, group),
            "input": identity(job.image) | {"recipe": self.recipe},
            "model": group.file.name if group.file else "",
            "weights": group.fingerprint,
        }
        with io.create(
            job.output,
            run.image,
            dtype=self._dtype(job),
            provenance=provenance,
            overwrite=self._may_replace(job),
            protect=self.protected,
            gain=self.gain,
        ) as writer:
            if self.cluster:
                from napari_hush.batch.cluster import write_on_cluster

                client, device = self.cluster
                yield from write_on_cluster(client, run, writer, device, preset)
            else:
                yield from run.write(writer, preset)

    def outcome(self, job: Job, state: Literal["written", "already done"]) -> Outcome:
        """It is read back from the file, so it is the same for a result of an earlier run."""
        self.made.add(job.output)
        pictures = thumbnails(job.image, io.read(job.output)) if self._in_folder else ()
        record, source = provenance_of(job.output), job.entry.path
        return Outcome(job.name, state, str(job.output), source, job.image, record, pictures)

    def _identity(self, job: Job, group: Group) -> str:
        return digest([group.fingerprint, job.fingerprint, self.preset])

    def _may_replace(self, job: Job) -> bool:
        if self.overwrite or job.output in self.made:
            return True
        earlier = provenance_of(job.output).get("input", {}) if self._in_folder else {}
        return earlier.get("recipe") == self.recipe and has_grown(earlier, job.image)

    def _dtype(self, job: Job) -> np.dtype:
        return np.dtype(job.image.data.dtype if self.preset.source_type else np.float32)


def own_record(run: Run, preset: Preset) -> dict[str, Any]:
    """A result's provenance, with its verdict."""
    record = result_record(run.fitted, preset, run.report, run.assess(preset), run.exposures)
    pairs = zip(run.channels, run.model.channels_for(run.image), strict=True)
    record["finding_messages"] += {
        it.reason for it, trained in pairs if it.method != trained.method
    }
    return record
