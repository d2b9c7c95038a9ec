"""What the command does: arguments in, progress and words out. Each returns the exit status."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from napari_hush import api, io
from napari_hush.batch import BatchProgress, BatchRun
from napari_hush.batch.jobs import assign_outputs, open_images
from napari_hush.checks import Report
from napari_hush.data.image import Image
from napari_hush.errors import HushError
from napari_hush.model import load
from napari_hush.noise.data_sheet import NoiseModel
from napari_hush.review import Comparison, assess, html_report
from napari_hush.runtime.device import idle_gpu_advice

_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"


def denoise(options: Namespace) -> int:
    if options.model and options.report:
        raise HushError("A report describes training, and --model does none. Drop one of them.")
    for path in options.save_model, options.report:
        _require_free(path, options)
    run = BatchRun(
        options.inputs,
        options.output,
        model=options.model and load(options.model, options.device),
        axes=options.axes,
        series=options.series,
        merge=options.merge,
        source_type=options.dtype == "source",
        suffix=f".{options.format}",
        overwrite=options.overwrite,
        scheduler=options.scheduler,
        method=options.method,
        **_training_options(options),
    )
    try:
        _show(run.run())
    finally:
        # Whatever happens to the images, hours of training are not lost with them.
        if options.save_model and run.models:
            run.models[0].save(options.save_model)

    _say_guesses(job.image for job in run.jobs)
    for training in run.trainings:
        verdict = assess(training)
        print(
            *_in_words(training.report),
            f"Device: {training.model.device}",
            verdict.summary,
            sep="\n",
        )
        if options.report and training is run.trainings[0]:
            io.write_text(options.report, html_report(training, verdict), overwrite=True)
    if options.report and not run.trainings:
        print("No report was written, because no model was trained in this run.")
    if options.device == "auto" and (advice := idle_gpu_advice()):
        print(advice)
    for outcome in run.outcomes:
        stream = sys.stderr if outcome.state == "failed" else sys.stdout
        print(f"{outcome.name}: {outcome.state}: {outcome.detail}", file=stream)
    return 1 if run.failures else 0


def check(options: Namespace) -> int:
    images = _images(options)
    report = api.check(images, device=options.device)
    if options.json:
        print(json.dumps(report.as_dict(), indent=2))
    else:
        _say_guesses(images)
        print(*_in_words(report), sep="\n")
    return 0


def compare(options: Namespace) -> int:
    images = _images(options)
    comparison = Comparison(images, **_training_options(options))
    _show(BatchProgress("Training", method, fraction) for method, fraction in comparison.run())
    print(comparison.note)
    for entry in comparison.entries:
        score = f"{entry.rank}. " if entry.rank else ""
        print(
            score + entry.method + (f" (relative error {entry.error:.3f})" if entry.error else "")
        )
        if options.output:
            for job in assign_outputs(images, options.output / f"{entry.method}.ome.tif", ""):
                keywords = {"provenance": entry.model.provenance, "overwrite": options.overwrite}
                with io.create(job.output, job.image, **keywords) as sink:
                    _show(
                        BatchProgress("Denoising", job.image.name, f)
                        for f in entry.model.write(job.image, sink)
                    )
    return 0


def export(options: Namespace) -> int:
    from napari_hush.review.bioimageio import export_model

    export_model(load(options.model, "cpu"), options.output, overwrite=options.overwrite)
    return 0


def _images(options: Namespace) -> list[Image]:
    images = []
    for found in open_images(options.inputs, options.axes, options.series, as_stacks=True):
        if not isinstance(found, Image):
            raise found[1]
        images.append(found)
    return images


def _training_options(options: Namespace) -> dict[str, Any]:
    return {
        "steps": options.steps,
        "seed": options.seed,
        "device": options.device,
        "context": not options.no_context,
        "target": options.target,
        "clean": options.clean,
        "noise": options.noise and NoiseModel(*options.noise),
    }


def _require_free(path: Path | None, options: Namespace) -> None:
    if path:
        inputs = [*options.inputs, *(options.target or ()), *(options.clean or ()), options.output]
        io.check_output(path, options.overwrite, protect=inputs)


def _say_guesses(images: Iterable[Image]) -> None:
    for axes in dict.fromkeys(image.axes for image in images if image.axes_guessed):
        print(f"The file does not name its axes, so {axes} was guessed. Correct it with --axes.")


def _in_words(report: Report) -> list[str]:
    lines = [f"{finding.code}: {finding.message}" for finding in report.findings]
    lines = [
        *(lines or ["No fault was found in the data."]),
        f"Method: {report.method}. {report.reason}",
    ]
    if axis := report.offered_repeat_axis:
        lines.append(
            f"The planes along {axis} show one scene. "
            "Name that axis R to use Noise2Noise, or to merge them."
        )
    return lines


def _show(statuses: Iterable[BatchProgress]) -> None:
    """One progress bar for each stage."""
    bar, stage = None, None
    try:
        for status in statuses:
            if bar is None or status.stage != stage:
                if bar is not None:
                    bar.close()
                bar, stage = tqdm(total=1, desc=status.stage, bar_format=_BAR), status.stage
            bar.set_description_str(f"{status.stage} {status.name}", refresh=False)
            bar.update(status.fraction - bar.n)
    finally:
        if bar is not None:
            bar.close()
