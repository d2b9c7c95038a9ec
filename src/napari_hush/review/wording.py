"""Words that the panel and the report share."""

import re
from collections.abc import Iterable, Sequence

from napari_hush.assessment import Evidence

CURVE_NAMES = {"training": "pixels it learns from", "validation": "pixels kept for testing"}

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
