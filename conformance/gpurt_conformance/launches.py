"""Notes which kernels a runtime builds and launches, by wrapping the handles of its primitives."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpurt import Runtime
from gpurt.backend import Compiled, Handle, LoadedKernel
from gpurt.grid import Geometry
from gpurt.signature import Signature
from gpurt.snapshot import Snapshot
from gpurt_conformance import sources


class LaunchLog:
    """Must be made before the runtime builds anything."""

    def __init__(self, runtime: Runtime) -> None:
        self._compile, self._load = runtime._compile, runtime._load
        self._kernel, self._launch = runtime._kernel, runtime._launch
        self._launched: dict[tuple[int, str], tuple[Snapshot, Compiled]] = {}
        vars(runtime).update(
            _compile=self._noting_compile,
            _load=self._noting_load,
            _kernel=self._noting_kernel,
            _launch=self._noting_launch,
        )

    def take(self, origin: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Since the last call: all kernels of the programs that ran, and those that were launched."""
        kernels, launched = set(), set()
        for (_, name), (snapshot, compiled) in self._launched.items():
            if snapshot.source.path and (main := sources.file_name(snapshot.source.path, origin)):
                kernels |= {f"{main}:{each}" for each in compiled.signatures}
            # The kernel may be written in a `.cl` file that the main one includes.
            files = [sources.file_name(Path(file), origin) for file, _ in snapshot._files]
            launched |= {f"{file}:{name}" for file in files if file}
        self._launched.clear()
        return tuple(sorted(kernels)), tuple(sorted(launched))

    def _noting_compile(self, snapshot: Snapshot) -> Compiled:
        compiled = self._compile(snapshot)
        return replace(compiled, handle=(snapshot, compiled))

    def _noting_load(self, snapshot: Snapshot, artifact: bytes) -> Compiled | None:
        compiled = self._load(snapshot, artifact)
        return compiled and replace(compiled, handle=(snapshot, compiled))

    def _noting_kernel(self, program: tuple[Snapshot, Compiled], signature: Signature) -> LoadedKernel:
        loaded = self._kernel(program[1].handle, signature)
        return replace(loaded, handle=(loaded.handle, program, signature.name))

    def _noting_launch(
        self, queue: Handle, kernel: Handle, geometry: Geometry, values: Sequence[Any]
    ) -> Handle:
        handle, program, name = kernel
        self._launched[id(program), name] = program
        return self._launch(queue, handle, geometry, values)
