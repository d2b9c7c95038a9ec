"""Evidence on what survives: of features that are planted, and of the specimen's own."""

from collections.abc import Iterator

import numpy as np

from napari_hush.assessment import measures
from napari_hush.assessment.activity import planted_activity
from napari_hush.assessment.planting import SPOT_SIGMA, Feature, light_kept
from napari_hush.assessment.probe import Probe
from napari_hush.assessment.verdict import Evidence
from napari_hush.data import has_run

_HEIGHTS = np.array([0.5, 1, 1.6, 2.5, 4, 6, 10, 20])
"""Of the planted features, in noise deviations."""
_KEPT = 0.9
"""The verdict names the height from which features keep this share: within a tenth is usable."""
_LOST = 0.7
"""A result that keeps less than this of even the highest features loses specimen."""
_PLANTED: dict[Feature, tuple[float, str]] = {
    "spots": (SPOT_SIGMA, "Spots 3 px wide"),
    "lines": (0.85, "Lines 2 px wide"),
    "events": (SPOT_SIGMA, "Flashes 3 px wide that last one frame"),
}
"""Each feature's sigma in pixels, and its name, which gives its full width at half maximum."""
_TOLERANCE = 0.2
"""Of activity that is planted in a movie. The experiment's own error is about a quarter of this."""
_FEWEST_SPOTS, _MOSTLY = 6, 0.5
"""The specimen's own spots are warned of if there are so many, and most could be noise."""


def about_planted_features(probes: list[Probe]) -> Iterator[Evidence]:
    first = probes[0]
    deviation = measures.mean(first.variance(first.plain.result) + 0 * first.plain.noisy) ** 0.5
    if not deviation:
        return
    if first.is_movie:
        yield from _about_activity(first)
        return
    for feature, (sigma, what) in _PLANTED.items():
        if feature == "events" and not has_run(first.scene.image, "T"):
            continue
        kept = light_kept(probes, feature, sigma, (deviation * _HEIGHTS).tolist())
        if np.isnan(kept).any():
            continue
        # A height counts only if all greater heights keep as much.
        surely = np.minimum.accumulate(kept[::-1])[::-1]
        faintest = float(np.interp(_KEPT, surely, _HEIGHTS))
        height = _number(faintest * deviation)
        message = (
            f"{what} keep {_KEPT:.0%} of their light from {height} grey levels above their "
            "surroundings; fainter ones are dimmed."
        )
        brief = f"Measure areas, and spots from {height} grey levels high; fainter ones are dimmed."
        if surely[-1] < _KEPT:
            message = brief = (
                f"{what} keep only {kept[-1]:.0%} of their light at a height of {height}."
            )
        is_good, brief = bool(kept[-1] >= _LOST), brief * (feature == "spots")
        yield Evidence(feature, is_good, message, faintest * deviation, brief, loss=faintest)


def _about_activity(probe: Probe) -> Iterator[Evidence]:
    found = planted_activity(probe)
    # A result for viewing is known to smooth, and the verdict says so.
    tolerance = _TOLERANCE if probe.purpose == "measuring" else np.inf
    responses = f"Weak responses keep {found.responses:.0%} in cells"
    unseen = "" if np.isnan(found.unseen) else f", but {found.unseen:.0%} where no cell shows"
    loss = abs(1 - found.responses)
    brief = f"Measure cells' traces. {responses}{unseen}."
    brief += " Track faint spots in the raw data." * (found.steps < 1 - tolerance)
    evidence = (
        Evidence(
            "responses", loss < tolerance, f"{responses}{unseen}.", found.responses, brief, loss
        ),
        Evidence(
            "cross-talk",
            abs(found.cross_talk) < tolerance / 2,
            f"Silent cells show {abs(found.cross_talk):.0%} of their neighbours' responses.",
            found.cross_talk,
        ),
        Evidence(
            "movement",
            True,
            f"Faint spots that diffuse keep {found.steps:.0%} of each step.",
            found.steps,
        ),
        Evidence(
            "steps",
            abs(found.early) < tolerance,
            f"A sudden change shows {abs(found.early):.0%} of itself a frame early.",
            found.early,
        ),
        Evidence(
            "events",
            1 - found.flashes < 2 * tolerance,
            f"Clear flashes 3 px wide that last one frame keep {found.flashes:.0%} of their light.",
            found.flashes,
        ),
    )
    yield from (it for it in evidence if np.isfinite(it.value))


def about_own_spots(probes: list[Probe]) -> Iterator[Evidence]:
    """With too little light, the network makes spots of the noise, and they look like hers."""
    plan = probes[0].denoiser.plan
    if plan.context_axis and probes[0].scene.reach(0):
        return  # Other planes support a spot too, so one plane's raw pixels cannot judge it.
    found, loudness = [], plan.noise.broad_power
    for probe in probes:
        noisy, result = probe.plain.noisy[0], probe.plain.result[0]
        found.append(measures.spot_support(noisy, result, loudness * probe.variance(result)))
    shown, unsure = np.sum(found, 0)
    if shown >= _FEWEST_SPOTS and unsure > _MOSTLY * shown:
        message = (
            f"There is too little light to count spots: {unsure} of the {shown} that were looked "
            "at in the result could be noise."
        )
        yield Evidence("own-spots", False, message, unsure / shown)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 10 <= value < 1e9 else f"{value:.2g}"
