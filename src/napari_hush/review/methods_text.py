"""The paragraph for a paper's methods section, and the works that it cites."""

from collections.abc import Iterable

from napari_hush import __version__
from napari_hush.methods.classical import ClassicalFilter
from napari_hush.model import Model
from napari_hush.model.channel import Channel

_TRAINED_BY = {
    "noise2noise": "Noise2Noise training on the repeated exposures (Lehtinen et al., 2018)",
    "blind-spot": "blind-spot training on the noisy data (Krull et al., 2019)",
    "blind2unblind": "Blind2Unblind training on the noisy data (Wang et al., 2022)",
    "supervised": "supervised training on pairs of noisy and clean images",
    "synthetic": "training on images with calibrated synthetic noise (Guo et al., 2019)",
}
_REFERENCES = {
    "Batson and Royer, 2019": (
        "Batson J, Royer L (2019). Noise2Self: blind denoising by self-supervision. "
        "ICML. arXiv:1901.11365"
    ),
    "Guo et al., 2019": (
        "Guo S, Yan Z, Zhang K, Zuo W, Zhang L (2019). Toward convolutional blind denoising of "
        "real photographs. CVPR. arXiv:1807.04686"
    ),
    "Krull et al., 2019": (
        "Krull A, Buchholz T-O, Jug F (2019). Noise2Void: learning denoising from single noisy "
        "images. CVPR. arXiv:1811.10980"
    ),
    "Lehtinen et al., 2018": (
        "Lehtinen J, Munkberg J, Hasselgren J, Laine S, Karras T, Aittala M, Aila T (2018). "
        "Noise2Noise: learning image restoration without clean data. ICML. arXiv:1803.04189"
    ),
    "Ronneberger et al., 2015": (
        "Ronneberger O, Fischer P, Brox T (2015). U-Net: convolutional networks for biomedical "
        "image segmentation. MICCAI. arXiv:1505.04597"
    ),
    "Wang et al., 2022": (
        "Wang Z, Liu J, Li G, Han H (2022). Blind2Unblind: self-supervised image denoising with "
        "visible blind spots. CVPR. arXiv:2203.06967"
    ),
}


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
    return [full for short, full in _REFERENCES.items() if short in paragraph]


def _how(channel: Channel) -> str:
    plan, network = channel.denoiser.plan, channel.denoiser.network
    if isinstance(network, ClassicalFilter):
        return (
            f"a {network.name} filter of strength {network.strength}, chosen by its "
            "J-invariant loss (Batson and Royer, 2019)"
        )
    how = "a U-Net (Ronneberger et al., 2015) pretrained on simulated images only"
    if steps := channel.history.kept_step:
        how += f" and adapted by {steps} steps of {_TRAINED_BY[plan.method]}"
    if plan.context_axis:
        how += f", using neighbouring {'slices' if plan.context_axis == 'Z' else 'frames'}"
    return how
