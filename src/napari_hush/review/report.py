"""One self-contained HTML page on a result, fit for a paper's supplement."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from html import escape
from typing import Any

import numpy as np
from scipy import ndimage

from napari_hush.assessment import Verdict
from napari_hush.checks import Report
from napari_hush.data import Hole, Image, Preset, channel_name, described, has_run, spacing
from napari_hush.methods import METHODS
from napari_hush.model import Channel, Model
from napari_hush.noise import NoiseMeasurement
from napari_hush.pipeline import Training
from napari_hush.review.figures import Window, outline, picture, plot, scale_bar
from napari_hush.review.methods_text import methods_paragraph, references
from napari_hush.review.record import result_record
from napari_hush.review.wording import (
    CURVE_NAMES,
    ERROR_WORDS,
    curve_words,
    once_for_all_channels,
)

Pair = tuple[np.ndarray, np.ndarray]
"""A raw plane, and its result."""

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; color: #222 }
th { text-align: left; padding-right: 1em; vertical-align: top }
.row { display: flex; gap: 1%; break-inside: avoid; print-color-adjust: exact }
.row > figure { flex: 1; max-width: 49% }
figure { margin: .5rem 0 } figcaption { font-size: 13px; color: #444 }
.picture { position: relative } img { display: block; width: 100%; image-rendering: pixelated }
.outline, .bar { position: absolute; font-size: 12px; text-shadow: 0 0 3px #000 }
.outline { outline: 2px solid #ffb000; color: #ffb000 }
.bar { right: 4%; bottom: 4%; border-bottom: 4px solid #fff; color: #fff; white-space: nowrap;
  text-align: center; background: #0008 }
.good::marker { content: "\\2713  "; color: #2c8c3c }
.warning::marker { content: "!  "; color: #c33 }
"""
_PLANTING = (
    "To see what survives, features of known size and height were added to this image, which was "
    "then denoised again. Heights are in the image's own units."
)
_LARGEST_SIDE = 512
_CROP_SIDE = 64
"""Small enough that single pixels show when four crops share the page's width."""
_DISPLAYED_PERCENTILES = 0.1, 99.9
_FULL_CORRELATION = 0.5
"""Is drawn white, so that the faint correlations of real cameras show."""


def html_report(training: Training, verdict: Verdict, preset: Preset | None = None) -> str:
    """The page on a training run. `preset` says how its result is made, if not by default."""
    model, images, report = training.model, training.data.images, training.report
    preset = preset or Preset()
    record = result_record(model, preset, report, verdict, images[0].size("R"))
    planes = excerpts(verdict, preset.strength)
    motion = training.on(images[0]).motion() if has_run(images[0], "T") else None
    return result_report(record, images, planes, diagnostics(model, report), motion)


def result_report(
    record: Mapping[str, Any],
    images: Sequence[Image],
    planes: Sequence[Pair],
    details: Sequence[str] = (),
    motion: Mapping[str, np.ndarray] | None = None,
) -> str:
    """The page on any result, as HTML that needs no other file.

    `planes` has a raw plane and its result for each channel of the raw `images`. `details` are
    those of `diagnostics`, which a result that was opened from its file lacks. `motion` is a
    movie's, from `Model.motion`.
    """
    image, paragraph = images[0], methods_paragraph([record])
    findings = once_for_all_channels(record["finding_messages"], image.size("C"))
    sections = [
        _facts(record, images),
        f"<h2>Verdict</h2><p><b>{escape(record['verdict'])}</b></p>",
        "<p>It is about the result at full strength.</p>" * (record["strength"] != 1),
        _list(record["warnings"], "warning") + _list(record["evidence"], "good"),
        f"<p>{_PLANTING}</p><h2>The data</h2>",
        _list(findings) or "<p>No fault was found.</p>",
        _row(_shifts(motion)) if motion else "",
    ]
    for index, pair in enumerate(planes):
        sections += [
            f"<h2>Pictures of {escape(channel_name(image, index))}</h2>",
            *_before_and_after(pair, image),
            *details[index : index + 1],
        ]
    sections += [
        f"<h2>For your methods section</h2><p>{escape(paragraph)}</p>",
        f"<h2>References</h2>{_list(references(paragraph))}",
    ]
    return _page("Denoising report", sections)


def light_report(channels: Iterable[tuple[str, Sequence[str], Sequence[Pair]]]) -> str:
    """From each channel's advice, and its caption and planes for each share of the light."""
    sections = []
    for advice, captions, pairs in channels:
        limits = np.nanpercentile(pairs[0][0], _DISPLAYED_PERCENTILES).tolist()
        sections.append(f"<p><b>{escape(advice)}</b></p>")
        for caption, (raw, denoised) in zip(captions, pairs, strict=True):
            sections.append(_row(picture(raw, limits, "Raw"), picture(denoised, limits, caption)))
    return _page("How little light would do?", sections)


def _page(title: str, sections: list[str]) -> str:
    head = f'<meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    body = f"<h1>{title}</h1>{''.join(sections)}"
    return f'<!doctype html><html lang="en">{head}<body>{body}</body></html>'


def excerpts(verdict: Verdict, strength: float) -> list[Pair]:
    """The planes that were judged, at a strength."""
    return [(it.noisy, it.noisy + strength * (it.denoised - it.noisy)) for it in verdict.excerpts]


def diagnostics(model: Model, report: Report) -> list[str]:
    """For each channel, as HTML: its method, its noise and its training."""
    parts = []
    for index, noise in enumerate(report.noise):
        channel = model.channels[index % len(model.channels)]
        plan = report.plans[index]
        method = f"<p>{METHODS[channel.method].label}: {escape(channel.reason)}</p>"
        parts.append(method + _row(*_noise(noise, plan.hole)) + _row(*_learning(channel)))
    return parts


def _facts(record: Mapping[str, Any], images: Sequence[Image]) -> str:
    """Files are named without their folders, since the page may be published."""
    files = dict.fromkeys(path.name for image in images for path in image.sources)
    facts = {
        "Date": [date.today().isoformat()],
        "Software": [record["software"]],
        "Image": [f"{image.name or 'unnamed'}: {described(image)}" for image in images],
        "File": list(files),
        "Result": [
            f"for {record['purpose']}, strength {record['strength']:.0%}"
            + ", repeats merged" * record["merge"]
            + ", stabilised" * record["stabilise"]
        ],
    }
    rows = (
        f"<tr><th>{name}</th><td>{'<br>'.join(map(escape, _shortened(lines)))}</td></tr>"
        for name, lines in facts.items()
        if lines
    )
    return f"<table>{''.join(rows)}</table>"


def _shortened(lines: list[str], most: int = 12) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most} more"]


def _list(items: Iterable[str], kind: str = "") -> str:
    rows = "".join(f'<li class="{kind}">{escape(text)}</li>' for text in items)
    return rows and f"<ul>{rows}</ul>"


def _row(*figures: str) -> str:
    return f'<div class="row">{"".join(figures)}</div>'


def _before_and_after(pair: Pair, image: Image) -> list[str]:
    starts = (max(length - _LARGEST_SIDE, 0) // 2 for length in pair[0].shape)
    middle = tuple(slice(start, start + _LARGEST_SIDE) for start in starts)
    raw, denoised = (np.nan_to_num(it[middle].astype(float), posinf=0, neginf=0) for it in pair)
    removed, limits = raw - denoised, np.percentile(raw, _DISPLAYED_PERCENTILES).tolist()
    step, unit = spacing(image, image.plane_axes[1])
    crops = dict(zip("AB", _crops(denoised), strict=False))
    marks = [outline(window, raw.shape, letter) for letter, window in crops.items()]
    bar, spread = scale_bar(raw.shape[1], step, unit), 3 * float(removed.std())
    enlarged = [
        picture(plane[at], limits, f"{letter}, {name}", scale_bar(plane[at].shape[1], step, unit))
        for letter, at in crops.items()
        for name, plane in (("raw", raw), ("denoised", denoised))
    ]
    whole = (
        picture(raw, limits, f"Raw. Black is {limits[0]:.4g}, white {limits[1]:.4g}.", bar, *marks),
        picture(denoised, limits, "Denoised, in the same greys.", bar, *marks),
        picture(removed, (-spread, spread), f"What was removed, within ±{spread:.3g}.", bar),
    )
    return [_row(*whole), _row(*enlarged)]


def _crops(denoised: np.ndarray) -> list[Window]:
    """The window with the most structure, and one with faint structure, where faults show first."""
    side = min(_CROP_SIDE, min(denoised.shape) // 2)
    if side < 2:
        return []
    detail = np.abs(denoised - ndimage.uniform_filter(denoised, side // 4 + 1))
    windows = [
        (slice(top, top + side), slice(left, left + side))
        for top in range(0, denoised.shape[0] - side + 1, side)
        for left in range(0, denoised.shape[1] - side + 1, side)
    ]
    windows.sort(key=lambda window: float(detail[window].mean()))
    return [windows[-1], windows[len(windows) // 2]]


def _shifts(motion: Mapping[str, np.ndarray]) -> str:
    """Of the first slice, field or repeat."""
    rows = np.ones(len(motion["T"]), bool)
    for axis in set("FRZ") & set(motion):
        rows &= motion[axis] == 0
    curves = {it: list(zip(motion["T"][rows], motion[it][rows], strict=True)) for it in "xy"}
    return plot(curves, "frame", "shift (pixels)", "How the specimen moved.")


def _noise(noise: NoiseMeasurement | None, hole: Hole) -> list[str]:
    if noise is None:
        return []
    side = len(noise.autocorrelation)
    extents = (min(extent or side, side) for extent in hole)  # 0 is a whole line.
    rows, columns = (slice((side - extent) // 2, (side + extent) // 2) for extent in extents)
    measured = {"measured": list(zip(noise.levels, noise.variances, strict=True))}
    caption = f"The raw image's noise: gain {noise.gain:.3g}, read noise {noise.read_noise:.3g}."
    shared = picture(
        noise.autocorrelation,
        (0, _FULL_CORRELATION),
        "The neighbours that share a pixel's noise (white), and those hidden in training.",
        outline((rows, columns), (side, side)),
    )
    narrow = f'<div style="width:18%">{shared}</div>'
    return [plot(measured, "brightness", "variance of the noise", caption), narrow]


def _learning(channel: Channel) -> list[str]:
    if channel.trials:
        caption = "How well each filter predicts pixels."
        return [plot(channel.curves(), "strength", "error", caption)]
    history = channel.history
    plots = (history.gains(), curve_words(channel)), (history.changes(), ERROR_WORDS)
    return [
        plot({CURVE_NAMES[name]: it for name, it in curves.items()}, "training step", *words)
        for curves, words in plots
    ]
