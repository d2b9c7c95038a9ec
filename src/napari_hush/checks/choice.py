"""Which supervision the data allows."""

from dataclasses import replace

from napari_hush.corrections import Whitening
from napari_hush.data import Plan
from napari_hush.methods import METHODS

_REASONS = {
    "supervised": "Each noisy image has a clean reference, so the network learns from those pairs.",
    "synthetic": "There are clean images but no pairs, so they are given noise like your camera's.",
    "noise2noise": "The repeats show one scene with different noise, so each can teach the others.",
    "blind-spot": (
        "There are no repeats to learn from, and each pixel has noise of its own, "
        "so each pixel can be predicted from its surroundings."
    ),
}
_CORRELATED = (
    "Neighbouring pixels share their noise, which would mislead a blind spot, "
    "so the network learns from simulated specimens with noise like yours."
)
_CORRELATED_MOVIE = (
    "Neighbouring pixels share their noise, which would mislead a blind spot. The movie's own "
    "patterns serve it better than training on simulations would."
)
_BOUNDED = "The noise cannot be measured, so training could not tell it from the specimen."
_TOO_LITTLE = "The image is constant or too small to learn from, so it is not trained on."


def choose(
    plan: Plan,
    named: str,
    *,
    is_measurable: bool,
    is_bounded: bool,
    has_targets: bool,
    has_clean: bool,
) -> tuple[str, str]:
    """The method and the reason for it. A method that the user names is kept, if it can run."""
    if not is_measurable:
        return "pretrained", _TOO_LITTLE
    if has_targets or has_clean or plan.repeat_axis:
        method = "supervised" if has_targets else "synthetic" if has_clean else "noise2noise"
        reason = _REASONS[method]
    elif is_bounded:
        method, reason = "pretrained", _BOUNDED
    elif plan.correction(Whitening):
        method, reason = "pretrained", _CORRELATED_MOVIE
    elif plan.is_white:
        method, reason = "blind-spot", _REASONS["blind-spot"]
    else:
        method, reason = "synthetic", _CORRELATED
    if named in ("auto", method):
        return method, reason
    return named, f"You chose this method; the automatic choice is {METHODS[method].label}."


def with_method(plan: Plan, method: str, reason: str = "") -> Plan:
    """Methods that learn from simulated or clean images have no recording around their patches."""
    suits = plan.uses_movie_network and not METHODS[method].inputs
    return replace(plan, method=method, reason=reason, uses_movie_network=suits)
