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
from napari_hush.checks import Report
from napari_hush.data import Image
from napari_hush.model import Model
from napari_hush.predict import checked_strength

_OTHER_NOISE = (
    "Its noise is of another kind than the model was trained on, so the pretrained network was "
    "used. Train on this image for a better result."
)


class Results:
    """The settings that a run's results share. `BatchRun` describes them."""

    def __init__(
        self, strength: float, merge: bool, source_type: bool, overwrite: bool, in_folder: bool
    ) -> None:
        self._strength = checked_strength(strength)
        self._source_type, self._in_folder = source_type, in_folder
        self.merge, self.overwrite = merge, overwrite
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

    def is_done(self, job: Job, group: Group) -> bool:
        if self.overwrite or not self._in_folder or group.model is None:
            return False
        return provenance_of(job.output).get("job") == self._identity(job, group)

    def write(self, job: Job, group: Group) -> Generator[float, None, None]:
        model = group.model
        assert model
        image = model.averaged(group.as_trained(job)) if self.merge else job.image
        provenance = own_record(model, image, None if self.merge else group.reports.get(job)) | {
            "source": job.image.name,
            "strength": self._strength,
            "job": self._identity(job, group),
            "input": identity(job.image) | {"recipe": self.recipe},
            "model": group.file.name if group.file else "",
        }
        with io.create(
            job.output,
            image,
            dtype=self._dtype(job),
            provenance=provenance,
            overwrite=self._may_replace(job),
            protect=self.protected,
            gain=self.gain,
        ) as writer:
            if self.cluster:
                from napari_hush.batch.cluster import write_on_cluster

                client, device = self.cluster
                yield from write_on_cluster(client, model, image, writer, device, self._strength)
            else:
                yield from model.write(image, writer, strength=self._strength)

    def outcome(self, job: Job, state: Literal["written", "already done"]) -> Outcome:
        """It is read back from the file, so it is the same for a result of an earlier run."""
        self.made.add(job.output)
        pictures = thumbnails(job.image, io.read(job.output)) if self._in_folder else ()
        record, source = provenance_of(job.output), job.entry.path
        return Outcome(job.name, state, str(job.output), source, job.image, record, pictures)

    def _identity(self, job: Job, group: Group) -> str:
        settings = self.merge, self._source_type, self._strength
        return digest([group.fingerprint, job.fingerprint, *settings])

    def _may_replace(self, job: Job) -> bool:
        if self.overwrite or job.output in self.made:
            return True
        earlier = provenance_of(job.output).get("input", {}) if self._in_folder else {}
        return earlier.get("recipe") == self.recipe and has_grown(earlier, job.image)

    def _dtype(self, job: Job) -> np.dtype:
        return np.dtype(job.image.data.dtype if self._source_type else np.float32)


def own_record(model: Model, image: Image, report: Report | None = None) -> dict[str, Any]:
    """A result's provenance. The model's own findings are about the images it was trained on."""
    fitted, verdict = model.fitted(image), model.assess(image, report=report)
    messages = [finding.message for finding in verdict.findings]
    trained, used = ({c.denoiser.plan.method for c in it.channels} for it in (model, fitted))
    return fitted.provenance | {
        "findings": sorted({finding.code for finding in verdict.findings}),
        "finding_messages": messages + [_OTHER_NOISE] * bool(used - trained),
        "verdict": verdict.summary,
        "is_trusted": verdict.is_trusted,
    }
