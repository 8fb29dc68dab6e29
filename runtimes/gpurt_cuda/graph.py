"""Makes a CUDA graph: the driver watches the commands go to a stream that runs nothing."""

from collections.abc import Sequence
from typing import Any

from cuda.bindings import driver

from gpurt.backend import Command
from gpurt_cuda import memory
from gpurt_cuda.context import Context

_DOING = "making a graph"
_RELAXED = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED


def instantiated(context: Context, stream: Any, commands: Sequence[Command]) -> Any:
    """A graph that can be launched. Nothing else may use `stream` meanwhile."""
    with context.capture_lock:
        try:
            context.call(_DOING, driver.cuStreamBeginCapture, stream, _RELAXED)
            for command in commands:
                _submit(context, stream, command)
            graph = context.call(_DOING, driver.cuStreamEndCapture, stream)
        except BaseException:
            context.dispose(_abandon_capture, stream)
            raise
    try:
        return context.call(_DOING, driver.cuGraphInstantiate, graph, 0)
    finally:
        context.dispose(driver.cuGraphDestroy, graph)


def _submit(context: Context, stream: Any, command: Command) -> None:
    kind, operands = command
    if kind == "launch":
        operands[0].launch(stream, *operands[1:])
    elif kind == "copy":
        memory.copy(context, stream, *operands)
    else:
        memory.fill(context, stream, *operands)


def _abandon_capture(stream: Any) -> None:
    status, graph = driver.cuStreamEndCapture(stream)
    if not status:
        driver.cuGraphDestroy(graph)
