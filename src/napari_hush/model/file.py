"""The model file: safetensors, with everything but the weights as JSON. Loading runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from napari_hush.errors import HushError
from napari_hush.io import write_bytes
from napari_hush.model.channel import Channel
from napari_hush.model.fields import Entry, channel_from, entry_of, filter_from, migrated
from napari_hush.nets import Network, build, weights_of

VERSION = 4
_KEY = "napari-hush"
_LONGEST_HEADER = 100_000_000
"""In bytes, as safetensors limits it."""
_LOST_SECTOR = bytes(512)
"""What an interrupted copy leaves at the least. No trained layer has this many zeros in a row."""


def write_model(path: Path, channels: list[Channel], settings: dict[str, Any]) -> None:
    require_replaceable(path)
    write_bytes(path, encode(channels, settings), overwrite=True)


def require_replaceable(path: Path) -> None:
    if path.exists() and not _is_model(path):
        raise HushError(f"{path} exists and is not a napari-hush model. Choose another name.")


def encode(channels: list[Channel], settings: dict[str, Any]) -> bytes:
    tensors: dict[str, torch.Tensor] = {}
    for index, channel in enumerate(channels):
        if isinstance(network := channel.network, Network):
            tensors |= {f"{index}/{name}": w.clone() for name, w in weights_of(network).items()}
    header = {
        "version": VERSION,
        "settings": settings,
        "channels": list(map(entry_of, channels)),
        "sha256": _checksum(tensors),
    }
    return save(tensors, {_KEY: json.dumps(header, default=lambda number: number.item())})


def read_model(path: Path, device: torch.device) -> tuple[list[Channel], dict[str, Any]]:
    if not path.is_file():
        raise HushError(f"There is no model file at {path}.")
    try:
        header = json.loads(_metadata(path)[_KEY])
        if header["version"] > VERSION:
            raise HushError(
                f"{path.name} was saved by a newer napari-hush (model format "
                f"{header['version']}; this one reads up to {VERSION}). Update napari-hush."
            )
        header, tensors = migrated(header), load(path.read_bytes())
        _require_intact(tensors, header.get("sha256"))
        channels = [
            _channel(entry, _owned_by(index, tensors), device)
            for index, entry in enumerate(header["channels"])
        ]
        if not channels:
            raise ValueError("it has no channels")
        return channels, dict(header["settings"])
    except (SafetensorError, OSError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise HushError(
            f"{path.name} is damaged, or is not a napari-hush model. Copy or save it again."
        ) from error


def _checksum(tensors: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].numpy().tobytes())
    return digest.hexdigest()


def _require_intact(tensors: dict[str, torch.Tensor], checksum: str | None) -> None:
    """Formats 1 and 2 need not have a checksum. Without one, look for a zeroed stretch."""
    if checksum is None:
        is_intact = not any(_LOST_SECTOR in t.numpy().tobytes() for t in tensors.values())
    else:
        is_intact = checksum == _checksum(tensors)
    if not is_intact:
        raise ValueError("its weights have changed since it was saved")


def _owned_by(channel: int, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    prefix = f"{channel}/"
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _channel(entry: Entry, weights: dict[str, torch.Tensor], device: torch.device) -> Channel:
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise ValueError("its weights are not finite")
    return channel_from(entry, filter_from(entry) or build(weights, device, entry["network"]))


def _metadata(path: Path) -> dict[str, str]:
    """safetensors' own `safe_open` refuses a path that is not UTF-8."""
    with path.open("rb") as file:
        length = min(int.from_bytes(file.read(8), "little"), _LONGEST_HEADER)
        return dict(json.loads(file.read(length))["__metadata__"])


def _is_model(path: Path) -> bool:
    try:
        return _KEY in _metadata(path)
    except (OSError, LookupError, TypeError, ValueError):
        return path.is_file() and path.stat().st_size == 0
