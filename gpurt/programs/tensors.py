"""The quick way to launch on torch's CUDA tensors: by their addresses, with no import.

torch frees a tensor in the order of its current stream. That stream is put after the kernel, so nothing need
keep the tensor alive.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gpurt.backend.signature import Layout, Parameter
from gpurt.dtypes import TYPES
from gpurt.programs.arguments import Address, takes
from gpurt.scheduling.streams import LEGACY_STREAM

if TYPE_CHECKING:
    from gpurt.runtime import Runtime


class Tensors:
    """Serves one kernel. Whatever is unusual is left to foreign.py, which explains a refusal."""

    def __init__(self, torch: Any, runtime: Runtime, ordinal: int, parameters: Sequence[Parameter]) -> None:
        self._runtime, self._ordinal, self._count = runtime, ordinal, len(parameters)
        self._classes = (torch.Tensor, torch.nn.Parameter)
        # The public way builds a Stream object, which takes half as long as a launch.
        self._current_stream = functools.partial(torch._C._cuda_getCurrentRawStream, ordinal)
        self._pointers = [
            (index, _types_for(torch, each.layout), each.layout.alignment)
            for index, each in enumerate(parameters)
            if each.address_space in ("global", "constant") and each.layout and not each.access
        ]

    def addressed(self, arguments: Sequence[Any]) -> tuple[Any, ...] | None:
        """The arguments with an `Address` for each tensor; None unless there is one, and all are plain."""
        if len(arguments) != self._count:
            return None
        given, found = list(arguments), False
        for index, types, alignment in self._pointers:
            x = given[index]
            if type(x) not in self._classes:
                continue
            try:
                if not (
                    x.is_cuda and x.get_device() == self._ordinal and x.dtype in types and x.is_contiguous()
                ):
                    return None
                address, nbytes = x.data_ptr(), x.nbytes
            except RuntimeError:  # It has no memory of its own.
                return None
            if not address or address % alignment or x.is_neg():
                return None
            given[index], found = (
                Address((self._runtime._region(self._runtime._borrow(address, nbytes), 0, nbytes),)),
                True,
            )
        return tuple(given) if found else None

    def stream(self) -> int:
        return self._current_stream() or LEGACY_STREAM


def _types_for(torch: Any, layout: Layout) -> set[object]:
    """Not the complex ones, which torch may conjugate by a flag."""
    real = (each for each in TYPES if each.kind != "complex" and hasattr(torch, each.name))
    return {getattr(torch, each.name) for each in real if takes(layout, each.dtype)}
