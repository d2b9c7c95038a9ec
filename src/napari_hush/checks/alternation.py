"""Channels on alternating pages, in data whose axes call them frames."""

from napari_hush.checks.survey import Survey
from napari_hush.data import Finding, Plan


def check_alternation(survey: Survey, plan: Plan) -> tuple[Plan, list[Finding]]:
    """Such an axis gives no context, so there is nothing more to decide."""
    messages = (
        f"The planes along {axis} alternate between {period} pictures, as channels do. Each is "
        "denoised alone, so that nothing passes between them. For a better result, split them "
        "along an axis C."
        for axis, period in survey.periods.items()
    )
    return plan, [Finding("alternating-frames", message) for message in messages]
