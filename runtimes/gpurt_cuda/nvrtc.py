"""NVRTC: from CUDA C++ to code for one architecture. It needs neither a GPU nor a driver."""

import functools
from collections.abc import Iterable
from typing import Any

from cuda.bindings import nvrtc

from gpurt import BuildError, RuntimeUnavailable

_OWN_TARGETS = {90: "sm_90a"}
"""With the instructions that no later chip has, such as those of `panel_mma`."""


@functools.cache
def version() -> tuple[int, int]:
    try:
        _, major, minor = nvrtc.nvrtcVersion()
    except Exception as error:  # Each release of the bindings has its own class for a missing library.
        raise RuntimeUnavailable("NVRTC is not installed; install gpurt with its extra `cuda`") from error
    return major, minor


@functools.cache
def architectures() -> tuple[int, ...]:
    """The compute capabilities that it knows, as 90 for 9.0."""
    version()
    return tuple(nvrtc.nvrtcGetSupportedArchs()[1])


def compile_to_cubin(text: str, name: str, options: Iterable[str], architecture: int) -> bytes:
    """Machine code or, for a chip that is newer than NVRTC, PTX that the driver finishes."""
    known = max(each for each in architectures() if each <= architecture)
    native = known == architecture
    target = _OWN_TARGETS.get(known, f"sm_{known}") if native else f"compute_{known}"
    flags = [f"--gpu-architecture={target}", "--generate-line-info", *options]
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), b"translated.cu", 0, [], [])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [flag.encode() for flag in flags])
        if status:
            log = _output(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            said = log.rstrip(b"\0").decode(errors="replace").strip() or status.name
            raise BuildError(f"{name}: NVRTC could not build it:\n{said}", file=name, log=said)
        if native:
            return _output(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        return _output(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _output(program: Any, size_of: Any, copy: Any) -> bytes:
    data = bytearray(size_of(program)[1])
    copy(program, data)
    return bytes(data)
