"""The paragraph for a paper's methods section, and the works that it cites."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from napari_hush.corrections import Clipping
from napari_hush.data import Plan, Preset
from napari_hush.methods import METHODS, ClassicalFilter
from napari_hush.model import Channel, Model

_U_NET = (
    "Ronneberger et al., 2015",
    "Ronneberger O, Fischer P, Brox T (2015). U-Net: convolutional networks for biomedical "
    "image segmentation. MICCAI. arXiv:1505.04597",
)
_PURPOSES = {
    "measuring": (
        'The purpose was set to "measuring": the brightness and position of the structures that '
        "were found were refitted to the raw pixels of each plane, in the input's units."
    ),
    "viewing": (
        'The purpose was set to "viewing", which gives the least error in the input\'s units, but '
        "biases faint structures towards their surroundings in space and time."
    ),
}


def methods_paragraph(records: Sequence[Mapping[str, Any]]) -> str:
    """How one result, or all those of a folder, were made, in the words of a paper."""

    def share(count: int) -> str:
        return f"{count} of the {len(records)} images"

    first, models = records[0], {record.get("weights") for record in records}
    sentences = [f"Images were denoised with {first['software']} (seed {first['seed']})."]
    if len(records) > 1 and len(models) == 1:
        sentences.append(f"One model, with the same settings, served all {len(records)} images.")
    codes = Counter(code for record in records for code in record.get("findings", ()))
    faults = ", ".join(
        code.replace("-", " ") + f" (in {share(count)})" * (len(records) > 1)
        for code, count in sorted(codes.items())
    )
    if "findings" in first:
        sentences.append(f"Checks of the data found{f': {faults}' if faults else ' no fault'}.")
    ways = Counter(record["methods"] for record in records)
    sentences += [f"For {share(n)}: " * (len(ways) > 1) + way for way, n in ways.most_common()]
    return " ".join(sentences)


def how_it_was_made(model: Model, preset: Preset, plans: Sequence[Plan], repeats: int) -> str:
    """The part of the paragraph that takes the model to write."""
    sentences, strength = [], preset.strength
    for topic in "grain", "stripes":
        if (reading := model.settings.get(topic, "auto")) != "auto":
            sentences.append(f"By the user's choice, any {topic} counted as {reading}.")
    if preset.merge:
        sentences.append(
            f"The {repeats} repeated exposures were aligned to the first, matched in brightness "
            "and averaged, leaving out copies and areas that had changed; their mean was denoised."
        )
    how = list(map(_how, model.channels, plans))
    if len(set(how)) == 1:
        sentences.append(f"Each channel was processed with {how[0]}.")
    else:
        sentences += [f"Channel {n} was processed with {it}." for n, it in enumerate(how, 1)]
    unclipped = any((it := plan.correction(Clipping)) and it.unclipping for plan in plans)
    sentences.append(_PURPOSES[preset.purpose])
    if unclipped:
        sentences.append("Results were corrected for the bias of clipped values.")
    if preset.stabilise:
        sentences.append("In movies, each frame was registered to the recording's mean image.")
    if strength != 1:
        sentences.append(
            f"The final image is a mix of {strength:.0%} of this result and {1 - strength:.0%} of "
            "the image before denoising."
        )
    return " ".join(sentences)


def references(paragraph: str) -> list[str]:
    """The works that a paragraph cites, in full."""
    citations = [_U_NET, *(method.citation for method in METHODS.values() if method.citation)]
    return sorted(full for short, full in citations if short in paragraph)


def _how(channel: Channel, plan: Plan) -> str:
    network, method = channel.network, METHODS[channel.method]
    cited = f" ({method.citation[0]})" if method.citation else ""
    if isinstance(network, ClassicalFilter):
        which = f"a {network.name} filter of strength {network.strength}"
        return f"{which}, chosen by its J-invariant loss{cited}"
    how = f"a U-Net ({_U_NET[0]}) pretrained on simulated images only"
    if steps := channel.history.kept_step:
        how += f" and adapted by {steps} steps of {method.description}{cited}"
    if channel.precedent.noise.curve:
        how += ", removing no more than the measured noise explains"
    if plan.context_axis and plan.mixes_axes:
        how += ", using neighbouring slices and frames"
    elif plan.context_axis:
        how += f", using neighbouring {'slices' if plan.context_axis == 'Z' else 'frames'}"
    if plan.context_axis == "T" and plan.uses_still:
        how += " and, in long movies, the mean and variation of the frames around them"
    return how
