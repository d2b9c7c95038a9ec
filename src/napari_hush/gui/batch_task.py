"""What the folder panel runs in its worker. No Qt."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from napari_hush.data import Preset
from napari_hush.errors import HushError
from napari_hush.gui.loading import load_engine
from napari_hush.gui.session import with_advice
from napari_hush.gui.updates import StatusLine
from napari_hush.methods import METHODS

if TYPE_CHECKING:
    from napari_hush.batch import BatchRun, Outcome
    from napari_hush.model import Model


@dataclass(frozen=True)
class FolderRequest:
    folder: Path | None
    output: Path | None
    model: "Path | Model | None"
    preset: Preset
    """A model file's own takes its place."""
    changes: dict[str, Any]
    """What the user has changed of the preset."""
    options: dict[str, Any]
    """Those of `BatchRun`."""
    may_ask: bool = True
    """Whether to stop and ask, before any work, if earlier results are in the way."""


@dataclass(frozen=True)
class Table:
    outcomes: "list[Outcome]"
    remarks: str
    """How the model was made and where it is, and any warning."""
    methods: str = ""


@dataclass(frozen=True)
class Conflicts:
    paths: list[Path]


def denoise_folder(request: FolderRequest, stop: Event) -> Iterator[Any]:
    if request.folder is None:
        raise HushError("Choose the folder that holds your images.")
    load_engine()
    from napari_hush.batch import BatchRun, counts, preset_of, unequal_dimming
    from napari_hush.pipeline import choose_device, load
    from napari_hush.runtime import describe

    device, model, preset = request.options["device"], request.model, request.preset
    yield with_advice(describe(choose_device(device)))
    output = request.output or request.folder / "denoised"
    if isinstance(model, Path):
        model = load(model, device)
        preset = preset_of(model)
    preset = preset.overruled(**request.changes)
    run = BatchRun([request.folder], output, model=model, preset=preset, **request.options)
    shown, may_ask = None, request.may_ask
    with closing(run.run(stop)) as updates:
        for progress in updates:
            may_ask &= progress.stage in ("Planned", "Watching")  # Not once the work has begun.
            if may_ask and run.conflicts:
                yield StatusLine("")
                yield Conflicts(run.conflicts)
                return
            if shown != (state := (len(run.log), len(run.models), len(run.warnings))):
                shown = state
                yield _table(run)
            if progress.stage == "Watching":
                yield StatusLine(f"Watching for new files: {counts(run.outcomes)} so far.")
            elif progress.stage != "Planned":
                name = METHODS[progress.name].label if progress.name in METHODS else progress.name
                yield StatusLine(progress.stage, progress.fraction, name)
    yield _table(run)
    has_results = any(outcome.output for outcome in run.outcomes)
    yield StatusLine(
        f"{'Stopped' if stop.is_set() else 'Done'}: {counts(run.outcomes)}."
        + f" {unequal_dimming(run.outcomes)}".rstrip()
        + f" The results are in\n{output}" * has_results
        + "\nPress Denoise folder to go on." * stop.is_set()
    )


def _table(run: "BatchRun") -> Table:
    from napari_hush.batch import by_urgency, methods_of

    remarks = [f"{METHODS[it.report.method].label}: {it.report.reason}" for it in run.trainings]
    remarks += [f"Model: {path.name}" for path in run.model_files]
    return Table(
        by_urgency(run.outcomes), "\n".join([*run.warnings, *remarks]), methods_of(run.outcomes)
    )
