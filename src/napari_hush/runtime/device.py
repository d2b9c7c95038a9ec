"""Where the network runs, and in which precision."""

import shutil

import torch

from napari_hush.errors import HushError

CPU = torch.device("cpu")
failed_gpus: dict[torch.device, str] = {}
"""The GPUs that failed their self-test or a run, each with the reason in words for the user."""
tested_gpus: dict[torch.device, bool] = {}
"""Whether each passed its self-test."""


def find_device(name: str) -> torch.device:
    """The device of this name, untested. Work asks `pipeline.choose_device` instead."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if _has_mps() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise HushError(f"Unknown device {name!r}. Use auto, cpu, cuda, cuda:N or mps.") from None
    if device.type == "cuda" and (device.index or 0) < torch.cuda.device_count():
        return torch.device("cuda", device.index or 0)
    if device.type == "cpu" or (device.type == "mps" and _has_mps()):
        return torch.device(device.type)
    advice = idle_gpu_advice() or "Use auto or cpu."
    raise HushError(f"The device {name!r} is not available on this computer. {advice}")


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"GPU ({torch.cuda.get_device_name(device)})"
    return "Apple GPU" if device.type == "mps" else "CPU"


def idle_gpu_advice() -> str | None:
    """Why a GPU is not used, and what to do about it; None if there is no such GPU."""
    if failed_gpus:
        return " ".join(failed_gpus.values())
    if torch.cuda.is_available() or not shutil.which("nvidia-smi"):
        return None
    if torch.version.cuda:
        return "Your NVIDIA card is idle because PyTorch cannot reach it. Update its driver."
    return (
        "Your NVIDIA card is idle because this PyTorch is built for the CPU only. To use the "
        "card, run `pip uninstall torch`, then the CUDA command from pytorch.org/get-started."
    )


def fastest_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:  # The public `torch.cpu.get_capabilities` is newer than the oldest torch supported.
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        # oneDNN runs the convolutions, and ONEDNN_MAX_CPU_ISA may hold it to less.
        native = native and torch.backends.mkldnn.is_available()
        native = native and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def memory_format(device: torch.device) -> torch.memory_format:
    """The layout for a convolution's input and weights. Neither may be a slice of another tensor.

    Channels last is fastest, but Apple's GPU silently misreads weights that are not contiguous
    (pytorch#192212).
    """
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def batch_device(device: torch.device) -> torch.device:
    """Where batches are made. Apple's GPU lacks some operations, and shares the CPU's memory."""
    return device if device.type == "cuda" else CPU


def _has_mps() -> bool:
    return torch.backends.mps.is_available()
