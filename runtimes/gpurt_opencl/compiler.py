"""Builds programs from source or from a stored binary, and reads the drivers' logs."""

import json
import re
from typing import NamedTuple

import pyopencl as cl
from pyopencl import _cl

from gpurt import BuildError
from gpurt.backend import Compiled
from gpurt.snapshot import Snapshot
from gpurt_opencl import nvidia, pocl, signatures
from gpurt_opencl.errors import code_of
from gpurt_opencl.signatures import Declared
from gpurt_opencl.tally import without_tally

_ARTIFACT_FORMAT = 1

_PLACE = r"(?P<file>.+?):(?P<line>\d+):(?P<column>\d+)"
_ERROR_LINES = (
    re.compile(rf"^(?:fatal )?error: {_PLACE}(?: <Spelling=.*?>)?: (?P<problem>.*)", re.M),  # PoCL
    re.compile(rf"^{_PLACE}: (?:fatal )?error: (?P<problem>.*)", re.M),  # Clang's own form
)
_WARNING_LINE = re.compile(r"^(?:.*\bwarning\b ?:|[ \d]+\|).*", re.M)


class Built(NamedTuple):
    """A program, with its kernels' largest groups where the driver's own answer is wrong."""

    program: _cl._Program
    work_group_limits: dict[str, int]


class Compiler:
    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context = context
        self._device = device
        self._is_pocl = pocl.drives(device)
        self._is_nvidia = nvidia.drives(device)

    def identity(self) -> str | None:
        device = self._device
        own_cache = pocl.cache_identity() if self._is_pocl else ""
        driver = (device.platform.version, device.name, device.version, device.driver_version)
        return None if own_cache is None else repr((_ARTIFACT_FORMAT, driver, device.extensions, own_cache))

    def compile(self, snapshot: Snapshot) -> Compiled:
        program = _cl._Program(self._context, snapshot.text.encode())
        try:
            self._build(program, snapshot, *(nvidia.verbose_options() if self._is_nvidia else ()))
        except cl.Error as error:
            raise _build_error(snapshot, self._log(program), code_of(error)) from None
        names = _kernel_names(program)
        kernels = [signatures.declared(cl.Kernel(program, name), self._device) for name in names]
        log = self._log(program)
        header = json.dumps({"kernels": kernels, "log": log}).encode()
        artifact = header + b"\n" + (b"" if self._is_pocl or not names else _binary(program))
        return self._compiled(program, snapshot, kernels, log, artifact)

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
        return self._compiled(program, snapshot, stored["kernels"], stored["log"], None)

    def _compiled(
        self,
        program: _cl._Program,
        snapshot: Snapshot,
        kernels: list[Declared],
        log: str,
        artifact: bytes | None,
    ) -> Compiled:
        built = Built(program, nvidia.work_group_limits(self._device, log) if self._is_nvidia else {})
        return Compiled(
            built, signatures.resolved(kernels, snapshot.source), artifact, _warnings(snapshot, log)
        )

    def _build(self, program: _cl._Program, snapshot: Snapshot, *extra: str) -> None:
        source = snapshot.source
        options = ["-cl-kernel-arg-info", *source.options, *extra]
        if not snapshot.complete:
            folders = [folder.absolute() for folder in source.candidates("", source.path) if folder.is_dir()]
            options += [f'-I "{folder}"' if " " in str(folder) else f"-I {folder}" for folder in folders]
        # pyopencl's own `build` would add options, a second cache, and a warning for every log.
        with without_tally():
            program._build(" ".join(options).encode(errors="surrogateescape"), [self._device])

    def _log(self, program: _cl._Program) -> str:
        try:
            return str(program.get_build_info(self._device, cl.program_build_info.LOG))
        except (cl.Error, UnicodeDecodeError):
            return ""


def _kernel_names(program: _cl._Program) -> list[str]:
    try:
        if not program.get_info(cl.program_info.NUM_KERNELS):
            return []  # NVIDIA's driver crashes if asked for the names of none.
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
    return "\n".join(_WARNING_LINE.findall(_in_users_terms(snapshot, log)))


def _in_users_terms(snapshot: Snapshot, log: str) -> str:
    """NVIDIA's compiler ignores `#line` in its messages, and counts the lines of the joined text."""
    return snapshot.with_real_names(
        re.sub(r"<kernel>:(\d+)", lambda place: snapshot.origin(int(place[1])), log)
    )


def _build_error(snapshot: Snapshot, raw_log: str, code: int) -> BuildError:
    log = _in_users_terms(snapshot, raw_log).strip()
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
