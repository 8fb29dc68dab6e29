"""Launches a kernel on other libraries' arrays, in their own memory and in order with their own work."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gpurt.backend.signature import Parameter
from gpurt.errors import ArgumentError, NotExchangeable
from gpurt.grid import Grid
from gpurt.memory import dlpack_import
from gpurt.memory.buffer import Buffer
from gpurt.scheduling.queue import After, Event, Queue
from gpurt.scheduling.streams import CUDA

if TYPE_CHECKING:
    from gpurt.programs.program import Kernel
    from gpurt.programs.tensors import Tensors


def arrays_among(parameters: Sequence[Parameter], arguments: Sequence[object]) -> dict[int, Any]:
    """By position, the arguments for pointers that are another library's arrays."""
    return {
        index: argument
        for index, (parameter, argument) in enumerate(zip(parameters, arguments, strict=False))
        if parameter.address_space in ("global", "constant")
        and not parameter.access
        and not isinstance(argument, Buffer)
        and hasattr(argument, "__dlpack__")
    }


def tensors_for(kernel: Kernel) -> Tensors | None:
    torch, device = sys.modules.get("torch"), kernel.runtime._dlpack_device()
    if not (torch and device and device[0] == CUDA and torch.cuda.is_initialized()):
        return None
    from gpurt.programs.tensors import Tensors

    return Tensors(torch, kernel.runtime, device[1], kernel.parameters)


def launch(kernel: Kernel, grid: Grid, arguments: Sequence[object], queue: Queue, after: After) -> Event:
    """Importing an array puts `queue` after its library's work. Its later work is put after the kernel."""
    arrays = arrays_among(kernel.parameters, arguments)
    shared = [
        _shared(kernel, kernel.parameters[index], each, queue) if index in arrays else each
        for index, each in enumerate(arguments)
    ]
    event = kernel.launch(grid, *shared, queue=queue, after=after)
    runtime = kernel.runtime
    if not runtime._scheduler.recordings.current():
        for stream in set(map(_current_stream, arrays.values())):
            if stream is None:
                queue.finish()
            else:
                queue.hand_over(stream)
        del shared
        runtime._pool.collect()  # The arrays go back to their owners now, if the kernel has ended.
    return event


def _shared(kernel: Kernel, parameter: Parameter, array: Any, queue: Queue) -> Buffer:
    only_read = parameter.const or parameter.address_space == "constant"
    array = array.detach() if getattr(array, "requires_grad", False) else array
    try:
        buffer = dlpack_import.from_dlpack(kernel.runtime, array, False, queue, only_read=only_read)
    except NotExchangeable as refusal:
        cause = str(refusal).partition(";")[0]
    else:
        alignment = parameter.layout.alignment if parameter.layout else 1
        if not buffer.is_contiguous:
            cause = f"it is not contiguous: its strides, {buffer.strides} bytes, are not those of C order"
        elif buffer.alignment < alignment:
            cause = f"its address is not aligned to {alignment} bytes, as {parameter.type} needs"
        else:
            return buffer
    raise ArgumentError(
        f"parameter '{parameter.name}' of kernel '{kernel.name}' got a {type(array).__name__} that it can't "
        f"share ({cause}); pass a copy, from rt.upload(array) or rt.from_dlpack(array, copy=True)"
    )


def _current_stream(array: Any) -> int | None:
    """The CUDA stream on which the array's library would next use it. DLPack has no way to ask that."""
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):  # Its `__cuda_array_interface__` names no stream.
        return int(torch.cuda.current_stream(array.device).cuda_stream) if array.is_cuda else None
    stream: int | None = getattr(array, "__cuda_array_interface__", {}).get("stream")
    return stream
