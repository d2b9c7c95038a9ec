"""The paragraph for a paper's methods section, and the works that it cites."""

from collections.abc import Iterable

from napari_hush import __version__
from napari_hush.methods import METHODS, ClassicalFilter
from napari_hush.model import Channel, Model

_U_NET = (
    "Ronneberger et al., 2015",
    "Ronneberger O, Fischer P, Brox T (2015). U-Net: convolutional networks for biomedical "
    "image segmentation. MICCAI. arXiv:1505.04597",
)


def methods_paragraph(
    model: Model, *, findings: Iterable[str] | None = None, strength: float = 1, merged: int = 0
) -> str:
    """How a result was made, in the words of a paper.

    Parameters
    ----------
    model : Model
        The model that made it.
    findings : iterable of str, optional
        The codes of what the checks found in the image. By default, those of the training data.
    strength : float
        The share of the denoising that was applied.
    merged : int
        The number of repeats that were merged into one image, if any were.
    """
    sentences = [
        f"Images were denoised with napari-hush {__version__} (seed {model.settings['seed']})."
    ]
    codes = sorted(set(model.settings["findings"] if findings is None else findings))
    faults = ", ".join(code.replace("-", " ") for code in codes)
    sentences.append(f"Checks of the data found{f': {faults}' if faults else ' no fault'}.")
    for topic in "grain", "stripes":
        if (reading := model.settings.get(topic, "auto")) != "auto":
            sentences.append(f"By the user's choice, any {topic} counted as {reading}.")
    if merged:
        sentences.append(
            f"The {merged} repeated exposures were aligned to the first, matched in brightness "
            "and averaged, leaving out copies and areas that had changed; their mean was denoised."
        )
    how = [_how(channel) for channel in model.channels]
    if len(set(how)) == 1:
        sentences.append(f"Each channel was processed with {how[0]}.")
    else:
        sentences += [f"Channel {n} was processed with {it}." for n, it in enumerate(how, 1)]
    unclipped = any(channel.denoiser.plan.unclipping for channel in model.channels)
    bias = ", and then corrected for the bias of clipped values" if unclipped else ""
    sentences.append(
        "Results were kept in the input's units, with their local mean intensity constrained to "
        f"the input's{bias}."
    )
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


def _how(channel: Channel) -> str:
    plan, network = channel.denoiser.plan, channel.denoiser.network
    method = METHODS[plan.method]
    cited = f" ({method.citation[0]})" if method.citation else ""
    if isinstance(network, ClassicalFilter):
        which = f"a {network.name} filter of strength {network.strength}"
        return f"{which}, chosen by its J-invariant loss{cited}"
    how = f"a U-Net ({_U_NET[0]}) pretrained on simulated images only"
    if steps := channel.history.kept_step:
        how += f" and adapted by {steps} steps of {method.description}{cited}"
    if plan.noise_curve:
        how += ", removing no more than the measured noise explains"
    if plan.context_axis and plan.mixes_axes:
        how += ", using neighbouring slices and frames"
    elif plan.context_axis:
        how += f", using neighbouring {'slices' if plan.context_axis == 'Z' else 'frames'}"
    if plan.context_axis == "T" and plan.uses_still:
        how += " and, in long movies, the mean and variation of the frames around them"
    return how
