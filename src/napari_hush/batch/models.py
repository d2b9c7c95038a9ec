"""The models of a folder's run, kept beside the results so that a second run goes on with them."""

from itertools import count
from pathlib import Path

from napari_hush.batch.jobs import Job
from napari_hush.model import Model, load


def model_file(stem: Path, jobs: list[Job], device: str) -> tuple[Path, Model | None]:
    """The file and model that were trained on some of these images; or else a free name.

    Models of other images are left alone, since results in the folder may have come from them.
    """
    fingerprints = {job.fingerprint for job in jobs}
    for number in count(1):
        path = stem.with_name(f"{stem.name}{f'_{number}' * (number > 1)}.safetensors")
        if not path.exists():
            break
        model = load(path, device)
        if fingerprints & set(model.settings.get("inputs", ())):
            return path, model
    return path, None
