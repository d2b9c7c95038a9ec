"""What the command does: arguments in, progress and words out. Each returns the exit status."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from napari_hush import api, io
from napari_hush.batch import (
    BatchProgress,
    BatchRun,
    Entry,
    Outcome,
    OutputNames,
    counts,
    open_all,
    own_record,
    preset_of,
    unequal_dimming,
)
from napari_hush.checks import Report
from napari_hush.cli.console import say, with_progress
from napari_hush.data import Image, Preset
from napari_hush.errors import HushError
from napari_hush.measuring import LightBudget
from napari_hush.methods import METHODS
from napari_hush.model import require_replaceable
from napari_hush.noise import NoiseModel
from napari_hush.pipeline import load
from napari_hush.review import Comparison, assess, export_model, html_report, light_report
from napari_hush.runtime import idle_gpu_advice


def denoise(options: Namespace) -> int:
    if options.model and options.report:
        raise HushError("A report describes training, and --model does none. Drop one of them.")
    if options.model and {options.grain, options.stripes} != {"auto"}:
        raise HushError("A model keeps the --grain and --stripes that it was trained with.")
    model = options.model and load(options.model, options.device)
    preset = preset_of(model).overruled(
        strength=options.strength,
        purpose=options.purpose,
        stabilise=options.stabilise,
        merge=options.merge,
        source_type=options.dtype and options.dtype == "source",
    )
    run = BatchRun(
        options.inputs,
        options.output,
        model=model,
        axes=options.axes,
        series=options.series,
        preset=preset,
        suffix=f".{options.format}",
        overwrite=options.overwrite,
        scheduler=options.scheduler,
        subfolders=options.subfolders,
        watch=options.watch,
        also_reads=[*_examples(options), *filter(None, [options.model])],
        also_writes=list(filter(None, [options.save_model, options.report])),
        method=options.method,
        **_training_options(options),
    )
    if options.device == "auto" and (advice := idle_gpu_advice()):
        say(advice)
    if options.watch:
        say("Watching for files. Press Ctrl-C to stop.")
    said = trained = warned = 0

    def say_news() -> None:
        nonlocal said, warned
        for outcome in run.log[said:]:
            _say_outcome(outcome)
        for warning in run.warnings[warned:]:
            say(warning, is_error=True)
        said, warned = len(run.log), len(run.warnings)

    unsaved = options.save_model
    for progress in with_progress(run.run()):
        if unsaved and progress.stage == "Planned":
            require_replaceable(unsaved)
        if unsaved and run.models:  # At once: whatever follows, the training is not lost.
            run.models[0].save(unsaved)
            unsaved = None
        for training in run.trainings[trained:]:
            # Otherwise the result's own findings, which follow, are the same.
            is_pooled = len(training.data.images) > 1 or preset.merge
            say(
                *_findings_in_words(training.report) * is_pooled, *_method_in_words(training.report)
            )
            say(f"Device: {training.model.device}")
            if options.report and training is run.trainings[0]:
                page = html_report(training, assess(training, preset), preset)
                io.write_text(options.report, page, overwrite=True)
        trained = len(run.trainings)
        say_news()
    say_news()

    if options.report and not run.trainings:
        say("No report was written, because no model was trained in this run.")
    if run.summaries and any(outcome.output for outcome in run.outcomes):
        say(*(f"Model: {path}" for path in run.model_files), f"Table: {run.summaries[-1]}")
        say(f"{counts(run.outcomes)}. {unequal_dimming(run.outcomes)}".strip())
    return 1 if run.failures else 0


def check(options: Namespace) -> int:
    images = [image for _, image in _open(options)[0]]
    report = api.check(images, device=options.device)
    if options.json:
        say(json.dumps(report.as_dict(), indent=2))
    else:
        lines = _findings_in_words(report)
        say(*(lines or ["No fault was found in the data."]), *_method_in_words(report))
    return 0


def compare(options: Namespace) -> int:
    opened, read = _open(options)
    protected = io.Inputs([*read, *_examples(options)])
    jobs = {
        method: OutputNames(options.output / f"{method}.ome.tif", "").jobs(opened)
        for method in (METHODS if options.output else ())
    }
    for job in (job for own in jobs.values() for job in own):
        io.check_image_output(job.output, job.image, overwrite=options.overwrite, protect=protected)
    comparison = Comparison([image for _, image in opened], **_training_options(options))
    list(with_progress(BatchProgress("Training", *state) for state in comparison.run()))
    say(comparison.note)
    for entry in comparison.entries:
        rank = f"{entry.rank}. " if entry.rank else ""
        say(rank + entry.method + (f" (relative error {entry.error:.3f})" if entry.error else ""))
        for job in jobs.get(entry.method, ()):
            run = entry.model.on(job.image)
            record = own_record(run, Preset())
            record |= {"source": job.image.name, "raw": io.raw_link(job.image, job.output)}
            keywords = {"provenance": record, "overwrite": options.overwrite}
            with io.create(job.output, job.image, protect=protected, **keywords) as writer:
                fractions = run.write(writer)
                list(with_progress(BatchProgress("Denoising", job.name, f) for f in fractions))
    return 0


def light(options: Namespace) -> int:
    opened, read = _open(options)
    if options.output:
        io.check_output(options.output, options.overwrite, protect=read)
    channels = []
    for _, image in opened:
        budget = LightBudget(image, options.offset, options.device)
        list(with_progress(BatchProgress("Denoising", image.name, it) for it in budget.run()))
        for failure in budget.failures:
            say(f"{image.name}: {failure}", is_error=True)
        for it in budget.channels:
            channels.append((f"{image.name}: {it.advice}", it.captions, it.pictures))
            say(channels[-1][0], *(f"  {caption}" for caption in it.captions))
    if options.output:
        io.write_text(options.output, light_report(channels), options.overwrite)
    return 0


def export(options: Namespace) -> int:
    io.check_output(options.output, options.overwrite, protect=[options.model])
    export_model(load(options.model, "cpu"), options.output, overwrite=options.overwrite)
    return 0


def _open(options: Namespace) -> tuple[list[tuple[Entry, Image]], list[Path]]:
    """Every image of the inputs, and all their files. What was skipped or guessed is said."""
    opened, found = open_all(options.inputs, options.axes, options.series, options.subfolders)
    remarks = [f"{path.name}: skipped: {reason}" for path, reason in found.skipped.items()]
    remarks += [f"{image.name}: {note}" for _, image in opened for note in image.notes]
    for axes in dict.fromkeys(image.axes for _, image in opened if image.axes_guessed):
        remarks += [
            f"The file does not name its axes, so {axes} was guessed. Correct it with --axes."
        ]
    for remark in remarks:
        say(remark, is_error=getattr(options, "json", False))
    return opened, found.protected()


def _examples(options: Namespace) -> list[Path]:
    """Every file that --target and --clean read."""
    paths = [*(options.target or ()), *(options.clean or ())]
    return [source for path in paths for source in io.read(path).sources]


def _training_options(options: Namespace) -> dict[str, Any]:
    return {
        "steps": options.steps,
        "seed": options.seed,
        "device": options.device,
        "context": not options.no_context,
        "grain": options.grain,
        "stripes": options.stripes,
        "target": options.target,
        "clean": options.clean,
        "noise": options.noise and NoiseModel(*options.noise),
    }


def _findings_in_words(report: Report) -> list[str]:
    return [f"{finding.code}: {finding.message}" for finding in report.findings]


def _say_outcome(outcome: Outcome) -> None:
    details = [*outcome.findings, outcome.verdict] if outcome.output else []
    say(
        f"{outcome.name}: {outcome.state}: {outcome.detail}",
        *(f"  {detail}" for detail in details if detail),
        is_error=outcome.state == "failed",
    )


def _method_in_words(report: Report) -> list[str]:
    lines = [f"Method: {report.method}. {report.reason}"]
    if axis := report.offered_repeat_axis:
        lines.append(
            f"The planes along {axis} show one scene. "
            "Name that axis R to use Noise2Noise, or to merge them."
        )
    return lines
