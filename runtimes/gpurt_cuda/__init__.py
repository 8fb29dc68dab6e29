"""The CUDA runtime, on NVIDIA's driver API and NVRTC. It needs no toolkit."""

import ctypes
import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gpurt import RuntimeUnavailable

if TYPE_CHECKING:
    from gpurt_cuda.runtime import CudaRuntime

__all__ = ["CudaRuntime"]


def __getattr__(name: str) -> "type[CudaRuntime]":
    """`auto` asks every runtime, and the bindings are slow to import: first see whether they could work."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    needs = []
    library = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"
    try:
        ctypes.CDLL(library)
    except OSError:
        needs.append(f"an NVIDIA GPU with its driver ({library} can't be loaded; see if nvidia-smi works)")
    if not (find_spec("cuda") and find_spec("cuda.bindings")):
        needs.append('the extra `cuda` (pip install "gpurt[cuda]")')
    if needs:
        raise RuntimeUnavailable(f"it needs {', and '.join(needs)}")

    from gpurt_cuda.runtime import CudaRuntime

    return CudaRuntime
