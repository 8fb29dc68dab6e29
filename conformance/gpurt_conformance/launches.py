"""Notes which kernels a runtime builds and launches, by wrapping the handles of its primitives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpurt import Runtime
from gpurt.backend import Command, Compiled, Handle, LoadedKernel
from gpurt.grid import Geometry
from gpurt.signature import Signature
from gpurt.snapshot import Snapshot
from gpurt_conformance import sources
from gpurt_conformance.report import Origin


@dataclass(frozen=True, eq=False)
class _Program:
    snapshot: Snapshot
    compiled: Compiled


class LaunchLog:
    """Must be made before the runtime builds anything."""

    def __init__(self, runtime: Runtime) -> None:
        self._compile, self._load = runtime._compile, runtime._load
        self._kernel, self._launch = runtime._kernel, runtime._launch
        self._prepare = runtime._prepare
        self._built: list[_Program] = []
        self._launched: set[tuple[_Program, str]] = set()
        vars(runtime).update(
            _compile=self._noting_compile,
            _load=self._noting_load,
            _kernel=self._noting_kernel,
            _launch=self._noting_launch,
            _prepare=self._noting_prepare,
        )

    def take(self, origin: str | None) -> Origin | None:
        """The kernels of `origin` that were built and launched since the last call."""
        built, launched, self._built, self._launched = self._built, self._launched, [], set()
        if origin is None:
            return None
        kernels: set[str] = set()
        for program in built:
            source = program.snapshot.source
            if source.path and (file := sources.file_name(source.path, origin)):
                names = (*program.compiled.signatures, *sources.kernels_in(source.text))
                kernels |= {f"{file}:{name}" for name in names}
        # A kernel may be written in a `.cl` file that the main one includes.
        ran = {
            f"{file}:{name}"
            for program, name in launched
            for path, _ in program.snapshot._files
            if (file := sources.file_name(Path(path), origin))
        }
        return Origin(origin, kernels=tuple(sorted(kernels)), launched=tuple(sorted(ran)))

    def _noting_compile(self, snapshot: Snapshot) -> Compiled:
        return self._noted(snapshot, self._compile(snapshot))

    def _noting_load(self, snapshot: Snapshot, artifact: bytes) -> Compiled | None:
        compiled = self._load(snapshot, artifact)
        return compiled and self._noted(snapshot, compiled)

    def _noted(self, snapshot: Snapshot, compiled: Compiled) -> Compiled:
        program = _Program(snapshot, compiled)
        self._built.append(program)
        return replace(compiled, handle=program)

    def _noting_kernel(self, program: _Program, signature: Signature) -> LoadedKernel:
        loaded = self._kernel(program.compiled.handle, signature)
        return replace(loaded, handle=(loaded.handle, program, signature.name))

    def _noting_launch(
        self, queue: Handle, kernel: Handle, geometry: Geometry, values: Sequence[Any]
    ) -> Handle:
        return self._launch(queue, self._noted_launch(kernel), geometry, values)

    def _noting_prepare(self, commands: Sequence[Command]) -> Handle | None:
        return self._prepare(
            [
                Command(kind, (self._noted_launch(first) if kind == "launch" else first, *rest))
                for kind, (first, *rest) in commands
            ]
        )

    def _noted_launch(self, kernel: Handle) -> Handle:
        handle, program, name = kernel
        self._launched.add((program, name))
        return handle
