"""A channel's entry in the model file. The names here are the format's, whatever the code's are."""

import math
from typing import Any

from napari_hush.data import Noise
from napari_hush.methods import ClassicalFilter
from napari_hush.model.channel import Channel
from napari_hush.nets import Network
from napari_hush.noise import Normalisation, Precedent
from napari_hush.predict import NetworkLike
from napari_hush.training import History, StartErrors

Entry = dict[str, Any]


def entry_of(channel: Channel) -> Entry:
    network, known, history = channel.network, channel.precedent, channel.history
    return {
        "method": channel.method,
        "reason": channel.reason,
        "network": network.name if isinstance(network, Network) else None,
        "filter": {
            "name": network.name,
            "strength": network.strength,
            "is_scattered": network.is_scattered,
        }
        if isinstance(network, ClassicalFilter)
        else None,
        "normalisation": {"mean": known.normalisation.mean, "unit": known.normalisation.unit},
        "noise": {
            "curve": known.noise.curve,
            "correlations": known.noise.correlations,
            "stripes": {"rows": known.noise.rows, "columns": known.noise.columns},
            "unmeasured": known.unmeasured,
            "is_white": known.is_white,
            "is_given": known.is_given,
            "kept_lines": known.kept_lines,
            "hot_pixels": known.hot_pixels,
            "sensor": known.sensor,
        },
        "for_long_movies": known.uses_movie_network,
        "history": {
            "training": history.training,
            "validation": history.validation,
            "kept_step": history.kept_step,
            "gap": history.gap,
            "has_memorised": history.has_memorised,
            "glances": history.glances,
            "start": history.start,
        },
        "trials": channel.trials,
    }


def filter_from(entry: Entry) -> ClassicalFilter | None:
    if not (found := entry["filter"]):
        return None
    return ClassicalFilter(found["name"], found["strength"], found.get("is_scattered", False))


def channel_from(entry: Entry, network: NetworkLike) -> Channel:
    scale, noise, history = entry["normalisation"], entry["noise"], entry["history"]
    if not (scale["unit"] > 0 and math.isfinite(scale["mean"] + scale["unit"])):
        raise ValueError("its numbers are not finite")
    curve, correlations = _frozen(noise["curve"]), _frozen(noise.get("correlations", []))
    stripes = noise.get("stripes", {"rows": 0.0, "columns": 0.0})
    return Channel(
        entry["method"],
        network,
        Precedent(
            Normalisation(scale["mean"], scale["unit"]),
            Noise(curve, correlations, stripes["rows"], stripes["columns"]),
            _frozen(noise["unmeasured"]),
            noise["is_white"],
            noise["is_given"],
            _frozen(noise["kept_lines"]),
            _frozen(noise["hot_pixels"]),
            _frozen(noise["sensor"]),
            entry["for_long_movies"],
        ),
        History(
            list(_frozen(history["training"])),
            list(_frozen(history["validation"])),
            history["kept_step"],
            history.get("gap"),
            history.get("has_memorised", False),
            list(_frozen(history.get("glances", []))),
            history.get("start") and StartErrors(*history["start"]),
        ),
        list(_frozen(entry["trials"])),
        entry["reason"],
    )


def migrated(header: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 to 3 hold the training data's whole plan. Only its noise is still needed."""
    if header["version"] > 3:
        return header
    settings, entries = dict(header["settings"]), []
    for entry in header["channels"]:
        plan = entry["plan"]
        noise = {
            "curve": plan.get("noise_curve", []),
            "unmeasured": plan.get("unmeasured", []),
            "is_white": plan.get("is_white", plan["hole"] == [1, 1]),
            "is_given": plan.get("is_given", False),
            "kept_lines": plan.get("kept_lines", []),
            "hot_pixels": plan["hot_pixels"],
            "sensor": plan["plane_shape"],
        }
        # Formats 1 and 2 have only the estimating network, and do not name it.
        network = entry.get("network", "estimating")
        is_settled = plan.get("uses_still", False) and plan["context_axis"] == "T"
        is_settled |= plan["method"] == "supervised" or bool(entry["filter"])
        entries.append(
            entry
            | {"method": plan["method"], "reason": plan["reason"], "network": network}
            | {"noise": noise, "for_long_movies": network == "movie" if is_settled else None}
        )
        if plan["repeat_axis"] not in (None, "R"):
            settings["repeat_axis"] = plan["repeat_axis"]
    # These formats do not store `context=False`. It shows as a stack whose planes gave no context.
    stacked = set(settings["axes"]) & set("TZ") - {settings.get("repeat_axis")}
    if stacked and "Y" in settings["axes"]:
        settings["context"] = any(entry["plan"]["context_axis"] for entry in entries)
    return header | {"settings": settings, "channels": entries}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
