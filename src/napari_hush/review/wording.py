"""Words that the panel and the report share."""

import re
from collections.abc import Iterable, Sequence

from napari_hush.assessment import Evidence
from napari_hush.model import Channel

CURVE_NAMES = {
    "training": "training",
    "validation": "held out",
    "result": "estimated",
}
ERROR_WORDS = (
    "change in error (%)",
    "Most of the error is the image's own noise, so a small fall is a real gain.",
)
_LEAST_SHOWN = 0.05
"""In dB. Less would be shown as 0.0."""

_CHANNEL = re.compile(r"Channel (\d+)(?: \(.*?\))?: (.*)", re.DOTALL)
_NUMBER = re.compile(r"(\d+(?:[.,]\d+)*%?)")


def once_for_all_channels(messages: Iterable[str], channels: int) -> list[str]:
    """Join the messages that differ only in their channel and their numbers.

    "Channel 1: 3 hot pixels." and "Channel 2: 5 hot pixels." give "All channels: 3 / 5 hot pixels."
    """
    groups: dict[tuple[str, ...], list[tuple[str, str, list[str]]]] = {}
    for message in messages:
        found = _CHANNEL.fullmatch(message)
        pieces = _NUMBER.split(found[2]) if found else [message]
        words = "channel" if found else "image", *pieces[::2]
        groups.setdefault(words, []).append((message, found[1] if found else "", pieces))
    lines: list[str] = []
    for group in groups.values():
        originals, numbers, split = zip(*group, strict=True)
        if len(group) == 1 or len(set(numbers)) < len(group):
            lines += dict.fromkeys(originals)
            continue
        who = "All channels" if len(group) == channels else f"Channels {', '.join(numbers)}"
        places = zip(*split, strict=True)
        text = "".join(" / ".join(it) if len(set(it)) > 1 else it[0] for it in places)
        lines.append(f"{who}: {text}")
    return lines


def evidence_lines(evidence: Sequence[Evidence], channels: int) -> dict[bool, list[str]]:
    """The warnings under False, and then the good news under True."""
    return {
        is_good: once_for_all_channels(
            (it.message for it in evidence if it.is_good == is_good), channels
        )
        for is_good in (False, True)
    }


def curve_words(channel: Channel) -> tuple[str, str]:
    """What the curves of a channel that was trained measure, and what they say."""
    history = channel.history
    if not history.start:
        return ERROR_WORDS
    *_, gains = map(dict, history.gains().values())
    gain, added = gains[history.kept_step], gains[history.kept_step] - gains[0]
    where = " on simulated images" * (channel.method == "synthetic")
    share = f"about {added:.1f} dB" if added >= _LEAST_SHOWN else "nothing that can be measured"
    return "gain over the raw image (dB)", f"About {gain:.0f} dB{where}. Training added {share}."
