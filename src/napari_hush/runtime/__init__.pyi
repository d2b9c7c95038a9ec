from .device import (
    CPU,
    batch_device,
    describe,
    failed_gpus,
    fastest_precision,
    find_device,
    idle_gpu_advice,
    memory_format,
    tested_gpus,
)
from .fallback import falls_back, first_line, gives_way, note_failure
from .memory import heavy_steps, heavy_work, is_out_of_memory
from .threads import cores, in_order
from .turns import TURN, gpu_in_use, taking_turns
from .windows import explaining_dll_failure, load_cpp_runtime

__all__ = [
    "CPU",
    "TURN",
    "batch_device",
    "cores",
    "describe",
    "explaining_dll_failure",
    "failed_gpus",
    "falls_back",
    "fastest_precision",
    "find_device",
    "first_line",
    "gives_way",
    "gpu_in_use",
    "heavy_steps",
    "heavy_work",
    "idle_gpu_advice",
    "in_order",
    "is_out_of_memory",
    "load_cpp_runtime",
    "memory_format",
    "note_failure",
    "taking_turns",
    "tested_gpus",
]
