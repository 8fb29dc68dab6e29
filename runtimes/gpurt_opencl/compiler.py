"""Builds programs from source or from a stored binary, and reads the drivers' logs."""

import json
import re
from contextlib import nullcontext

import pyopencl as cl
from pyopencl import _cl

from gpurt import BuildError
from gpurt.backend import Compiled
from gpurt.snapshot import Snapshot
from gpurt_opencl import pocl, signatures
from gpurt_opencl.errors import code_of

_ARTIFACT_FORMAT = 1

_PLACE = r"(?P<file>.+?):(?P<line>\d+):(?P<column>\d+)"
_ERROR_LINES = (
    re.compile(rf"^(?:fatal )?error: {_PLACE}(?: <Spelling=.*?>)?: (?P<problem>.*)", re.M),  # PoCL
    re.compile(rf"^{_PLACE}: (?:fatal )?error: (?P<problem>.*)", re.M),  # Clang's own form
)
_WARNING_LINE = re.compile(r"^(?:.*\bwarning\b ?:|[ \d]+\|).*", re.M)


class Compiler:
    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context = context
        self._device = device
        self._is_pocl = pocl.drives(device)

    def identity(self) -> str | None:
        device = self._device
        own_cache = pocl.cache_identity() if self._is_pocl else ""
        driver = (device.platform.version, device.name, device.version, device.driver_version)
        return None if own_cache is None else repr((_ARTIFACT_FORMAT, driver, device.extensions, own_cache))

    def compile(self, snapshot: Snapshot) -> Compiled:
        program = _cl._Program(self._context, snapshot.text.encode())
        try:
            self._build(program, snapshot)
        except cl.Error as error:
            raise _build_error(snapshot, self._log(program), code_of(error)) from None
        names = _kernel_names(program)
        kernels = [signatures.declared(cl.Kernel(program, name), self._device) for name in names]
        log = self._log(program)
        header = json.dumps({"kernels": kernels, "log": log}).encode()
        artifact = header + b"\n" + (b"" if self._is_pocl or not names else _binary(program))
        return Compiled(
            program, signatures.resolved(kernels, snapshot.source), artifact, _warnings(snapshot, log)
        )

    def load(self, snapshot: Snapshot, artifact: bytes) -> Compiled | None:
        header, _, binary = artifact.partition(b"\n")
        try:
            if self._is_pocl:
                program = _cl._Program(self._context, snapshot.text.encode())
            else:
                program = _cl._Program(self._context, [self._device], [binary])
            self._build(program, snapshot)
        except cl.Error:
            return None
        stored = json.loads(header)
        resolved = signatures.resolved(stored["kernels"], snapshot.source)
        return Compiled(program, resolved, log=_warnings(snapshot, stored["log"]))

    def _build(self, program: _cl._Program, snapshot: Snapshot) -> None:
        source = snapshot.source
        options = ["-cl-kernel-arg-info", *source.options]
        if not snapshot.complete:
            folders = [folder.absolute() for folder in source.candidates("", source.path) if folder.is_dir()]
            options += [f'-I "{folder}"' if " " in str(folder) else f"-I {folder}" for folder in folders]
        # pyopencl's own `build` would add options, a second cache, and a warning for every log.
        with pocl.without_tally() if self._is_pocl else nullcontext():
            program._build(" ".join(options).encode(errors="surrogateescape"), [self._device])

    def _log(self, program: _cl._Program) -> str:
        try:
            return str(program.get_build_info(self._device, cl.program_build_info.LOG))
        except (cl.Error, UnicodeDecodeError):
            return ""


def _kernel_names(program: _cl._Program) -> list[str]:
    try:
        return [name for name in str(program.get_info(cl.program_info.KERNEL_NAMES)).split(";") if name]
    except cl.Error as error:
        if code_of(error) != cl.status_code.INVALID_PROGRAM_EXECUTABLE:
            raise
        return []  # Intel's answer for a program with no kernel.


def _binary(program: _cl._Program) -> bytes:
    binaries = program.get_info(cl.program_info.BINARIES)
    return bytes(binaries[0]) if isinstance(binaries, list) else b""


def _warnings(snapshot: Snapshot, log: str) -> str:
    """The warnings with their excerpts, without the progress that drivers report around them."""
    return "\n".join(_WARNING_LINE.findall(snapshot.with_real_names(log)))


def _build_error(snapshot: Snapshot, raw_log: str, code: int) -> BuildError:
    log = snapshot.with_real_names(raw_log).strip()
    for pattern in _ERROR_LINES:
        if found := pattern.search(log):
            return snapshot.error(
                found["problem"], found["file"], int(found["line"]), int(found["column"]), log
            )
    if code == cl.status_code.INVALID_BUILD_OPTIONS:
        problem = f"this driver does not take the options {' '.join(snapshot.source.options)}"
    else:
        problem = "the driver could not build it"
    return BuildError(f"{snapshot.source.name}: {problem}\n{log}".strip(), file=snapshot.source.name, log=log)
