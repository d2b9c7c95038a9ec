"""Every method, as users meet it. A method's own file needs torch, and is imported on first use."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from napari_hush.methods.method import Method

Input = Literal["target", "clean", "noise"]


@dataclass(frozen=True)
class MethodInfo:
    label: str
    in_brief: str = ""
    """What the panel says after the label."""
    trainer: str | None = None
    """`file:Class` of its `Method` in this package. Without one, no network is trained."""
    description: str = ""
    """For a paper's methods section, after "adapted by N steps of"."""
    citation: tuple[str, str] | None = None
    """As the text cites it, and in full."""
    inputs: tuple[Input, ...] = ()
    """The options of `Training` that it takes beside the noisy images."""

    def load(self) -> "type[Method]":
        return resolve_name(f"{__package__}.{self.trainer}")


METHODS = {
    "auto": MethodInfo("Automatic", inputs=("target", "clean", "noise")),
    "noise2noise": MethodInfo(
        "Noise2Noise",
        "learns from repeats",
        "noise2noise:Noise2Noise",
        "Noise2Noise training on the repeated exposures",
        (
            "Lehtinen et al., 2018",
            "Lehtinen J, Munkberg J, Hasselgren J, Laine S, Karras T, Aittala M, Aila T (2018). "
            "Noise2Noise: learning image restoration without clean data. ICML. arXiv:1803.04189",
        ),
        inputs=("target",),
    ),
    "blind-spot": MethodInfo(
        "Blind spot",
        "learns from this image alone",
        "blind_spot:BlindSpot",
        "blind-spot training on the noisy data",
        (
            "Krull et al., 2019",
            "Krull A, Buchholz T-O, Jug F (2019). Noise2Void: learning denoising from single noisy "
            "images. CVPR. arXiv:1811.10980",
        ),
    ),
    "blind2unblind": MethodInfo(
        "Blind2Unblind",
        "a slower blind spot",
        "blind2unblind:Blind2Unblind",
        "Blind2Unblind training on the noisy data",
        (
            "Wang et al., 2022",
            "Wang Z, Liu J, Li G, Han H (2022). Blind2Unblind: self-supervised image denoising "
            "with visible blind spots. CVPR. arXiv:2203.06967",
        ),
    ),
    "supervised": MethodInfo(
        "Supervised",
        "learns from a clean copy",
        "supervised:Supervised",
        "supervised training on pairs of noisy and clean images",
        inputs=("target",),
    ),
    "synthetic": MethodInfo(
        "Synthetic noise",
        "learns from imitations of your noise",
        "synthetic:Synthetic",
        "training on images with calibrated synthetic noise",
        (
            "Guo et al., 2019",
            "Guo S, Yan Z, Zhang K, Zuo W, Zhang L (2019). Toward convolutional blind denoising of "
            "real photographs. CVPR. arXiv:1807.04686",
        ),
        inputs=("target", "clean", "noise"),
    ),
    "pretrained": MethodInfo("Pretrained only", "no training"),
    "classical": MethodInfo(
        "Classical filter",
        "no neural network",
        citation=(
            "Batson and Royer, 2019",
            "Batson J, Royer L (2019). Noise2Self: blind denoising by self-supervision. "
            "ICML. arXiv:1901.11365",
        ),
    ),
}
