"""Going on with the CPU after an error on a GPU."""

import logging
from collections.abc import Callable, Iterator
from functools import wraps
from inspect import isgeneratorfunction
from typing import Any, TypeVar, cast

import torch

from napari_hush.runtime.device import failed_gpus, tested_gpus
from napari_hush.runtime.memory import is_out_of_memory

Method = TypeVar("Method", bound=Callable[..., Any])


def falls_back(method: Method) -> Method:
    """After an error on its GPU, move the method's owner to the CPU, and start the method again.

    The owner has `torch_device` and `move_to_cpu`. If the GPU was not the cause, the error recurs.
    """

    @wraps(method)
    def call(owner: Any, *args: Any, **kwargs: Any) -> Any:
        device = owner.torch_device
        try:
            return method(owner, *args, **kwargs)
        except Exception as error:
            if not gives_way(device, error):
                raise
        owner.move_to_cpu()
        return method(owner, *args, **kwargs)

    @wraps(method)
    def steps(owner: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        device = owner.torch_device
        try:
            return (yield from method(owner, *args, **kwargs))
        except Exception as error:
            if not gives_way(device, error):
                raise
        owner.move_to_cpu()
        return (yield from method(owner, *args, **kwargs))

    return cast(Method, steps if isgeneratorfunction(method) else call)


def gives_way(device: torch.device, error: Exception) -> bool:
    """Whether work that ended in `error` should be tried on the CPU. If so, the user hears why."""
    # Apple's GPU refuses a type with TypeError. torch's other errors are all RuntimeError.
    is_torchs = isinstance(error, RuntimeError | TypeError)
    if device.type == "cpu" or not (is_torchs or is_out_of_memory(error.__cause__ or error)):
        return False
    if tested_gpus.get(device):  # Later errors only follow from the first.
        tested_gpus.pop(device, None)  # The next run tests it again.
        note_failure(device, f"it failed in a run ({first_line(error.__cause__ or error)})")
    return True


def note_failure(device: torch.device, fault: str) -> None:
    failed_gpus[device] = f"The CPU is used in place of the GPU ({device}), because {fault}."
    logging.getLogger(__name__).warning(failed_gpus[device])


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
