"""One self-contained HTML page on a run, with a methods paragraph for a paper."""

from collections.abc import Iterable
from html import escape

import numpy as np

from napari_hush import __version__
from napari_hush.checks import NoiseMeasurement
from napari_hush.data.plan import Hole
from napari_hush.method_names import METHODS
from napari_hush.methods.classical import ClassicalFilter
from napari_hush.model import Model
from napari_hush.model.channel import Channel
from napari_hush.pipeline.training import Training
from napari_hush.review.figures import picture, plot
from napari_hush.review.verdict import Excerpt, Verdict

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; color: #222 }
figure { display: inline-block; width: 31%; margin: .5rem 1%; vertical-align: top }
figcaption { font-size: 13px; color: #555 }
.picture { position: relative } img { display: block; width: 100%; image-rendering: pixelated }
.hole { position: absolute; inset: 0; margin: auto; outline: 2px solid #d9701a }
.good::marker { content: "\\2713  "; color: #2c8c3c } .doubt::marker { content: "!  "; color: #c33 }
"""
_TRAINED_BY = {
    "noise2noise": "Noise2Noise training on the repeated exposures (Lehtinen et al., 2018)",
    "blind-spot": "blind-spot training on the noisy data (Krull et al., 2019)",
    "blind2unblind": "Blind2Unblind training on the noisy data (Wang et al., 2022)",
    "supervised": "supervised training on pairs of noisy and clean images",
    "synthetic": "training on images with calibrated synthetic noise (Guo et al., 2019)",
}


def html_report(training: Training, verdict: Verdict) -> str:
    report, model, images = training.report, training.model, training.data.images
    sections = [
        "<h1>Denoising report</h1>",
        _list(
            (f"{i.name or 'Image'}: {i.axes}, {' x '.join(map(str, i.shape))}", "") for i in images
        ),
        f"<h2>Verdict</h2><p><b>{escape(verdict.summary)}</b></p>",
        _list((item.message, "good" if item.is_good else "doubt") for item in verdict.evidence),
        "<h2>The data</h2>",
        _list((f.message, "") for f in report.findings) or "<p>No fault was found.</p>",
    ]
    names = images[0].channel_names
    for index, channel in enumerate(model.channels):
        plan = channel.denoiser.plan
        title = names[index] if index < len(names) else f"Channel {index + 1}"
        sections += [
            f"<h2>{escape(title)}: {METHODS[plan.method]}</h2><p>{escape(plan.reason)}</p>",
            *_before_and_after(verdict.excerpts[index]),
            *_noise(report.noise[index], plan.hole),
            _learning(channel),
        ]
    sections.append(f"<h2>For your methods section</h2><p>{escape(methods_paragraph(model))}</p>")
    head = f'<meta charset="utf-8"><title>Denoising report</title><style>{_STYLE}</style>'
    return f'<!doctype html><html lang="en">{head}<body>{"".join(sections)}</body></html>'


def methods_paragraph(model: Model) -> str:
    described = [_how(channel) for channel in model.channels]
    if len(set(described)) == 1:
        how = f"Each channel was processed with {described[0]}."
    else:
        how = " ".join(f"Channel {i} was processed with {d}." for i, d in enumerate(described, 1))
    faults = ", ".join(code.replace("-", " ") for code in model.settings["findings"])
    checked = (
        f"Checks before training found: {faults}."
        if faults
        else "Checks before training found no fault."
    )
    unclipped = any(channel.denoiser.plan.unclipping for channel in model.channels)
    bias = ", and then corrected for the bias of clipped values" if unclipped else ""
    return (
        f"Images were denoised with napari-hush {__version__} (seed {model.settings['seed']}). "
        f"{checked} {how} Results were kept in the input's units, with their local mean intensity "
        f"constrained to the input's{bias}."
    )


def _how(channel: Channel) -> str:
    plan, network = channel.denoiser.plan, channel.denoiser.network
    if isinstance(network, ClassicalFilter):
        return (
            f"a {network.name} filter of strength {network.strength}, chosen by its "
            "J-invariant loss (Batson and Royer, 2019)"
        )
    how = "a convolutional network pretrained on simulated images only"
    if steps := channel.history.kept_step:
        how += f" and adapted by {steps} steps of {_TRAINED_BY[plan.method]}"
    return how + (
        f", using neighbouring planes along {plan.context_axis}" if plan.context_axis else ""
    )


def _list(items: Iterable[tuple[str, str]]) -> str:
    rows = "".join(f'<li class="{kind}">{escape(text)}</li>' for text, kind in items)
    return rows and f"<ul>{rows}</ul>"


def _before_and_after(excerpt: Excerpt) -> list[str]:
    removed = np.nan_to_num(excerpt.noisy - excerpt.denoised)
    low, high = np.percentile(np.nan_to_num(excerpt.noisy), [0.1, 99.9])
    return [
        picture(excerpt.noisy, low, high, "Input"),
        picture(excerpt.denoised, low, high, "Denoised"),
        picture(removed, -3 * removed.std(), 3 * removed.std(), "Removed noise"),
    ]


def _noise(noise: NoiseMeasurement | None, hole: Hole) -> list[str]:
    if noise is None:
        return []
    side = len(noise.autocorrelation)
    height, width = (100 * min(extent or side, side) / side for extent in hole)
    outline = f'<div class="hole" style="height:{height}%;width:{width}%"></div>'
    caption = f"Noise variance: gain {noise.gain:.3g}, read noise {noise.read_noise:.3g}"
    return [
        plot(
            {"measured": list(zip(noise.levels, noise.variances, strict=True))}, "signal", caption
        ),
        picture(noise.autocorrelation, 0, 0.5, "Noise autocorrelation, and the mask", outline),
    ]


def _learning(channel: Channel) -> str:
    if channel.trials:
        return plot(channel.curves(), "strength", "Held-out error of each filter")
    return plot(channel.curves(), "step", "Change in error, %")
