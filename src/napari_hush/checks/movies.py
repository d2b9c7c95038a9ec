"""How to denoise a long movie: its noise made white, its network, and whether it moves."""

from dataclasses import replace

import numpy as np

from napari_hush.checks.sharing import proven_pattern
from napari_hush.checks.survey import Survey
from napari_hush.corrections import Whitening
from napari_hush.data import TINY, Finding, Noise, Plan, known
from napari_hush.nets import padded
from napari_hush.predict import Denoiser, Scene
from napari_hush.training import Batch, SteinEstimate, improvement

_LONG = 96
"""Frames. The movie network was pretrained on no fewer."""
_EXCERPT = {"T": 160, "Y": 96, "X": 96}
"""Enough for the movie network to find the busier cells. With all frames it only gets better."""
_TRIED = 12
"""Frames that both networks denoise."""
_WORTH_THE_TIME = 0.1
"""The guided network takes three times as long. For that, its error must be a tenth lower."""
_WITHIN_REACH = 0.005
"""In noise variances. The movie network makes up so much once it has studied all the frames."""
_UNEVEN_FRAMES = 1.3, 1.8
"""The finest noise of the loudest frames over that of most. Linear interpolation gives about 2."""
_NOTABLE_MOTION = 0.15
"""In pixels, root mean square. Less changes no region's trace noticeably."""


def check_movie(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    if plan.context_axis != "T" or plan.repeat_axis or not (survey.movie and survey.noise):
        return plan, []
    pattern = proven_pattern(survey.movie.planes) if plan.is_white else 0.0
    plan = _whitened(replace(plan, uses_still=True, fixed_pattern=pattern), survey.movie.planes)
    settled = survey.precedent.uses_movie_network if survey.precedent else None
    is_long = plan.is_white and min(image.size("T") for image in survey.images) >= _LONG
    plan = replace(plan, uses_movie_network=is_long and settled is not False)
    denoiser = Denoiser.untrained(plan, survey.denoiser.normalisation, survey.denoiser.device)
    image = max(survey.images, key=lambda it: it.size("T"))
    (excerpt,) = Scene(image, [denoiser] * image.size("C")).excerpts(survey.channel, 1, _EXCERPT)
    if plan.uses_movie_network and settled is None and not _movie_network_suffices(excerpt):
        plan = replace(plan, uses_movie_network=False)
    findings = []
    if pattern:
        message = (
            f"The sensor has a fixed pattern, with a deviation of {pattern**0.5:.2g}. Its finest "
            "part is removed. Broad patches look like specimen and remain; a dark frame and a "
            "flat field would remove them."
        )
        findings.append(Finding("fixed-pattern", message))
    if (motion := _motion(excerpt)) > _NOTABLE_MOTION:
        message = (
            f"The specimen moves, by about {motion:.1f} px. That is followed, and each result "
            "stays on its own frame. Stabilise the result before you draw regions in another tool."
        )
        findings.append(Finding("motion", message))
    return plan, findings


def _whitened(plan: Plan, frames: np.ndarray) -> Plan:
    """Correlated noise is made white, so that the movie network and the patterns serve it too.

    Frames that were registered by interpolation each share their noise differently, and sharpening
    would amplify some. The noise then counts as white at the power that broad features meet.
    """
    if plan.is_white or plan.noise.rows or plan.noise.columns:
        return plan
    finest = np.abs(known(np.diff(np.diff(frames, 2, 1), 2, 2))).mean((1, 2))
    usual, high = np.percentile(finest, [30, 90])
    strength = float(np.interp(high / (usual + TINY), _UNEVEN_FRAMES, (1, 0)))
    whitening = Whitening.of(plan.noise.autocorrelation, strength)
    white = Noise(plan.noise.curve).scaled(whitening.variance_ratio)
    return replace(plan.with_correction(whitening), noise=white, hole=(1, 1), isotropic=True)


def _motion(excerpt: Scene) -> float:
    """The root mean square of the shifts, with those of parts of the frame."""
    _, recording = next(excerpt.recordings({}, range(excerpt.image.size("T"))))
    return float(np.sqrt(recording.stretch.shifts.var(0).max() + recording.motion_variance))


def _movie_network_suffices(excerpt: Scene) -> bool:
    """Unless the guided network's error is clearly lower, as it is where much moves."""
    light, length = excerpt.denoisers[0], excerpt.image.size("T")
    tried = range(length)[length // 2 :][:_TRIED]
    planes = excerpt.read({"T": slice(tried.start, tried.stop)}, "T")
    runs = excerpt.views({"T": slice(tried.start, tried.stop)}, "T", planes, [tried])
    view = max(runs, key=lambda it: len(it[0]))[1]()
    if not view.context or view.context.far is None:
        return True
    guided, stride = light.for_stills, light.kind.stride
    image = padded(light.normalisation(view.pixels[:, None]), stride)
    context = light.normalisation.context(view.context).padded(stride)
    assert context.still is not None
    scored = image != context.still  # Where nothing was recorded, the still picture stands in.
    stein = SteinEstimate(Batch(image, image, scored, None, context), light.variance)
    (risks, _), (rival, error) = stein.risks(light.network), stein.risks(guided.network)
    gain, standard_error = improvement(risks, rival)
    worthwhile = _WORTH_THE_TIME * error / float(risks.mean())
    return not gain > max(2 * standard_error, worthwhile, _WITHIN_REACH)
