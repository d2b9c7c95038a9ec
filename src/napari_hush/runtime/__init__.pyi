from .device import (
    batch_device,
    describe,
    failed_gpus,
    fastest_precision,
    find_device,
    idle_gpu_advice,
    memory_format,
)
from .memory import heavy_steps, heavy_work, is_out_of_memory
from .threads import cores, in_order
from .turns import TURN, gpu_in_use, taking_turns
from .windows import explaining_dll_failure, load_cpp_runtime

__all__ = [
    "TURN",
    "batch_device",
    "cores",
    "describe",
    "explaining_dll_failure",
    "failed_gpus",
    "fastest_precision",
    "find_device",
    "gpu_in_use",
    "heavy_steps",
    "heavy_work",
    "idle_gpu_advice",
    "in_order",
    "is_out_of_memory",
    "load_cpp_runtime",
    "memory_format",
    "taking_turns",
]
